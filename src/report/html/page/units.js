// The Units tab: each translation unit's time by architecture. A row expands into its passes and top families.

import { maxBy, sumBy } from "./arrays.js";
import { createElement, renderCard, renderLegend } from "./dom.js";
import { FRAME_HEIGHT_PX, formatFrameLabel, getDefaultFrameStyle } from "./flame.js";
import { formatBytes, formatCount, formatDuration, formatPercent } from "./format.js";
import { renderName, renderPath } from "./names.js";
import { PHASE_KINDS, renderPhaseBar, renderUnitLink } from "./overview.js";
import { renderLink } from "./shell.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

const MAX_OUTLINE_DEPTH = 12;

export function renderUnitsView({ report, units }) {
  const passesByUnit = Map.groupBy(report.passes, (pass) => pass.unit);
  const getPasses = (unit) => passesByUnit.get(unit.name) ?? [];
  const detailsByUnit = new Map(units.map((details) => [details.name, details]));
  const maxUs = maxBy(report.units, (unit) => unit.compile_us);
  const architectures = report.architectures.length > 1 ? report.architectures : [];
  const createArchColumn = ({ arch }) => {
    const getTime = (unit) => sumBy(getPasses(unit), (pass) => (pass.arch === arch ? pass.compile_us : 0)) || null;
    return { ...createNumberColumn(arch, getTime, formatDuration), width: `${architectures.length > 4 ? 88 : 112}px` };
  };
  const columns = [
    createTextColumn("Unit", (unit) => unit.name, renderPath),
    createTextColumn("State", (unit) => (unit.state === "built" ? null : unit.state), String, "80px"),
    createNumberColumn("CPU", "cpu_us", formatDuration),
    createNumberColumn("Wall", "wall_us", formatDuration),
    createNumberColumn("Traced", "compile_us", formatDuration),
    { ...createNumberColumn("By phase", "compile_us", (_, unit) => renderPhaseBar(unit, maxUs)), width: "11%" },
    ...architectures.map(createArchColumn),
    createNumberColumn("Peak memory", "peak_memory_bytes", formatBytes, "memory"),
  ];
  const hasValue = (key) => report.units.some((unit) => unit[key]);
  const options = {
    sortBy: hasValue("cpu_us") ? "CPU" : hasValue("wall_us") ? "Wall" : "Traced",
    searchLabel: "Filter units",
    pageSize: 20,
    renderDetails: (unit) => renderUnitDetails(getPasses(unit), detailsByUnit.get(unit.name)),
  };
  return [
    renderCard(
      "Translation units",
      null,
      maxUs > 0 && renderLegend(PHASE_KINDS),
      renderTable(report.units, columns, options),
    ),
    report.targets.length > 1 && renderTargets(report.targets),
    report.slow_architectures.length > 0 && renderSlowArchitectures(report.slow_architectures),
    report.coverage?.gaps.length > 0 && renderCoverageGaps(report.coverage.gaps),
  ];
}

function renderUnitDetails(passes, { families, outlines }) {
  if (passes.length === 0) return createElement("p.note", {}, "This unit has no trace.");
  const maxUs = maxBy(passes, (pass) => pass.compile_us);
  const renderPass = (pass, index) => {
    const details = [formatDuration(pass.compile_us)];
    if (pass.frontend_us) details.push(`front end ${formatDuration(pass.frontend_us)}`);
    if (pass.backend_us) details.push(`back end ${formatDuration(pass.backend_us)}`);
    if (pass.debug_info_us) details.push(`debug info ${formatDuration(pass.debug_info_us)}`);
    if (pass.instantiations) details.push(`${formatCount(pass.instantiations)} instantiations`);
    if (pass.peak_memory_bytes) details.push(`peak memory ${formatBytes(pass.peak_memory_bytes)}`);
    for (const tool of pass.tools ?? []) details.push(`${tool.name} ${formatDuration(tool.us)}`);
    const spans = outlines[index];
    const chart = spans?.length ? renderOutline(spans, maxUs) : renderPhaseBar(pass, maxUs);
    return [
      createElement(
        "p",
        {},
        createElement("b", {}, pass.arch),
        createElement("span.note", {}, ` ${details.join(" · ")}`),
      ),
      chart,
    ];
  };
  const renderFamily = ({ name, us }) =>
    renderLink("templates", name, renderName(name, undefined, false), ` ${formatDuration(us)}`);
  const topFamilies =
    families.length > 0 &&
    createElement(
      "div.chips",
      {},
      createElement("b", {}, "Template families by self time"),
      families.map(renderFamily),
    );
  return createElement("div.details", {}, topFamilies, passes.map(renderPass));
}

/** Draws `spans` on a time axis of at least `minWidthUs`, each one row below the span that contains it. */
function renderOutline(spans, minWidthUs) {
  const originUs = spans[0][0];
  const lastEndUs = maxBy(spans, ([startUs, durationUs]) => startUs + durationUs);
  const widthUs = Math.max(minWidthUs, lastEndUs - originUs);
  const stack = [];
  let rowCount = 0;
  const frames = spans.map(([startUs, durationUs, spanKind, name]) => {
    while (stack.at(-1)?.endUs <= startUs) stack.pop();
    const isInBackend = name === "Backend" || stack.at(-1)?.kind === "backend";
    const kind = isInBackend ? "backend" : name === "Frontend" ? "parsing" : spanKind;
    const node = { name, kind, endUs: startUs + durationUs };
    if (stack.push(node) > MAX_OUTLINE_DEPTH) return null;
    rowCount = Math.max(rowCount, stack.length);
    const [, colorStyle] = getDefaultFrameStyle(node);
    const [left, width] = [(100 * (startUs - originUs)) / widthUs, (100 * durationUs) / widthUs];
    const style = `top:${(stack.length - 1) * FRAME_HEIGHT_PX}px;left:${left}%;width:${width}%;${colorStyle}`;
    const label = durationUs > widthUs / 40 && formatFrameLabel(node, 0);
    return createElement(`span.frame.${kind}`, { style, title: `${name}: ${formatDuration(durationUs)}` }, label);
  });
  return createElement("div.flame", { style: `height:${rowCount * FRAME_HEIGHT_PX}px` }, frames);
}

function renderTargets(targets) {
  const maxUs = maxBy(targets, (target) => target.compile_us);
  const columns = [
    createTextColumn("Target", (target) => target.name, renderPath),
    createNumberColumn("Units", "units", formatCount),
    createNumberColumn("Time", "duration_us", formatDuration),
    createNumberColumn("Measured", "measured_us", formatDuration),
    createNumberColumn("Traced", "compile_us", formatDuration),
    { ...createNumberColumn("By phase", "compile_us", (_, target) => renderPhaseBar(target, maxUs)), width: "30%" },
  ];
  return renderCard("Targets", null, renderTable(targets, columns, { pageSize: 15 }));
}

function renderSlowArchitectures(rows) {
  const columns = [
    createTextColumn("Unit", (row) => row.unit, renderUnitLink),
    createNumberColumn("Slow GPU", "compile_us", (us, row) => `${row.arch} ${formatDuration(us)}`),
    createNumberColumn("Reference", "sibling_us", (us, row) => `${row.sibling} ${formatDuration(us)}`),
    createTextColumn("Largest difference", (row) => row.cause, String, "28%"),
    createNumberColumn("Extra time", "cause_us", formatDuration, "backend"),
  ];
  return renderCard("Units that compile much more slowly for one GPU architecture", null, renderTable(rows, columns));
}

function renderCoverageGaps(gaps) {
  const columns = [
    createTextColumn("Unit", (gap) => gap.unit, renderUnitLink),
    createNumberColumn("Measured", "measured_us", formatDuration),
    createNumberColumn("Traced", "traced_us", (us, gap) => formatPercent(us, gap.measured_us)),
    createTextColumn("Likely cause", (gap) => gap.likely_cause, String, "40%"),
  ];
  return renderCard("Units with low trace coverage", null, renderTable(gaps, columns, { pageSize: 20 }));
}

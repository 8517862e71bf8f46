// The Overview tab: the main metrics, the advice, and the time by architecture.

import { maxBy, sumBy } from "./arrays.js";
import {
  createElement,
  renderBullets,
  renderCard,
  renderLegend,
  renderMetrics,
  renderRichText,
  renderStackedBar,
  renderWarnings,
} from "./dom.js";
import { formatBytes, formatCount, formatDuration, formatPercent, formatPlural } from "./format.js";
import { renderName, renderPath } from "./names.js";
import { renderLink } from "./shell.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

const MAX_VISIBLE_ADVICE = 6;
const MAX_OVERVIEW_ROWS = 6;

export const PHASE_KINDS = [
  ["template", "Templates"],
  ["parsing", "Other front end"],
  ["backend", "Back end"],
  ["other", "Other"],
];

/** Splits the time of `row` (a pass, unit, target or architecture) by phase. A time of `maxUs` fills the bar. */
export function renderPhaseBar(row, maxUs) {
  const parsingUs = Math.max(0, row.frontend_us - row.template_us);
  const otherUs = row.compile_us - row.template_us - parsingUs - row.backend_us;
  const times = [row.template_us, parsingUs, row.backend_us, otherUs];
  const segments = PHASE_KINDS.map(([kind, label], index) => [
    kind,
    times[index],
    `${label}: ${formatDuration(times[index])}`,
  ]);
  return renderStackedBar(segments, maxUs);
}

export function renderOverview({ report, savings, prediction_note }) {
  const advice = report.advice.map((item, rank) => renderAdvice(item, savings[rank], rank));
  const collapsedAdvice = advice.slice(MAX_VISIBLE_ADVICE);
  const leftCards = [
    advice.length > 0 &&
      renderCard(
        "What to change",
        advice.length > 1 && "Savings can overlap, so do not add them up.",
        advice.slice(0, MAX_VISIBLE_ADVICE),
        collapsedAdvice.length > 0 &&
          createElement(
            "details.more",
            {},
            createElement("summary", {}, `${collapsedAdvice.length} more`),
            collapsedAdvice,
          ),
      ),
    report.findings.length > 0 && renderCard("Findings", null, renderBullets(report.findings)),
  ];
  const rightCards = [
    report.prediction && renderCard("Predicted build", prediction_note, renderScalingCurve(report.prediction)),
    report.architectures.length > 0 &&
      renderCard("Time by architecture", null, renderArchitectureBars(report), renderLegend(PHASE_KINDS)),
    report.nvcc_stages.length > 0 && renderCard("Time by stage of nvcc", null, renderNvccStages(report)),
    report.families.length > 0 && renderCard("Slowest template families", null, renderTopFamilies(report)),
    report.units.length > 1 && renderCard("Slowest translation units", null, renderTopUnits(report)),
  ];
  const columns = [leftCards, rightCards]
    .filter((cards) => cards.some(Boolean))
    .map((cards) => createElement("div", {}, cards));
  const warnings = renderWarnings(report.warnings.map((warning) => warning.message));
  return [warnings, renderMainMetrics(report), createElement("div.columns", {}, columns)];
}

function renderMainMetrics({ totals, cpu_us, build, coverage, memory, passes, links }) {
  const describeFraction = (us) => `${formatPercent(us, totals.compile_us)} of traced time`;
  const busySlots = build && (build.busy_us / Math.max(build.wall_us, 1)).toFixed(1);
  return renderMetrics([
    build && [
      "Wall time",
      formatDuration(build.wall_us),
      `${busySlots} of ${formatPlural(build.slots, "job slot")} busy`,
    ],
    cpu_us && ["Compile time", formatDuration(cpu_us), "CPU time"],
    totals.compile_us && [
      cpu_us ? "Traced time" : "Compile time",
      formatDuration(totals.compile_us),
      `in ${formatPlural(passes.length, "compiler pass", "compiler passes")}`,
    ],
    totals.template_us && ["Templates", formatDuration(totals.template_us), describeFraction(totals.template_us)],
    totals.backend_us && ["Back end", formatDuration(totals.backend_us), describeFraction(totals.backend_us)],
    !build && totals.instantiations && ["Instantiations", formatCount(totals.instantiations), "recorded in the traces"],
    links.length > 0 && [
      "Link time",
      formatDuration(sumBy(links, (link) => link.wall_us)),
      `in ${formatPlural(links.length, "link")}`,
    ],
    coverage && [
      "Trace coverage",
      formatPercent(coverage.traced_us, coverage.measured_us),
      `of ${formatDuration(coverage.measured_us)} measured`,
    ],
    memory && [
      "Peak memory",
      formatBytes(memory.hungriest[0].peak_memory_bytes),
      memory.safe_jobs && `safe up to -j ${memory.safe_jobs}`,
    ],
  ]);
}

function renderAdvice(advice, saving, rank) {
  const title = createElement(
    "span",
    {},
    createElement("b", {}, renderRichText(advice.title)),
    createElement("span.saving", {}, `Saves ${saving}`),
  );
  return createElement(
    "details.advice",
    { open: rank === 0 ? "" : null },
    createElement("summary", {}, createElement("span.rank", {}, rank + 1), title),
    renderBullets(advice.evidence),
    createElement("p", {}, renderRichText(advice.change)),
    advice.snippet &&
      createElement(
        "details.more",
        {},
        createElement("summary", {}, "Code"),
        createElement("pre", { tabindex: 0 }, advice.snippet.code),
      ),
  );
}

function renderArchitectureBars({ architectures }) {
  const maxUs = maxBy(architectures, (row) => row.compile_us);
  const renderRow = (row) => [
    createElement("span", {}, row.arch),
    renderPhaseBar(row, maxUs),
    createElement("span.number", {}, formatDuration(row.compile_us)),
  ];
  return createElement("div.bars", {}, architectures.map(renderRow));
}

function renderScalingCurve({ curve, jobs }) {
  const renderJobs = (text, point) => createElement(point.jobs === jobs ? "b" : "span", {}, `-j ${text}`);
  return renderTable(curve, [
    createTextColumn("Jobs", (point) => String(point.jobs), renderJobs),
    createNumberColumn("Peak memory", "peak_memory_bytes", formatBytes, "memory"),
    createNumberColumn("Wall time", "wall_us", formatDuration, "compile"),
  ]);
}

function renderNvccStages({ nvcc_stages }) {
  return renderTable(nvcc_stages, [
    createTextColumn("Stage", (stage) => stage.name),
    createNumberColumn("Time", "us", formatDuration, "compile"),
  ]);
}

export function renderUnitLink(name) {
  return renderLink("units", name, renderPath(name));
}

function renderTopUnits({ units }) {
  return renderTable(units.slice(0, MAX_OVERVIEW_ROWS), [
    createTextColumn("Unit", (unit) => unit.name, renderUnitLink),
    createNumberColumn("Peak memory", "peak_memory_bytes", formatBytes),
    createNumberColumn("Time", "duration_us", formatDuration, "compile"),
  ]);
}

function renderTopFamilies({ families }) {
  const renderFamilyLink = (name) => renderLink("templates", name, renderName(name, undefined, false));
  return renderTable(families.slice(0, MAX_OVERVIEW_ROWS), [
    createTextColumn("Family", (row) => row.name, renderFamilyLink),
    createNumberColumn("Count", "count", formatCount),
    createNumberColumn("Self", "self_us", formatDuration, "template"),
  ]);
}

// The entry point of a comparison's page: the verdict, its causes, each unit and step, and a differential flame graph.

import {
  createElement,
  renderBullets,
  renderCard,
  renderLegend,
  renderMetrics,
  renderRichText,
  renderSelect,
  renderWarnings,
} from "./dom.js";
import { buildTree, renderFlameGraph } from "./flame.js";
import {
  createSignedFormatter,
  formatBytes,
  formatCount,
  formatDuration,
  formatPercent,
  formatPlural,
} from "./format.js";
import { renderName, renderPath, stripHiddenPrefix } from "./names.js";
import { loadData, showPage } from "./shell.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

/** A frame is grey unless its change reaches both this fraction of its own time and this fraction of the total. */
const MIN_FRAME_CHANGE_FRACTION = 0.1;
const MIN_TOTAL_CHANGE_FRACTION = 0.002;

const data = await loadData();
const { baseline, current, verdict, ...comparison } = data.comparison;
const slowdownFactor = comparison.machine_shift ?? 1;
const formatTimeChange = createSignedFormatter(formatDuration);
const getChangeKind = (change) => (change > 0 ? "slower" : "faster");
const formatVerdict = (value) => (value === "cannot-tell" ? "inconclusive" : value.replace("-", " "));

function renderVerdictView() {
  const compareMetric = (label, field, format) =>
    current[field] && baseline[field] && [label, format(current[field]), `baseline ${format(baseline[field])}`];
  const relativeChange = `${formatPercent(Math.abs(comparison.change_us), baseline.compile_us)} of the baseline`;
  return [
    createElement(`p.verdict.other.${verdict}`, {}, renderRichText(comparison.headline)),
    renderWarnings(data.warnings),
    renderMetrics([
      verdict === "cannot-tell" && !comparison.change_us
        ? ["Change beyond noise", "unknown"]
        : [
            "Change beyond noise",
            comparison.change_us ? formatTimeChange(comparison.change_us) : "none",
            relativeChange,
          ],
      compareMetric("Compile time", "compile_us", formatDuration),
      compareMetric("Instantiations", "instantiations", formatCount),
      compareMetric("Peak memory", "peak_memory_bytes", formatBytes),
      Math.abs(slowdownFactor - 1) >= 0.005 && [
        "Machine slowdown",
        `×${slowdownFactor.toFixed(2)}`,
        "each change is corrected for this factor",
      ],
    ]),
    comparison.explanation.length > 0 && renderCard("Explanation", null, renderBullets(comparison.explanation)),
    comparison.causes.length > 0 &&
      renderCard("Causes", "Causes can overlap, so do not add them up.", renderCauses(comparison.causes)),
    renderUnmatchedUnits("Added translation units", comparison.added_units),
    renderUnmatchedUnits("Removed translation units", comparison.removed_units),
  ];
}

function renderCauses(causes) {
  const renderLabel = (name, cause) => (cause.kind === "header" ? renderPath(name) : renderName(name));
  const describeKind = (cause) =>
    cause.kind && (cause.presence === "changed" ? cause.kind : `${cause.presence} ${cause.kind}`);
  const renderClipped = (text) => createElement("span.clipped", { title: text }, text);
  const getCountChange = (cause) => cause.counts && cause.counts[1] - cause.counts[0];
  const formatCounts = (_, cause) => cause.counts.map(formatCount).join(" → ");
  const columns = [
    createTextColumn("Cause", (cause) => cause.name, renderLabel),
    createTextColumn("Kind", describeKind, String, "140px"),
    createTextColumn("Used by", (cause) => cause.by && stripHiddenPrefix(cause.by), renderClipped, "18%"),
    createTextColumn("Arch", (cause) => cause.architectures?.join(", "), renderClipped, "120px"),
    { ...createNumberColumn("Count", getCountChange, formatCounts), width: "170px" },
    createNumberColumn("Change", "change_us", formatTimeChange, getChangeKind),
  ];
  return renderTable(causes, columns, { getChildren: (cause) => cause.through ?? [], pageSize: 20 });
}

/** `units` exist on only one side of the comparison. */
function renderUnmatchedUnits(title, units) {
  const columns = [
    createTextColumn("Unit", (row) => row.unit, renderPath),
    createNumberColumn("Time", "compile_us", formatDuration),
  ];
  return units.length > 0 && renderCard(title, null, renderTable(units, columns, { sortBy: "Time", pageSize: 10 }));
}

/** `rows` are units or steps, which have the same fields. `options` is passed to `renderTable`. */
function renderChanges(title, nameLabel, rows, options) {
  const formatInterval = (_, row) => row.interval_us.map(formatTimeChange).join(" to ");
  const columns = [
    createTextColumn(nameLabel, (row) => row.unit, renderPath),
    createTextColumn("Verdict", (row) => formatVerdict(row.verdict), String, "110px"),
    createNumberColumn("Baseline", "baseline_us", formatDuration),
    createNumberColumn("Current", "current_us", formatDuration),
    createNumberColumn("Change", (row) => row.change_us || null, formatTimeChange, getChangeKind),
    { ...createNumberColumn("95% interval", (row) => row.interval_us?.[0], formatInterval), width: "190px" },
    createNumberColumn("Instantiations", (row) => row.instantiation_change || null, createSignedFormatter(formatCount)),
  ];
  return renderCard(title, null, renderTable(rows, columns, options));
}

function renderUnitChanges() {
  const renderDetails = ({ causes }) =>
    createElement(
      "div.details",
      {},
      causes.length > 0 ? renderCauses(causes) : createElement("p.note", {}, "No cause was identified."),
    );
  return renderChanges("Translation units", "Unit", comparison.units, { searchLabel: "Filter units", renderDetails });
}

/** A step has no trace and therefore no causes, so its row does not expand. */
function renderStepChanges() {
  return renderChanges("Links and custom steps", "Step", comparison.steps, { searchLabel: "Filter steps" });
}

/** Sets `changeUs`, at the baseline machine's speed, on two matching subtrees. Either node may be `undefined`. */
function annotateChanges(baselineNode, currentNode) {
  const changeUs = (currentNode?.totalUs ?? 0) / slowdownFactor - (baselineNode?.totalUs ?? 0);
  for (const node of [baselineNode, currentNode]) if (node) node.changeUs = changeUs;
  const unmatched = new Map(baselineNode?.children.map((child) => [child.name, child]));
  for (const child of currentNode?.children ?? []) {
    annotateChanges(unmatched.get(child.name), child);
    unmatched.delete(child.name);
  }
  for (const child of unmatched.values()) annotateChanges(child, undefined);
}

function renderDifferentialFlameView() {
  const [baselineRoot, currentRoot] = data.flames.map((frames) => buildTree(frames));
  annotateChanges(baselineRoot, currentRoot);
  const getStyle = ({ changeUs, totalUs }) => {
    const minChangeUs = Math.max(MIN_FRAME_CHANGE_FRACTION * totalUs, MIN_TOTAL_CHANGE_FRACTION * baselineRoot.totalUs);
    if (Math.abs(changeUs) < minChangeUs) return ["other", "--intensity:25%"];
    return [getChangeKind(changeUs), `--intensity:${Math.min(70, 25 + (60 * Math.abs(changeUs)) / totalUs)}%`];
  };
  const showSide = (index) => graph.showTree([currentRoot, baselineRoot][index]);
  const sideSelect = renderSelect("Widths", ["Current widths", "Baseline widths"], showSide);
  const graph = renderFlameGraph(sideSelect, {
    getStyle,
    getNote: (node) => `change ${formatTimeChange(node.changeUs)}`,
  });
  graph.showTree(currentRoot);
  const note =
    "The graph compares the fastest run of each side, so noise can also colour a frame. Select the baseline widths to see removed frames.";
  const legend = renderLegend([
    ["slower", "Slower"],
    ["faster", "Faster"],
    ["other", "Little change"],
  ]);
  return renderCard("Differential flame graph", note, legend, graph);
}

function renderKernelChanges() {
  const { added, removed, grown, shrunk } = comparison.kernels;
  const nameColumn = createTextColumn(
    "Kernel",
    (row) => row.name,
    (name) => renderName(name),
  );
  const createSidesColumn = (label, field) => ({
    ...createNumberColumn(
      label,
      (row) => row[field][1],
      (_, row) => [...new Set(row[field])].map(formatCount).join(" → "),
    ),
    width: "170px",
  });
  const unmatchedColumns = [
    createNumberColumn("Time", "total_us", formatDuration),
    createNumberColumn("Code bytes", "code_bytes", formatCount, "memory"),
  ];
  const resizedColumns = [
    createSidesColumn("Registers", "register_count"),
    createSidesColumn("Scratch", "scratch_bytes"),
    createSidesColumn("Code bytes", "code_bytes"),
    createNumberColumn("Change", "change_bytes", createSignedFormatter(formatCount), getChangeKind),
  ];
  const renderList = (title, rows, columns) =>
    rows.length > 0 && renderCard(title, null, renderTable(rows, [nameColumn, ...columns], { pageSize: 20 }));
  return [
    renderList("Added kernels", added, unmatchedColumns),
    renderList("Removed kernels", removed, unmatchedColumns),
    renderList("Grown kernels", grown, resizedColumns),
    renderList("Shrunk kernels", shrunk, resizedColumns),
  ];
}

function describeSide(label, side) {
  const commit = side.commit ? ` at ${side.commit.slice(0, 12)}${side.dirty ? " with uncommitted changes" : ""}` : "";
  return `${label}: ${side.target}${commit}, ${formatPlural(side.units, "translation unit")}, ${formatPlural(side.runs, "run")}`;
}

showPage(
  `${current.target}: ${formatVerdict(verdict)}`,
  [describeSide("Baseline", baseline), describeSide("Current", current)],
  [
    ["verdict", "Verdict", renderVerdictView],
    comparison.units.length > 0 && ["units", "Units", renderUnitChanges],
    comparison.steps.length > 0 && ["steps", "Steps", renderStepChanges],
    comparison.kernels && ["kernels", "Kernels", renderKernelChanges],
    data.flames && ["flame", "Differential flame graph", renderDifferentialFlameView],
  ],
);

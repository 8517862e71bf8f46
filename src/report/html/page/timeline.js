// The Timeline tab: each build step in its job slot, the number of running steps, and their memory.

import { maxBy } from "./arrays.js";
import { createElement, renderCard, renderLegend, renderSearchBox, renderWarnings, setChildren } from "./dom.js";
import { formatFrameLabel } from "./flame.js";
import { computeTicks, formatBytes, formatDuration, formatPercent, formatTick } from "./format.js";
import { renderPath } from "./names.js";
import { renderUnitLink } from "./overview.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

const TIMELINE_HEIGHT_PX = 330;
const MAX_ZOOM = 256;
const STEP_KINDS = [
  ["compile", "Compile"],
  ["link", "Link"],
  ["custom", "Custom command"],
];

export function renderTimelineView({ report, timeline }) {
  const { build } = report;
  const percent = formatPercent(build.critical_path_us, build.wall_us);
  const pathNote = `${formatDuration(build.critical_path_us)}, ${percent} of the wall time. Each step depends on the previous one, so a higher \`-j\` cannot make the build shorter than this.`;
  const chartNote =
    "To zoom, press + or −, or hold Ctrl and scroll. Click a compile step to open its translation unit.";
  const tableOptions = { sortBy: "Time", searchLabel: "Filter steps", pageSize: 20 };
  return [
    renderWarnings(report.warnings.filter(({ kind }) => kind === "timeline").map(({ message }) => message)),
    renderCard("Build timeline", chartNote, renderTimelineChart(report, timeline)),
    build.critical_path.length > 0 && renderCard("Critical path", pathNote, renderStepTable(build.critical_path, {})),
    renderCard("All steps", null, renderStepTable(timeline.steps, tableOptions)),
  ];
}

function renderStepTable(steps, options) {
  const renderStepName = (name, step) => (step.kind === "compile" ? renderUnitLink(name) : renderPath(name));
  const columns = [
    createTextColumn("Step", (step) => step.name, renderStepName),
    createTextColumn("Kind", (step) => step.kind, String, "110px"),
    createNumberColumn("Start", "start_us", formatDuration),
    createNumberColumn("Time", "duration_us", formatDuration, "compile"),
  ];
  return renderTable(steps, columns, options);
}

function renderTimelineChart({ build, units, memory }, { steps, running, memory_mib }) {
  const wallUs = Math.max(build.wall_us, 1);
  const getSpanStyle = ({ start_us, duration_us }) =>
    `left:${(100 * start_us) / wallUs}%;width:${(100 * duration_us) / wallUs}%`;
  const slotCount = maxBy(steps, (step) => step.lane) + 1;
  const slotHeightPx = Math.max(3, Math.min(26, Math.floor(TIMELINE_HEIGHT_PX / slotCount)));
  const peakBytesByUnit = new Map(units.map((unit) => [unit.name, unit.peak_memory_bytes]));
  const status = createElement(
    "div.status",
    {},
    createElement("span", {}, "Hover over a step to see its time and memory."),
  );
  const hasCriticalPath = build.critical_path.length > 0;

  const bars = steps.map((step) => {
    const details = [formatDuration(step.duration_us), `starts at ${formatDuration(step.start_us)}`];
    if (peakBytesByUnit.get(step.name)) details.push(`peak memory ${formatBytes(peakBytesByUnit.get(step.name))}`);
    const properties = {
      style: `${getSpanStyle(step)};top:${step.lane * slotHeightPx}px;height:${slotHeightPx - 1}px`,
      href: peakBytesByUnit.has(step.name) ? `#units/${encodeURIComponent(step.name)}` : null,
      tabindex: -1,
      onmouseenter: () =>
        setChildren(status, createElement("code", {}, step.name), createElement("span", {}, details.join(" · "))),
    };
    const label = slotHeightPx >= 16 && formatFrameLabel({ name: step.name, kind: "header" }, 0);
    return createElement(`a.step.${step.critical && hasCriticalPath ? "critical" : step.kind}`, properties, label);
  });
  const axis = createElement("div.axis");
  const idleTail = build.idle_tail;
  const maxMib = maxBy(memory_mib, ([, mib]) => mib);
  const machineMemory = memory?.machine_bytes ? `; the machine has ${formatBytes(memory.machine_bytes)}` : "";
  const memoryLabel = `Sum of the running units' peak memory: up to ${formatBytes(maxMib * 2 ** 20)}${machineMemory}`;
  const content = createElement(
    "div.timeline",
    {},
    idleTail && createElement("div.idle-tail", { style: getSpanStyle(idleTail) }),
    axis,
    createElement("div.job-slots", { style: `height:${slotCount * slotHeightPx}px` }, bars),
    renderAreaChart("compile", `Running steps, of at most ${build.slots}`, running, wallUs, build.slots),
    maxMib > 0 && renderAreaChart("memory", memoryLabel, memory_mib, wallUs, maxMib, memory?.machine_bytes / 2 ** 20),
  );
  const viewport = createElement(
    "div.viewport",
    { tabindex: 0, role: "group", "aria-label": "Build timeline" },
    content,
  );

  let scale = 1;
  /** Keeps the time at `anchorPx`, measured from the viewport's left edge, in the same position. */
  function applyZoom(factor, anchorPx = viewport.clientWidth / 2) {
    const newScale = Math.min(MAX_ZOOM, Math.max(1, scale * factor));
    const scrollLeft = ((viewport.scrollLeft + anchorPx) * newScale) / scale - anchorPx;
    scale = newScale;
    content.style.width = `${100 * scale}%`;
    const renderTick = (us) => createElement("span", { style: `left:${(100 * us) / wallUs}%` }, formatTick(us));
    setChildren(axis, computeTicks(wallUs, 12 * scale).map(renderTick));
    viewport.scrollLeft = scrollLeft;
  }
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    applyZoom(event.deltaY < 0 ? 1.25 : 0.8, event.clientX - viewport.getBoundingClientRect().left);
  });
  viewport.addEventListener("keydown", (event) => applyZoom({ "+": 2, "=": 2, "-": 0.5 }[event.key] ?? 1));
  applyZoom(1);

  const searchBox = renderSearchBox("Search steps", (query) => {
    steps.forEach((step, index) => {
      bars[index].classList.toggle("faded", !step.name.toLowerCase().includes(query));
    });
  });
  const renderZoomButton = (label, sign, factor) =>
    createElement("button", { "aria-label": label, onclick: () => applyZoom(factor) }, sign);
  const kinds = STEP_KINDS.filter(([kind]) => steps.some((step) => step.kind === kind));
  if (hasCriticalPath) kinds.push(["critical", "Critical path"]);
  if (idleTail) kinds.push(["idle", "Idle tail"]);
  const zoomButtons = [renderZoomButton("Zoom in", "+", 2), renderZoomButton("Zoom out", "−", 0.5)];
  return [createElement("div.toolbar", {}, searchBox, zoomButtons, renderLegend(kinds)), status, viewport];
}

/** Draws the step function whose `points` are `[us, value]`, with a line at `limit` if `maxValue` exceeds `limit`. */
function renderAreaChart(kind, label, points, wallUs, maxValue, limit) {
  const toY = (value) => 100 - (100 * value) / maxValue;
  const path = points.map(([us, value]) => `H${((1e4 * us) / wallUs).toFixed(2)}V${toY(value).toFixed(1)}`).join("");
  const svg = createElement(
    "svg",
    { viewBox: "0 0 10000 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    createElement("path.area", { d: `M0 100${path}Z` }),
    limit < maxValue && createElement("path.limit", { d: `M0 ${toY(limit)}H10000` }),
  );
  return createElement(`div.area-chart.${kind}`, {}, createElement("span.note", {}, label), svg);
}

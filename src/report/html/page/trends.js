// The entry point of the nightly history's page: a chart for each target, unit and template family.

import { maxBy } from "./arrays.js";
import { createElement, renderBullets, renderCard, renderLegend, renderMetrics, setChildren } from "./dom.js";
import { createSignedFormatter, formatCount, formatDuration, formatPercent, formatPlural } from "./format.js";
import { renderName, renderPath } from "./names.js";
import { loadData, showPage } from "./shell.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

const [CHART_WIDTH, CHART_HEIGHT] = [1200, 230];
const PLOT_AREA = { left: 86, right: CHART_WIDTH - 44, top: 10, bottom: CHART_HEIGHT - 26 };
/** A chart with more runs than this marks only the failed ones. */
const MAX_POINT_MARKERS = 120;

const { trends } = await loadData();
const formatDate = (run) => run.started.slice(0, 10);
const formatTimeChange = createSignedFormatter(formatDuration);
const listMeasuredTimes = (series) => series.us.filter((us) => us !== null);
const getLatestTime = (series) => listMeasuredTimes(series).at(-1);
const computeTotalChange = (series) => getLatestTime(series) - listMeasuredTimes(series)[0] || null;
const getChangeKind = (change) => (change > 0 ? "slower" : "faster");

/**
 * Returns the scales and the line that plot `series` in a rectangle. The y axis spans at least a tenth of the
 * largest value, so that noise looks flat.
 */
function plotSeries(series, { left, right, top, bottom }) {
  const [minUs, maxUs] = [Math.min(...listMeasuredTimes(series)), Math.max(...listMeasuredTimes(series))];
  const halfRangeUs = Math.max((maxUs - minUs) * 0.6, maxUs / 20, 1);
  const [lowUs, highUs] = [Math.max(0, (minUs + maxUs) / 2 - halfRangeUs), (minUs + maxUs) / 2 + halfRangeUs];
  const toX = (runIndex) => left + (right - left) * (series.us.length > 1 ? runIndex / (series.us.length - 1) : 0.5);
  const toY = (us) => bottom - ((bottom - top) * (us - lowUs)) / (highUs - lowUs);
  const formatPathCommand = (us, runIndex) =>
    us === null ? "" : `${(series.us[runIndex - 1] ?? null) === null ? "M" : "L"}${toX(runIndex)} ${toY(us)}h0`;
  return {
    toX,
    toY,
    lowUs,
    highUs,
    line: createElement("path.trend", { d: series.us.map(formatPathCommand).join("") }),
  };
}

function renderSparkline(series) {
  const line =
    listMeasuredTimes(series).length > 0 && plotSeries(series, { left: 2, right: 198, top: 1, bottom: 19 }).line;
  return createElement("svg.sparkline.compile", { viewBox: "0 0 200 20", "aria-hidden": true }, line);
}

function renderTrendChart({ nights: runs, marks: environmentChanges, findings }, scope, series) {
  if (listMeasuredTimes(series).length === 0) return createElement("p.note", {}, "No nightly run has a measurement.");
  const { toX, toY, lowUs, highUs, line } = plotSeries(series, PLOT_AREA);
  const { left, right, top, bottom } = PLOT_AREA;
  const renderVerticalLine = (kind, runIndex) =>
    createElement(`line.${kind}`, { x1: toX(runIndex), x2: toX(runIndex), y1: top, y2: bottom });
  const renderGridLine = (us) => [
    createElement("line.grid", { x1: left, x2: right, y1: toY(us), y2: toY(us) }),
    createElement("text", { x: left - 8, y: toY(us) + 4, "text-anchor": "end" }, formatDuration(us)),
  ];
  const renderDateLabel = (run, index) =>
    index % Math.ceil(runs.length / 8) === 0 &&
    createElement("text", { x: toX(index), y: CHART_HEIGHT - 6, "text-anchor": "middle" }, formatDate(run));
  const renderFindingBand = ({ from, to, change_us }) =>
    createElement(`path.band.${getChangeKind(change_us)}`, {
      d: `M${toX(from)} ${top}H${toX(to)}V${bottom}H${toX(from)}Z`,
    });
  const renderMarker = (us, index) => {
    if (runs[index].failure) return createElement("circle.critical", { cx: toX(index), cy: bottom, r: 4 });
    return (
      us !== null && runs.length <= MAX_POINT_MARKERS && createElement("circle", { cx: toX(index), cy: toY(us), r: 3 })
    );
  };
  const [status, cursor] = [createElement("div.status", { "aria-live": "polite" }), renderVerticalLine("cursor", 0)];

  let selectedIndex;
  function selectRun(index) {
    selectedIndex = Math.max(0, Math.min(runs.length - 1, index));
    const [run, us] = [runs[selectedIndex], series.us[selectedIndex]];
    const instantiationCount = series.instantiations[selectedIndex];
    const details = [
      formatDate(run),
      us !== null && formatDuration(us),
      instantiationCount && `${formatCount(instantiationCount)} instantiations`,
      run.failure?.split("\n")[0],
      environmentChanges.find(({ night }) => night === selectedIndex)?.change.replaceAll("`", ""),
    ];
    setChildren(
      status,
      createElement("code", {}, run.commit.slice(0, 12)),
      createElement("span", {}, details.filter(Boolean).join(" · ")),
    );
    for (const attribute of ["x1", "x2"]) cursor.setAttribute(attribute, toX(selectedIndex));
  }
  selectRun(runs.length - 1);
  const onmousemove = ({ clientX, currentTarget }) => {
    const bounds = currentTarget.getBoundingClientRect();
    const fraction = (((clientX - bounds.left) * CHART_WIDTH) / bounds.width - left) / (right - left);
    selectRun(Math.round(fraction * (runs.length - 1)));
  };
  const onkeydown = ({ key }) => selectRun(selectedIndex + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0));
  const matchesSeries = (finding) => finding.scope === scope && (scope === "target" || finding.name === series.name);
  const viewBox = `0 0 ${CHART_WIDTH} ${CHART_HEIGHT}`;
  const svg = createElement(
    "svg.chart.compile",
    { viewBox, tabindex: 0, role: "img", "aria-label": series.name, onmousemove, onkeydown },
    [0, 1, 2, 3, 4].map((quarter) => renderGridLine(lowUs + ((highUs - lowUs) * quarter) / 4)),
    runs.map(renderDateLabel),
    findings.filter(matchesSeries).map(renderFindingBand),
    environmentChanges.map(({ night }) => renderVerticalLine("environment-change", night)),
    [cursor, line, series.us.map(renderMarker)],
  );
  return createElement("div", {}, status, svg);
}

function renderSeriesTable(target, scope, rows, renderLabel) {
  const getMaxTime = (series) => maxBy(series.us, (us) => us);
  // `renderName` would take the row, which the table passes second, as its short name.
  const renderSeriesName = (name) => renderLabel(name);
  const columns = [
    createTextColumn("Name", (series) => series.name, renderSeriesName),
    { ...createNumberColumn("Trend", getMaxTime, (_, series) => renderSparkline(series)), width: "220px" },
    createNumberColumn("Latest", getLatestTime, formatDuration),
    createNumberColumn("Since first run", computeTotalChange, formatTimeChange, getChangeKind),
  ];
  return renderTable(rows, columns, {
    pageSize: 20,
    renderDetails: (series) => renderTrendChart(target, scope, series),
  });
}

function renderFindings({ findings, nights: runs }) {
  const formatCommitRange = (finding) => `${finding.from_commit.slice(0, 9)}..${finding.to_commit.slice(0, 9)}`;
  const describeKind = ({ scope, kind }) => `${scope} ${kind === "creep" ? "drift" : kind}`;
  const renderLabel = (name, finding) => (finding.scope === "family" ? renderName(name) : renderPath(name));
  const renderCause = (name) => renderName(name);
  const computeRelativeChange = (finding) => finding.before_us && finding.change_us / finding.before_us;
  const formatRelativeChange = createSignedFormatter((fraction) => formatPercent(fraction, 1));
  return renderTable(findings, [
    createTextColumn("Name", (finding) => finding.name, renderLabel),
    createTextColumn("Kind", describeKind, String, "110px"),
    createTextColumn("Date", (finding) => formatDate(runs[finding.to]), String, "110px"),
    createTextColumn("Commits", formatCommitRange, (text) => createElement("code", {}, text), "180px"),
    createTextColumn("Cause", (finding) => finding.cause, renderCause, "22%"),
    createNumberColumn("Change", "change_us", formatTimeChange, getChangeKind),
    createNumberColumn("Relative", computeRelativeChange, formatRelativeChange),
  ]);
}

function renderTargetView(target) {
  const { nights: runs, marks: environmentChanges, total, units, families, findings } = target;
  const failedCount = runs.filter((run) => run.failure).length;
  const totalChangeUs = computeTotalChange(total);
  const note =
    "Times are corrected for the machine's speed in each run. A dashed line marks a change of image, compiler or settings.";
  const legend = renderLegend([
    ["slower", "Slower, or a failed run"],
    ["faster", "Faster"],
  ]);
  const changeDescriptions = environmentChanges.map(({ night, change }) => `${formatDate(runs[night])}: ${change}`);
  return [
    renderMetrics([
      getLatestTime(total) && ["Compile time", formatDuration(getLatestTime(total)), "in the last measured run"],
      totalChangeUs && [
        "Since the first run",
        formatTimeChange(totalChangeUs),
        `from ${formatDuration(listMeasuredTimes(total)[0])}`,
      ],
      ["Nightly runs", formatCount(runs.length), `${formatCount(failedCount)} failed`],
      [
        "Step changes and drift",
        formatCount(findings.length),
        "in the target, its translation units and template families",
      ],
    ]),
    renderCard(target.target, note, renderTrendChart(target, "target", total), legend),
    findings.length > 0 && renderCard("Step changes and drift", null, renderFindings(target)),
    environmentChanges.length > 0 && renderCard("Environment changes", null, renderBullets(changeDescriptions)),
    units.length > 0 && renderCard("Translation units", null, renderSeriesTable(target, "unit", units, renderPath)),
    families.length > 0 &&
      renderCard("Template families by self time", null, renderSeriesTable(target, "family", families, renderName)),
  ];
}

showPage(
  "Nightly history",
  [formatPlural(trends.targets.length, "target")],
  trends.targets.map((target, index) => [`target${index + 1}`, target.target, () => renderTargetView(target)]),
);

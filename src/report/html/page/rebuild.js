// The Rebuild cost tab: what an edit of each header recompiles, and the includes that cause it.

import { createElement, renderCard } from "./dom.js";
import { formatCount, formatDuration, formatPlural } from "./format.js";
import { renderPath } from "./names.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

export function renderRebuildView(rebuild) {
  return [rebuild.units && renderImpact(rebuild), renderHeaderCosts(rebuild), renderEdgeCosts(rebuild)];
}

function renderImpact({ files, units, targets, tests, total_unit_count, rebuild_us, wall_us, jobs }) {
  const summary = `A change of ${formatPlural(files.length, "file")} recompiles ${formatCount(units.length)} of ${formatPlural(total_unit_count, "translation unit")}: ${formatDuration(rebuild_us)} of CPU time, and ${formatDuration(wall_us)} of wall time at -j ${jobs}.`;
  const columns = [
    createTextColumn("Unit", (unit) => unit.name, renderPath),
    createTextColumn("Target", (unit) => unit.target, String, "25%"),
    createNumberColumn("CPU", "cpu_us", formatDuration, "compile"),
  ];
  const renderNames = (title, names) =>
    names.length > 0 &&
    renderCard(title, null, renderTable(names, [createTextColumn("Name", (name) => name)], { pageSize: 10 }));
  const unitTable = units.length > 0 && renderTable(units, columns, { sortBy: "CPU", pageSize: 10 });
  return [
    renderCard("Affected units", summary, unitTable),
    createElement("div.columns", {}, renderNames("Affected targets", targets), renderNames("Affected tests", tests)),
  ];
}

function renderHeaderCosts({ headers, jobs }) {
  const columns = [
    createTextColumn("File", (header) => header.path, renderPath),
    createNumberColumn("Units", "unit_count", formatCount),
    createNumberColumn("CPU", "rebuild_us", formatDuration, "compile"),
    createNumberColumn("Wall", "wall_us", formatDuration),
    createNumberColumn("Commits", (header) => header.commit_count || null, formatCount),
    createNumberColumn("Weighted", (header) => header.weighted_us || null, formatDuration, "header"),
  ];
  const note = `CPU is the time to recompile the units. Wall is for -j ${jobs}, and includes the links. Weighted is CPU times the commits of the last 90 days.`;
  const sortBy = headers.some((header) => header.weighted_us) ? "Weighted" : "CPU";
  const options = { sortBy, searchLabel: "Filter files", pageSize: 15 };
  return headers.length > 0 && renderCard("Cost of one edit", note, renderTable(headers, columns, options));
}

function renderEdgeCosts({ edges, edges_sampled, edges_weighted }) {
  const columns = [
    createTextColumn("Includer", (edge) => edge.includer, renderPath),
    createTextColumn("Header", (edge) => edge.header, renderPath),
    createNumberColumn("Units", "unit_count", formatCount),
    createNumberColumn("Saving", "saving_us", formatDuration, "header"),
  ];
  const basis = edges_weighted ? "in weighted cost" : "for one edit of each header";
  const accuracy = edges_sampled ? ", estimated from a sample of the units" : "";
  const note = `Without the include, that many units no longer read the header. The saving is ${basis}${accuracy}.`;
  const table = renderTable(edges, columns, { sortBy: "Saving", pageSize: 15 });
  return edges.length > 0 && renderCard("Includes that spread the most cost", note, table);
}

// The tabs that attribute time to source code: Flame graph, Templates, Headers and Back end.

import { sumBy } from "./arrays.js";
import { createElement, renderCard, renderSelect } from "./dom.js";
import { buildTree, renderFlameGraph } from "./flame.js";
import { formatCount, formatDuration, formatPercent } from "./format.js";
import { renderName, renderPath, stripHiddenPrefix, stripSourceRoot } from "./names.js";
import { renderUnitLink } from "./overview.js";
import { renderLink } from "./shell.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

export function renderFlameView({ report, flames, includes }) {
  const trees = flames.map(({ arch, frames }) => ({
    label: arch ?? "All architectures",
    build: () => buildTree(frames),
  }));
  const headersLabel = report.headers_estimated ? "Headers (estimated times)" : "Headers";
  if (includes.length > 1) trees.push({ label: headersLabel, build: () => buildTree(includes, "header") });
  if (report.units.length > 1) {
    trees.push({ label: "Units by directory", build: () => buildTree(listDirectoryFrames(report), "compile") });
  }
  const labels = trees.map(({ label }) => label);
  const graph = renderFlameGraph(renderSelect("Tree", labels, (index) => graph.showTree(trees[index].build())));
  graph.showTree(trees[0].build());
  const note =
    "Each template family is drawn below the family that instantiates it. Direct recursion is one frame. Click or press Enter to zoom, use the arrow keys to move, and press Escape to reset.";
  return renderCard("Flame graph", note, graph);
}

/** Returns the frames of a tree of directories, then units, then each unit's passes. */
function listDirectoryFrames({ passes }) {
  const listFrames = (depth, name, rows) => {
    const descendants = rows.filter(({ path }) => path.length > depth);
    const groups = [...Map.groupBy(descendants, ({ path }) => path[depth])];
    const subtrees = groups.map(([component, group]) => listFrames(depth + 1, component, group));
    const frame = [depth, name, sumBy(rows, (row) => row.us), 0, 0];
    return [frame, ...subtrees.sort((a, b) => b[0][2] - a[0][2]).flat()];
  };
  const rows = passes.map(({ unit, arch, compile_us }) => ({
    path: [...unit.split("/").filter(Boolean), arch],
    us: compile_us,
  }));
  return listFrames(0, "All units", rows);
}

export function renderTemplatesView({ report, templates }) {
  const templatesByFamily = Map.groupBy(templates, (template) => template.family);
  const getChildren = (row) => row.instances ?? (row.family ? [] : (templatesByFamily.get(row.name) ?? []));
  const depthColumn = createNumberColumn("Depth", (row) => (row.max_depth > 1 ? row.max_depth : null), formatCount);
  const columns = [
    createTextColumn("Family, template, instantiation", (row) => row.name, renderTemplateLabel),
    createNumberColumn("Count", "count", formatCount),
    createNumberColumn("Self", "self_us", formatDuration, "template"),
    createNumberColumn("Share", "self_us", (us) => formatPercent(us, report.totals.template_us)),
    createNumberColumn("Total", "total_us", formatDuration, "parsing"),
    { ...depthColumn, isAlwaysVisible: true, width: "70px" },
  ];
  const note =
    "Self time excludes nested instantiations, so rows can be added up. Total time includes them. Only the slowest instantiations of each template are listed.";
  const options = { sortBy: "Self", searchLabel: "Filter templates", getChildren };
  return [
    renderCard("Templates", note, renderTable(report.families, columns, options)),
    renderEntryPoints(report.entry_points),
    renderSums("Instantiations summed over units", report.summed_instantiations, [
      createTextColumn(
        "Instantiation",
        (row) => row.name,
        (name) => renderName(name),
      ),
      createNumberColumn("Units", "unit_count", formatCount),
    ]),
    renderSums("Constant evaluation and constraint checks", report.evaluations, [
      createTextColumn(
        "Variable or line",
        (row) => row.name,
        (name, row) => (row.is_variable ? renderName(name) : renderPath(name)),
      ),
      createNumberColumn("Count", "count", formatCount),
    ]),
  ];
}

/** `rows` is undefined if the report has none. Each row has `total_us`. */
function renderSums(title, rows, columns, barKind = "template") {
  const timeColumn = createNumberColumn("Total", "total_us", formatDuration, barKind);
  return (
    rows && renderCard(title, null, renderTable(rows, [...columns, timeColumn], { sortBy: "Total", pageSize: 10 }))
  );
}

/** `row` is an instantiation if it has `folded`, a template if it has only `family`, and otherwise a family. */
function renderTemplateLabel(name, row) {
  if (row.folded) {
    return [
      renderName(name, row.folded),
      createElement("span.aside", { title: row.unit }, `${row.arch} · ${row.unit}`),
    ];
  }
  if (!row.family)
    return [renderName(name), createElement("span.aside.hint", {}, renderLink("flame", name, "show in flame graph"))];
  const source = row.definition && `${stripSourceRoot(row.definition.path)}:${row.definition.line}`;
  return [
    renderName(name),
    source && createElement("span.aside", { title: `Defined at ${source}` }, source.split("/").at(-1)),
  ];
}

function renderEntryPoints(rows) {
  if (rows.length === 0) return null;
  const listLibraryFamilies = (row) => row.through.map(({ family }) => stripHiddenPrefix(family)).join(", ");
  const renderCaller = (name, row) => (row.is_file ? renderPath(name) : renderName(name));
  const columns = [
    createTextColumn("Project code", (row) => row.name, renderCaller),
    createNumberColumn("Library time", "library_us", formatDuration, "template"),
    createTextColumn(
      "Library templates",
      listLibraryFamilies,
      (text) => createElement("code.clipped", { title: text }, text),
      "40%",
    ),
  ];
  const accuracy = rows[0].sampled ? "estimates from a sample of the compiler passes" : "lower bounds";
  const note = `The time of a library template is attributed to the nearest project code that instantiates it. These times are ${accuracy}.`;
  const table = renderTable(rows, columns, { sortBy: "Library time", pageSize: 15 });
  return renderCard("Library template time by project code", note, table);
}

export function renderHeadersView({ report, includes }) {
  const titleSuffix = report.headers_estimated ? " (estimated times)" : "";
  const treeColumns = [
    createTextColumn("Header", (node) => node.name, renderPath),
    createNumberColumn("Inclusions", "count", formatCount),
    createNumberColumn("Total", "totalUs", formatDuration, "header"),
  ];
  const listColumns = [
    createTextColumn("Header", (header) => header.path, renderPath),
    createNumberColumn("Count", "count", formatCount),
    createNumberColumn("Self", "self_us", formatDuration, "header"),
    createNumberColumn("Total", "total_us", formatDuration, "parsing"),
  ];
  const treeOptions = {
    sortBy: "Total",
    searchLabel: "Find the include chains of a header",
    pageSize: 15,
    getChildren: (node) => node.children,
  };
  return [
    renderCard(
      `Include tree${titleSuffix}`,
      "A trace records only the first inclusion of a header in each compiler pass.",
      renderTable(buildTree(includes, "header").children, treeColumns, treeOptions),
    ),
    renderCard(
      `All headers${titleSuffix}`,
      "A header's self time excludes the headers that it includes.",
      renderTable(report.headers, listColumns, { sortBy: "Self", searchLabel: "Filter headers", pageSize: 25 }),
    ),
  ];
}

export function renderBackendView({ report, short_functions }) {
  const functions = report.functions.map((row, index) => ({ ...row, shortName: short_functions[index] }));
  const renderLabel = (name, row) => (row.shortName ? renderName(name, row.shortName) : name);
  const columns = [
    createTextColumn("Function, and its slowest LLVM passes", (row) => row.name, renderLabel),
    createTextColumn("Arch", (row) => row.arch, String, "90px"),
    createTextColumn("Slowest in unit", (row) => row.unit, renderUnitLink, "20%"),
    { ...createNumberColumn("Units", (row) => (row.units > 1 ? row.units : null), formatCount), width: "70px" },
    createNumberColumn("Time", (row) => row.total_us ?? row.us, formatDuration, "backend"),
  ];
  const passesTitle = report.headers_estimated ? "Back-end passes" : "LLVM and ptxas passes";
  const options = { sortBy: "Time", getChildren: (row) => row.slowest_passes ?? [] };
  return [
    functions.length > 0 &&
      renderCard("Slowest functions in the back end", null, renderTable(functions, columns, options)),
    renderSums(
      "Slowest function sets",
      report.function_sets,
      [
        createTextColumn(
          "Family",
          (row) => row.family,
          (name) => renderName(name),
        ),
        createNumberColumn("Functions", "function_count", formatCount),
      ],
      "backend",
    ),
    createElement(
      "div.columns",
      {},
      renderSelfTimes(passesTitle, report.backend_passes, "backend"),
      renderSelfTimes("All compiler phases", report.phases, "parsing"),
    ),
  ];
}

function renderSelfTimes(title, rows, barKind) {
  const totalUs = sumBy(rows, (row) => row.self_us);
  const columns = [
    createTextColumn("Name", (row) => row.name),
    createNumberColumn("Self", "self_us", formatDuration, barKind),
    createNumberColumn("Share", "self_us", (us) => formatPercent(us, totalUs)),
  ];
  return rows.length > 0 && renderCard(title, null, renderTable(rows, columns, { sortBy: "Self", pageSize: 15 }));
}

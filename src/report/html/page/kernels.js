// The Kernels tab: the compile time and machine code of each GPU kernel instance.

import { maxBy } from "./arrays.js";
import { createElement, renderCard, renderMetrics, renderSelect, renderWarnings, setChildren } from "./dom.js";
import { formatCount, formatDuration, formatPercent, formatPlural } from "./format.js";
import { renderName, renderPath } from "./names.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

export function renderKernelsView({ kernel_costs: costs, short_kernels, short_groups }) {
  const kernels = costs.kernels.map((row, index) => ({ ...row, shortName: short_kernels[index] }));
  const describePart = (label, us) => [
    label,
    formatDuration(us),
    `${formatPercent(us, costs.compile_us)} of the units' time`,
  ];
  const { name: pattern, kernel_count, total_us } = costs.selection;
  const tables = [
    renderKernelTable(kernels),
    costs.groupings.length > 0 && renderGroupings(costs.groupings, short_groups),
  ];
  return [
    renderWarnings(costs.notes),
    renderMetrics([
      ["Units with kernels", formatDuration(costs.compile_us), costs.is_cpu_time ? "CPU time" : "traced time"],
      describePart("Single kernels", costs.kernel_us),
      costs.launcher_us > 0 && describePart("Shared in a launcher", costs.launcher_us),
      describePart(costs.launcher_us > 0 ? "Shared by launchers" : "Shared by kernels", costs.shared_us),
      describePart("Parsing and other code", costs.other_us),
      pattern && [`Matching “${pattern}”`, formatDuration(total_us), formatPlural(kernel_count, "kernel")],
    ]),
    // A launcher's row has the work that its kernels share, so it predicts what a deletion saves.
    costs.groupings[0]?.by === "launcher" ? tables.toReversed() : tables,
    renderRedundancies("Kernels that several units compile", costs.repeated, kernels),
    renderRedundancies("Kernels with identical machine code", costs.identical, kernels),
  ];
}

function renderShortName(name, row) {
  return renderName(name, row.shortName);
}

function createNarrowColumn(label, field) {
  return { ...createNumberColumn(label, field, formatCount), width: "92px" };
}

function createTimeColumns() {
  return [
    createNumberColumn("Total", "total_us", formatDuration, "parsing"),
    createNumberColumn("Front end", "frontend_us", formatDuration, "template"),
    createNumberColumn("Back end", "backend_us", formatDuration, "backend"),
    createNumberColumn("Code bytes", "code_bytes", formatCount, "memory"),
  ];
}

function renderKernelTable(kernels) {
  const createMaximumColumn = (label, field) =>
    createNarrowColumn(label, (row) => maxBy(row.architectures, (arch) => arch[field]) || null);
  const columns = [
    createTextColumn("Kernel", (row) => row.name, renderShortName),
    ...createTimeColumns(),
    createMaximumColumn("Registers", "register_count"),
    createMaximumColumn("Spills", "spill_count"),
    { ...createNarrowColumn("Units", "unit_count"), width: "70px" },
  ];
  const options = { sortBy: "Total", searchLabel: "Filter kernels", pageSize: 20, renderDetails: renderKernelDetails };
  const note =
    "Times and code bytes are sums over architectures; registers and spills are the maximum. No time is in two rows. Expand a row for each architecture.";
  return renderCard("Kernels", note, renderTable(kernels, columns, options));
}

function renderKernelDetails(kernel) {
  const createMetricColumn = (label, field) => ({
    ...createNumberColumn(label, field, formatCount),
    isAlwaysVisible: kernel.architectures.some((arch) => Number.isInteger(arch[field])),
  });
  const columns = [
    createTextColumn("Architecture", (arch) => arch.arch),
    createNumberColumn("Front end", "frontend_us", formatDuration),
    createNumberColumn("Back end", "backend_us", formatDuration),
    createMetricColumn("Code bytes", "code_bytes"),
    createMetricColumn("Registers", "register_count"),
    createMetricColumn("SGPRs", "scalar_register_count"),
    createMetricColumn("Spills", "spill_count"),
    createMetricColumn("Scratch", "scratch_bytes"),
    createMetricColumn("Shared bytes", "shared_memory_bytes"),
  ];
  const renderChips = (label, chips) => createElement("div.chips", {}, createElement("b", {}, label), chips);
  return createElement(
    "div.details",
    {},
    kernel.architectures.length > 0 && renderTable(kernel.architectures, columns),
    renderChips("Host passes", formatDuration(kernel.host_us)),
    renderChips("Compiled by", kernel.units.map(renderPath)),
    kernel.launcher && renderChips("Launched by", renderName(kernel.launcher)),
  );
}

function renderGroupings(groupings, shortNames) {
  const container = createElement("div");
  const showGrouping = (groupingIndex) => {
    const addShortName = (row, index) => ({ ...row, shortName: shortNames[groupingIndex][index] });
    const columns = [
      createTextColumn("Group", (row) => row.name, renderShortName),
      ...createTimeColumns(),
      { ...createNumberColumn("Shared", "launcher_us", formatDuration), width: "92px" },
      createNarrowColumn("Kernels", "kernel_count"),
    ];
    const rows = groupings[groupingIndex].groups.map(addShortName);
    setChildren(container, renderTable(rows, columns, { sortBy: "Total", pageSize: 15 }));
  };
  showGrouping(0);
  const labels = groupings.map(({ by }) => (/\d/.test(by) ? `By template argument ${by}` : `By ${by}`));
  const note =
    groupings.some(({ groups }) => groups.some((group) => group.launcher_us > 0)) &&
    "Shared is the estimated part of the total that the kernels of one launcher share. It is in no kernel's row.";
  const toolbar = createElement("div.toolbar", {}, renderSelect("Group by", labels, showGrouping));
  return renderCard("Kernel groups", note, toolbar, container);
}

/** A set of several kernels expands into those kernels, and a repeated kernel into its units. */
function renderRedundancies(title, redundancies, kernels) {
  const rows = redundancies.map((redundancy) => {
    const members = redundancy.kernel_indexes.map((index) => kernels[index]);
    const [{ name, shortName, units }] = members;
    const copies =
      members.length > 1
        ? members.map((member) => ({ name: member.name, shortName: member.shortName }))
        : units.map((unit) => ({ name: unit }));
    return { ...redundancy, name, shortName, copies };
  });
  const renderLabel = (name, row) => (row.shortName ? renderName(name, row.shortName) : renderPath(name));
  const columns = [
    createTextColumn("Kernel", (row) => row.name, renderLabel),
    createNarrowColumn("Copies", (row) => row.copies?.length),
    createNumberColumn("Extra time", "redundant_us", formatDuration, "backend"),
    createNumberColumn("Extra bytes", "redundant_bytes", formatCount, "memory"),
  ];
  const options = { sortBy: "Extra time", pageSize: 10, getChildren: (row) => row.copies ?? [] };
  return rows.length > 0 && renderCard(title, null, renderTable(rows, columns, options));
}

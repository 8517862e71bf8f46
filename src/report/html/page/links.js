// The Links tab: each link, and the phases, modules and functions in its linkers' traces.

import { createElement, renderCard } from "./dom.js";
import { formatBytes, formatDuration } from "./format.js";
import { renderName, renderPath } from "./names.js";
import { createNumberColumn, createTextColumn, renderTable } from "./table.js";

export function renderLinksView({ report }) {
  const columns = [
    createTextColumn("Link", (link) => link.name, renderPath),
    createNumberColumn("Peak memory", "peak_memory_bytes", formatBytes),
    createNumberColumn("CPU", "cpu_us", formatDuration),
    createNumberColumn("Back end", "backend_us", (us) => (us ? formatDuration(us) : ""), "backend"),
    createNumberColumn("Wall", "wall_us", formatDuration, "compile"),
  ];
  const note =
    "Wall and back-end times count parallel threads once. CPU, module and function times add up all threads.";
  const options = { sortBy: "Wall", searchLabel: "Filter links", pageSize: 15 };
  const listCards = [
    renderLinkItems(report.links, "phases", "Linker phases", "Phase", String),
    renderLinkItems(report.links, "modules", "Slowest ThinLTO modules", "Module", renderPath),
  ];
  return [
    renderCard("Links", note, renderTable(report.links, columns, options)),
    renderLinkItems(report.links, "functions", "Slowest link-time functions", "Function", (name) => renderName(name)),
    createElement("div.columns", {}, listCards),
  ];
}

/** Returns a card with the list `listName` of every job of `links`, or `false` if those lists are empty. */
function renderLinkItems(links, listName, title, label, renderLabel) {
  const listJobItems = (link, job) => job[listName].map((item) => ({ ...item, link: link.name, arch: job.arch }));
  const items = links.flatMap((link) => link.jobs.flatMap((job) => listJobItems(link, job)));
  const hasDeviceJob = items.some((item) => item.arch !== "host");
  const columns = [
    createTextColumn(label, (item) => item.name, renderLabel),
    createTextColumn("Link", (item) => item.link, renderPath, "25%"),
    createTextColumn("Arch", (item) => (hasDeviceJob ? item.arch : null), String, "90px"),
    createNumberColumn("Time", "us", formatDuration, listName === "phases" ? "compile" : "backend"),
  ];
  return items.length > 0 && renderCard(title, null, renderTable(items, columns, { sortBy: "Time", pageSize: 10 }));
}

// The entry point of a profile's page.

import { renderBackendView, renderFlameView, renderHeadersView, renderTemplatesView } from "./code.js";
import { formatPlural } from "./format.js";
import { renderKernelsView } from "./kernels.js";
import { renderLinksView } from "./links.js";
import { renderOverview } from "./overview.js";
import { renderRebuildView } from "./rebuild.js";
import { loadData, showPage } from "./shell.js";
import { renderTimelineView } from "./timeline.js";
import { renderUnitsView } from "./units.js";

const data = await loadData();
const { provenance, units, passes, build, families, headers, partial } = data.report;
const gpus = data.report.architectures.map((row) => row.arch).filter((arch) => arch !== "host");
const defineView = (id, label, render, hasData) => hasData && [id, label, () => render(data)];

showPage(
  provenance.target + (partial ? " (partial)" : ""),
  [
    formatPlural(units.length, "translation unit"),
    provenance.compilers.join(", "),
    gpus.join(", "),
    provenance.granularity_us !== null && `trace granularity ${provenance.granularity_us} µs`,
    provenance.commit && provenance.commit.slice(0, 12) + (provenance.dirty ? " with uncommitted changes" : ""),
    `${provenance.created.slice(0, 16).replace("T", " ")} UTC`,
  ],
  [
    defineView("overview", "Overview", renderOverview, true),
    defineView("flame", "Flame graph", renderFlameView, passes.length > 0),
    defineView("timeline", "Timeline", renderTimelineView, build),
    defineView("units", "Units", renderUnitsView, true),
    defineView("kernels", "Kernels", ({ kernels }) => renderKernelsView(kernels), data.kernels),
    defineView("templates", "Templates", renderTemplatesView, families.length > 0),
    defineView("headers", "Headers", renderHeadersView, headers.length > 0),
    defineView("rebuild", "Rebuild cost", ({ rebuild }) => renderRebuildView(rebuild), data.rebuild?.headers.length),
    defineView("backend", "Back end", renderBackendView, passes.length > 0),
    defineView("links", "Links", renderLinksView, data.report.links.length > 0),
  ],
);

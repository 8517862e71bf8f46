// The entry point of the page that `rebuild-cost` writes.

import { renderWarnings } from "./dom.js";
import { formatPlural } from "./format.js";
import { renderRebuildView } from "./rebuild.js";
import { loadData, showPage } from "./shell.js";

const { rebuild, target, warnings } = await loadData();
showPage(
  `${target}: rebuild cost`,
  [formatPlural(rebuild.total_unit_count, "translation unit")],
  [["rebuild", "Rebuild cost", () => [renderWarnings(warnings), renderRebuildView(rebuild)]]],
);

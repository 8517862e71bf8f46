// The entry point of the page that `kernel-cost` writes.

import { renderKernelsView } from "./kernels.js";
import { loadData, showPage } from "./shell.js";

const data = await loadData();
showPage(`${data.target}: kernel cost`, [data.compilers], [["kernels", "Kernels", () => renderKernelsView(data)]]);

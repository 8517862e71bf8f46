// The entry point of a page that shows a text document, such as the output of `why`. Each heading starts a card.

import { createElement, renderRichText, renderWarnings } from "./dom.js";
import { renderName, renderPath } from "./names.js";
import { loadData, showPage } from "./shell.js";

const CELL_RENDERERS = {
  symbol: (text, shortText) => renderName(text, shortText),
  path: (text) => renderPath(text),
  code: (text) => createElement("code.clipped", { title: text }, text),
};

function renderDocumentTable({ columns, short_rows }) {
  const getTag = (name, { kind }) => (kind === "number" ? `${name}.number` : name);
  const renderRow = (shortCells, rowIndex) =>
    columns.map((column, index) => {
      const [text, render] = [column.cells[rowIndex], CELL_RENDERERS[column.kind] ?? String];
      return createElement(getTag("td", column), {}, text && render(text, shortCells[index]));
    });
  const headings = columns.map((column) => createElement(getTag("th", column), {}, column.label));
  const rows = short_rows.map((cells, index) => createElement("tr", {}, renderRow(cells, index)));
  const head = createElement("thead", {}, createElement("tr", {}, headings));
  return createElement("table", {}, head, createElement("tbody", {}, rows));
}

function renderListItem([depth, text]) {
  return createElement("li", { style: `margin-left:${depth * 18}px` }, renderRichText(text));
}

const BLOCK_RENDERERS = {
  heading: ({ text }) => createElement("h2", {}, renderRichText(text)),
  paragraph: ({ text }) => createElement("p", {}, renderRichText(text)),
  code: ({ snippet }) => createElement("pre", {}, snippet.code),
  list: ({ items }) => createElement("ul.bullets", {}, items.map(renderListItem)),
  table: renderDocumentTable,
};

function renderDocumentView(blocks) {
  const cards = [];
  for (const block of blocks.filter(({ kind }) => kind !== "warning")) {
    if (block.kind === "heading" || cards.length === 0) cards.push(createElement("section.card"));
    cards.at(-1).append(BLOCK_RENDERERS[block.kind](block));
  }
  return [renderWarnings(blocks.filter(({ kind }) => kind === "warning").map(({ text }) => text)), cards];
}

const data = await loadData();
showPage(data.title, [], [["document", data.title, () => renderDocumentView(data.blocks)]]);

// A table with sorting, filtering, paging, and rows that expand into child rows or details.

import { maxBy } from "./arrays.js";
import { createElement, renderSearchBox, setChildren } from "./dom.js";
import { formatCount } from "./format.js";

/** A filter expands at most this many ancestors of its matches. */
const MAX_AUTO_EXPANDED_ROWS = 60;

/**
 * A column has a `label`, a sort key `getValue(row)`, and optionally `format(value, row)` and `width`.
 * `isText` aligns it left. `barKind` is the CSS class of a bar behind the value, or a function of the value.
 * A column without values is hidden unless it has `isAlwaysVisible`. The first column holds the row's name.
 *
 * `options` may hold `sortBy` (a column's label), `searchLabel`, `getChildren(row)`, `renderDetails(row)` and
 * `pageSize`. The filter keeps each matching row and its ancestors.
 */
export function renderTable(rows, columns, options = {}) {
  const { getChildren = () => [], renderDetails, pageSize = 50 } = options;
  const getName = columns[0].getValue;
  const visibleColumns = columns.filter((column) => column.isAlwaysVisible || rows.some((row) => column.getValue(row)));
  const barMaximums = visibleColumns.map(
    (column) => column.barKind && maxBy(rows, (row) => Math.abs(column.getValue(row) ?? 0)),
  );
  const state = { sortColumn: visibleColumns.find(({ label }) => label === options.sortBy), direction: -1, query: "" };
  const [expandedRows, limitByParent] = [new Set(), new Map()];
  const [headerRow, body] = [createElement("tr"), createElement("tbody")];
  const isMatch = (row) =>
    state.exactName ? getName(row) === state.exactName : getName(row).toLowerCase().includes(state.query);
  const containsMatch = (row) => isMatch(row) || getChildren(row).some(containsMatch);
  const filterChildren = (row) =>
    state.exactName || isMatch(row) ? getChildren(row) : getChildren(row).filter(containsMatch);

  function sortRows(siblings) {
    if (!state.sortColumn) return siblings;
    const { getValue, isText } = state.sortColumn;
    const compareRows = isText
      ? (a, b) => (getValue(a) ?? "").localeCompare(getValue(b) ?? "")
      : (a, b) => (getValue(a) ?? 0) - (getValue(b) ?? 0);
    return siblings.toSorted((a, b) => state.direction * compareRows(a, b));
  }

  function renderCell(row, column, columnIndex) {
    const value = column.getValue(row);
    const content = value === undefined || value === null ? "" : (column.format ?? String)(value, row);
    if (!column.barKind || !value) return createElement(column.isText ? "td" : "td.number", {}, content);
    const style = `--bar-width:${Math.min(100, (100 * Math.abs(value)) / barMaximums[columnIndex])}%`;
    const kind = typeof column.barKind === "function" ? column.barKind(value) : column.barKind;
    return createElement(`td.number.bar.${kind}`, { style }, content);
  }

  /** Returns the `tr` element of `row`, followed by those of its expanded content. */
  function renderRow(row, depth) {
    const cells = visibleColumns.map((column, index) => renderCell(row, column, index));
    const rowElement = createElement("tr", { "data-depth": depth }, cells);
    const renderContent = () => {
      const content = renderDetails
        ? [renderFullWidthRow(renderDetails(row))]
        : renderSiblings(filterChildren(row), depth + 1, row);
      for (const element of content) element.dataset.depth ??= depth + 1;
      return content;
    };
    const onclick = () => {
      while (rowElement.nextSibling?.dataset.depth > depth) rowElement.nextSibling.remove();
      if (!expandedRows.delete(row)) {
        expandedRows.add(row);
        rowElement.after(...renderContent());
      }
      toggle.setAttribute("aria-expanded", expandedRows.has(row));
    };
    const toggle = createElement("button.row-toggle", {
      "aria-expanded": expandedRows.has(row),
      "aria-label": "Expand",
      onclick,
    });
    const isExpandable = renderDetails || getChildren(row).length > 0;
    const prefix = isExpandable ? toggle : options.getChildren && createElement("span.row-toggle");
    const style = `padding-left:${depth * 18}px`;
    setChildren(cells[0], createElement("div.row-name", { style }, prefix, [...cells[0].childNodes]));
    return expandedRows.has(row) ? [rowElement, ...renderContent()] : [rowElement];
  }

  function renderSiblings(siblings, depth, parent) {
    const limit = limitByParent.get(parent) ?? pageSize;
    const visibleRows = sortRows(siblings).slice(0, limit);
    const elements = visibleRows.flatMap((row) => renderRow(row, depth));
    if (siblings.length <= limit) return elements;
    const onclick = () => {
      limitByParent.set(parent, limit + Math.max(limit, 200));
      redrawTable();
    };
    return [
      ...elements,
      renderFullWidthRow(createElement("button", { onclick }, `Show more of ${formatCount(siblings.length)} rows`)),
    ];
  }

  function renderFullWidthRow(content) {
    return createElement("tr.full-width", {}, createElement("td", { colspan: visibleColumns.length }, content));
  }

  function redrawTable() {
    const order = state.direction < 0 ? "descending" : "ascending";
    visibleColumns.forEach((column, index) => {
      headerRow.children[index].setAttribute("aria-sort", column === state.sortColumn ? order : "none");
    });
    const matches = state.query ? rows.filter(containsMatch) : rows;
    setChildren(
      body,
      matches.length
        ? renderSiblings(matches, 0, null)
        : renderFullWidthRow(createElement("span.note", {}, "No rows match.")),
    );
  }

  function renderHeaderCell(column) {
    const onclick = () => {
      const initialDirection = column.isText ? 1 : -1;
      state.direction = column === state.sortColumn ? -state.direction : initialDirection;
      state.sortColumn = column;
      redrawTable();
    };
    const style = column.width && `width:${column.width}`;
    return createElement(
      column.isText ? "th" : "th.number",
      { style },
      createElement("button", { onclick }, column.label),
    );
  }

  /** Expands the ancestors of the first matches of `query`. If a top-level row is named `name`, shows only that row. */
  function applyFilter(query, name) {
    const namedRow = rows.find((row) => getName(row) === name);
    state.query = query;
    state.exactName = namedRow && name;
    expandedRows.clear();
    const expandAncestors = (row) => {
      if (expandedRows.size >= MAX_AUTO_EXPANDED_ROWS || isMatch(row) || !containsMatch(row)) return;
      expandedRows.add(row);
      sortRows(getChildren(row)).forEach(expandAncestors);
    };
    sortRows(rows).forEach(expandAncestors);
    expandedRows.add(namedRow);
    redrawTable();
  }

  setChildren(headerRow, visibleColumns.map(renderHeaderCell));
  redrawTable();
  const searchBox = options.searchLabel && renderSearchBox(options.searchLabel, applyFilter);
  const table = createElement("table", {}, createElement("thead", {}, headerRow), body);
  const element = createElement("div", {}, searchBox && createElement("div.toolbar", {}, searchBox), table);
  element.revealName = (name) => {
    searchBox.value = name;
    applyFilter(name.toLowerCase(), name);
  };
  return element;
}

export function createTextColumn(label, getValue, format, width) {
  return { label, getValue, format, width, isText: true };
}

/** `field` is the name of a row's field, or a function of the row. */
export function createNumberColumn(label, field, format, barKind) {
  return { label, getValue: typeof field === "function" ? field : (row) => row[field], format, barKind };
}

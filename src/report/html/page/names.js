// Renders C++ names and paths. A long name starts collapsed, and expands one argument list at a time.

import { createElement, setChildren } from "./dom.js";

/** Names and argument lists up to this length are never collapsed. */
const MAX_INLINE_LENGTH = 70;
/** A scope up to this length is never truncated, because the ellipsis would be as wide. */
const MAX_FIXED_SCOPE_LENGTH = 5;
const MAX_TOOLTIP_LENGTH = 1000;

export const nameOptions = { hiddenPrefix: "", sourceRoot: null };

export function stripHiddenPrefix(name) {
  return name.startsWith(nameOptions.hiddenPrefix) ? name.slice(nameOptions.hiddenPrefix.length) : name;
}

export function stripSourceRoot(path) {
  const root = `${nameOptions.sourceRoot}/`;
  return nameOptions.sourceRoot && path.startsWith(root) ? path.slice(root.length) : path;
}

/** The directory of `path` is dimmed, and is truncated before the file name is. */
export function renderPath(path) {
  return renderScopedText(stripSourceRoot(path), "/", path);
}

/** Shows `shortName`, with a button that expands it to `name` if `name` is long. */
export function renderName(name, shortName = stripHiddenPrefix(name), isExpandable = true) {
  // The suffix that distinguishes equal short names is never truncated.
  const suffixStart = name.endsWith("]") ? shortName.length : shortName.search(/( \[[^[]*\])?( #\d+)?$/);
  const collapsed = renderScopedText(
    shortName.slice(0, suffixStart),
    "::",
    name.length < MAX_TOOLTIP_LENGTH ? name : null,
  );
  if (suffixStart < shortName.length) collapsed.append(createElement("span.suffix", {}, shortName.slice(suffixStart)));
  if (name.length <= MAX_INLINE_LENGTH || !isExpandable) return collapsed;
  const container = createElement("div.name");
  const setExpanded = (isExpanded) => {
    const onclick = () => setExpanded(!isExpanded).focus();
    const toggle = createElement(
      "button.name-toggle",
      { "aria-expanded": isExpanded, onclick },
      isExpanded ? "collapse" : "expand",
    );
    setChildren(
      container,
      isExpanded ? createElement("code.expanded", {}, renderFullName(name, true)) : collapsed,
      toggle,
    );
    return toggle;
  };
  setExpanded(false);
  return container;
}

/** Returns the index in `text` after the last `separator` that precedes any template argument list. */
export function findLastComponent(text, separator) {
  const listStart = separator === "::" ? text.indexOf("<") : -1;
  const index = text.lastIndexOf(separator, listStart < 0 ? text.length : listStart);
  return index < 0 ? 0 : index + separator.length;
}

function renderScopedText(text, separator, title) {
  const scopeLength = findLastComponent(text, separator);
  const scopeTag = scopeLength > MAX_FIXED_SCOPE_LENGTH ? "span.scope" : "span.scope.fixed";
  const scope = scopeLength > 0 && createElement(scopeTag, {}, text.slice(0, scopeLength));
  return createElement("code.scoped", { title }, scope, createElement("span", {}, text.slice(scopeLength)));
}

/** Each long argument list of `name` gets a toggle button, whose initial state is `isExpanded`. */
function renderFullName(name, isExpanded) {
  return splitArgumentLists(name).map((part) => {
    if (typeof part === "string") return part;
    return part.join(", ").length <= MAX_INLINE_LENGTH ? part.join(", ") : renderArgumentList(part, isExpanded);
  });
}

function renderArgumentList(list, isInitiallyExpanded) {
  const container = createElement("span");
  const renderArgument = (argument, index) =>
    createElement("span.argument", {}, renderFullName(argument, false), index + 1 < list.length && ",");
  const setExpanded = (isExpanded) => {
    const onclick = () => setExpanded(!isExpanded).focus();
    const properties = { "aria-expanded": isExpanded, "aria-label": "Arguments", onclick };
    const toggle = createElement("button.name-toggle", properties, isExpanded ? "−" : "…");
    setChildren(container, toggle, isExpanded && list.map(renderArgument));
    return toggle;
  };
  setExpanded(isInitiallyExpanded);
  return container;
}

/**
 * Splits `name` into strings and, for each outermost argument list, an array of its arguments.
 * Returns `[name]` if a bracket is not closed.
 */
function splitArgumentLists(name) {
  const parts = [];
  let [depth, start, list] = [0, 0, []];
  for (const { 0: token, index } of name.matchAll(/operator(?:<<?|>>?|\(\))|->| [<>] |[<>(),]/g)) {
    if (token === "<" || token === "(") {
      if (depth++ > 0) continue;
      parts.push(name.slice(start, index + 1));
      [start, list] = [index + 1, []];
    } else if (depth === 1 && token === ",") {
      list.push(name.slice(start, index).trim());
      start = index + 1;
    } else if (depth > 0 && (token === ">" || token === ")") && --depth === 0) {
      parts.push([...list, name.slice(start, index).trim()]);
      start = index;
    }
  }
  return depth === 0 ? [...parts, name.slice(start)] : [name];
}

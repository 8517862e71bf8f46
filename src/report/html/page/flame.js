// A flame graph with its root at the top. Only frames that are wide enough to see become elements.

import { sumBy } from "./arrays.js";
import { createElement, renderSearchBox, setChildren } from "./dom.js";
import { formatCount, formatDuration, formatPercent } from "./format.js";
import { findLastComponent, stripHiddenPrefix, stripSourceRoot } from "./names.js";

export const FRAME_HEIGHT_PX = 20;
const MIN_FRAME_WIDTH_PX = 1.5;
const CHARACTER_WIDTH_PX = 7;

/**
 * Returns the root of the tree whose `frames` are `[depth, name, totalUs, selfUs, count, kind]` in depth-first order.
 * A frame without a `kind` has its parent's, and the root has `rootKind`.
 */
export function buildTree(frames, rootKind = "other") {
  const ancestors = [];
  for (const [depth, name, totalUs, selfUs, count, kind] of frames) {
    const parent = ancestors[depth - 1];
    ancestors[depth] = { name, totalUs, selfUs, count, parent, kind: kind ?? parent?.kind ?? rootKind, children: [] };
    parent?.children.push(ancestors[depth]);
  }
  return ancestors[0];
}

/**
 * `controls` are added to the toolbar. `getStyle(node)` returns a frame's CSS class and inline style.
 * `getNote(node)` returns further text for the status line.
 */
export function renderFlameGraph(controls, { getStyle = getDefaultFrameStyle, getNote = () => null } = {}) {
  const state = { root: null, zoomedNode: null, query: "" };
  const graph = createElement("div.flame", { role: "group", "aria-label": "Flame graph", onkeydown: handleKey });
  const [status, matchSummary] = [
    createElement("div.status", { "aria-live": "polite" }),
    createElement("span.match-summary.note"),
  ];
  const elementByNode = new Map();
  const searchBox = renderSearchBox("Search frames", (query) => highlightMatches(query));

  function isMatch(node) {
    if (state.exactName) return node.name === state.exactName;
    return state.query !== "" && node.name.toLowerCase().includes(state.query);
  }

  /** Sums the outermost matches below `root`, so that a match nested in another is not counted twice. */
  function computeMatchedUs(root) {
    const queue = [root];
    for (const node of queue) if (!isMatch(node)) queue.push(...node.children);
    return sumBy(queue.filter(isMatch), (node) => node.totalUs);
  }

  function showStatus(node) {
    const details = [
      `${formatDuration(node.totalUs)} (${formatPercent(node.totalUs, state.root.totalUs)})`,
      node.selfUs && `self ${formatDuration(node.selfUs)}`,
      node.count && `${formatCount(node.count)}×`,
      getNote(node),
    ];
    setChildren(
      status,
      createElement("code", {}, node.name),
      createElement("span", {}, details.filter(Boolean).join(" · ")),
    );
  }

  /** `left` and `width` are percentages of the graph's width. */
  function addFrame(node, depth, left, width, widthPx) {
    const [kind, style] = getStyle(node);
    const element = createElement(`button.frame.${kind}`, {
      style: `top:${depth * FRAME_HEIGHT_PX}px;left:${left}%;width:${width}%;${style}`,
      tabindex: node === state.zoomedNode ? 0 : -1,
      "aria-label": `${node.name}, ${formatDuration(node.totalUs)}`,
      onclick: () => zoomToNode(node),
      onmouseenter: () => showStatus(node),
      onfocus: () => showStatus(node),
    });
    if (state.query) element.classList.add(isMatch(node) ? "match" : "faded");
    if (widthPx > 3 * CHARACTER_WIDTH_PX) element.append(formatFrameLabel(node, widthPx / CHARACTER_WIDTH_PX));
    elementByNode.set(node, element);
    element.node = node;
  }

  function redrawGraph() {
    const pixelsPerPercent = (graph.clientWidth || 1200) / 100;
    const ancestors = [];
    for (let node = state.zoomedNode.parent; node; node = node.parent) ancestors.unshift(node);
    elementByNode.clear();
    ancestors.forEach((node, depth) => {
      addFrame(node, depth, 0, 100, 100 * pixelsPerPercent);
      elementByNode.get(node).classList.add("ancestor");
    });
    let rowCount = 0;
    const queue = [[state.zoomedNode, ancestors.length, 0, 100]];
    for (const [node, depth, left, width] of queue) {
      addFrame(node, depth, left, width, width * pixelsPerPercent);
      rowCount = depth + 1;
      const childrenUs = sumBy(node.children, (child) => child.totalUs);
      let childLeft = left;
      for (const child of node.children) {
        const childWidth = (width * child.totalUs) / Math.max(node.totalUs, childrenUs);
        if (childWidth * pixelsPerPercent >= MIN_FRAME_WIDTH_PX) queue.push([child, depth + 1, childLeft, childWidth]);
        childLeft += childWidth;
      }
    }
    graph.style.height = `${rowCount * FRAME_HEIGHT_PX}px`;
    setChildren(graph, [...elementByNode.values()]);
    const matchedUs = computeMatchedUs(state.zoomedNode);
    const percent = formatPercent(matchedUs, state.zoomedNode.totalUs);
    setChildren(matchSummary, state.query && `Matches: at least ${formatDuration(matchedUs)}, ${percent} of this view`);
    showStatus(state.zoomedNode);
  }

  function zoomToNode(node) {
    state.zoomedNode = node;
    redrawGraph();
    elementByNode.get(node).focus();
  }

  function highlightMatches(query, exactName) {
    state.query = query;
    state.exactName = exactName;
    redrawGraph();
  }

  function handleKey(event) {
    const node = event.target.node;
    const siblings = node.parent?.children ?? [];
    const neighborByKey = {
      ArrowUp: node.parent,
      ArrowDown: node.children.find((child) => elementByNode.has(child)),
      ArrowLeft: siblings[siblings.indexOf(node) - 1],
      ArrowRight: siblings[siblings.indexOf(node) + 1],
    };
    if (event.key === "Escape") zoomToNode(state.root);
    else if (event.key in neighborByKey) elementByNode.get(neighborByKey[event.key])?.focus();
    else return;
    event.preventDefault();
  }

  const resetButton = createElement("button.reset", { onclick: () => zoomToNode(state.root) }, "Reset zoom");
  const element = createElement(
    "div",
    {},
    createElement("div.toolbar", {}, controls, searchBox, resetButton, matchSummary),
    status,
    graph,
  );
  element.showTree = (root) => {
    state.root = state.zoomedNode = root;
    redrawGraph();
  };
  element.revealName = (name) => {
    searchBox.value = name;
    state.zoomedNode = state.root;
    highlightMatches(name.toLowerCase(), name);
  };
  return element;
}

/** The shade is a hash of the node's name, so adjacent frames differ and equal names match. */
export function getDefaultFrameStyle(node) {
  let hash = 0;
  for (let index = 0; index < node.name.length; index++) hash = (hash * 31 + node.name.charCodeAt(index)) % 9973;
  return [node.kind, `--intensity:${30 + (hash % 7) * 5}%`];
}

/** Drops the scope or directory of `name` if the label would be longer than `maxLength` characters. */
export function formatFrameLabel({ name, kind }, maxLength) {
  const isPath = kind === "header";
  const text = isPath ? stripSourceRoot(name) : stripHiddenPrefix(name);
  return text.length <= maxLength ? text : text.slice(findLastComponent(text, isPath ? "/" : "::"));
}

// Creates DOM elements. Strings always become text nodes, so no value in the data can act as markup.

const SVG_TAGS = ["svg", "path", "line", "circle", "text"];

/** `tag` may include classes, as in `div.card.wide`. A property whose name starts with `on` is an event listener. */
export function createElement(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SVG_TAGS.includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== undefined && value !== null) element.setAttribute(key, value);
  }
  return setChildren(element, ...children);
}

/** Replaces the children of `element`. Flattens nested arrays, and skips `null`, `false` and `undefined`. */
export function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

/** Turns each part of `text` that is enclosed in backticks into a `code` element. */
export function renderRichText(text) {
  return text.split("`").map((part, index) => (index % 2 ? createElement("code", {}, part) : part));
}

export function renderCard(title, note, ...content) {
  return createElement(
    "section.card",
    {},
    createElement("h2", {}, title),
    note ? createElement("p.note", {}, renderRichText(note)) : null,
    content,
  );
}

export function renderBullets(sentences) {
  const items = sentences.map((sentence) => createElement("li", {}, renderRichText(sentence)));
  return createElement("ul.bullets", {}, items);
}

export function renderWarnings(messages) {
  return messages.map((message) =>
    createElement("p.warning", { role: "note" }, createElement("b", {}, "Warning: "), renderRichText(message)),
  );
}

/** Each element of `metrics` is `[label, value, note]`. Falsy elements are skipped. */
export function renderMetrics(metrics) {
  const renderMetric = ([label, value, note]) =>
    createElement(
      "div.metric",
      {},
      createElement("span.label", {}, label),
      createElement("strong", {}, value),
      createElement("span.note", {}, note),
    );
  return createElement("div.metrics", {}, metrics.filter(Boolean).map(renderMetric));
}

/** Each element of `entries` is `[kind, label]`, where `kind` is a CSS class that sets `--kind-color`. */
export function renderLegend(entries) {
  const items = entries.map(([kind, label]) => createElement("span", {}, createElement(`i.swatch.${kind}`), label));
  return createElement("div.legend", {}, items);
}

/** Each element of `segments` is `[kind, value, title]`. Values that add up to `maxValue` fill the bar. */
export function renderStackedBar(segments, maxValue) {
  const renderSegment = ([kind, value, title]) =>
    createElement(`i.${kind}`, { style: `width:${(100 * value) / maxValue}%`, title });
  return createElement("div.stacked-bar", {}, segments.filter(([, value]) => value > 0).map(renderSegment));
}

/** `onChange` receives the query, trimmed and in lower case. */
export function renderSearchBox(label, onChange) {
  const oninput = (event) => onChange(event.target.value.trim().toLowerCase());
  return createElement("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

/** `onChange` receives the index of the selected element of `names`. */
export function renderSelect(label, names, onChange) {
  const options = names.map((name) => createElement("option", {}, name));
  return createElement(
    "select",
    { "aria-label": label, onchange: (event) => onChange(event.target.selectedIndex) },
    options,
  );
}

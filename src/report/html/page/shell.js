// The parts that all pages share: data loading, the title, tab routing and the theme.

import { createElement, setChildren } from "./dom.js";
import { nameOptions } from "./names.js";

export async function loadData() {
  const binaryString = atob(document.getElementById("data").textContent);
  const compressed = new Uint8Array(binaryString.length);
  for (let index = 0; index < binaryString.length; index++) compressed[index] = binaryString.charCodeAt(index);
  const jsonStream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(jsonStream).json();
  Object.assign(nameOptions, { hiddenPrefix: data.hidden_prefix ?? "", sourceRoot: data.source_root });
  return data;
}

/** Returns a link that opens the view `viewId` at the row or frame named `name`. */
export function renderLink(viewId, name, ...content) {
  return createElement("a", { href: `#${viewId}/${encodeURIComponent(name)}` }, content);
}

/**
 * Each element of `optionalViews` is `[id, label, render]`; falsy elements are skipped. `render` is called when
 * the view is first shown. For the URL fragment `#id/name`, the view's first element that has a `revealName`
 * method receives `name`. The truthy elements of `details` form the subtitle.
 */
export function showPage(title, details, optionalViews) {
  const views = optionalViews.filter(Boolean);
  const links = views.map(([id, label]) => createElement("a", { href: `#${id}` }, label));
  const [main, elementByView] = [createElement("main"), new Map()];

  function showRequestedView() {
    const [requestedId, name] = location.hash.slice(1).split("/");
    if (views.length === 0) return setChildren(main, createElement("p.view", {}, "There is no data to show."));
    const view = views.find(([id]) => id === requestedId) ?? views[0];
    const [id, , render] = view;
    if (!elementByView.has(view)) elementByView.set(view, createElement("div.view", { "data-view": id }, render()));
    setChildren(main, elementByView.get(view));
    links.forEach((link, index) => {
      link.ariaCurrent = views[index] === view ? "page" : null;
    });
    if (name) {
      const searchable = [...main.querySelectorAll("div")].find((element) => element.revealName);
      searchable?.revealName(decodeURIComponent(name));
    }
    scrollTo(0, 0);
  }

  document.title = `${title}: build time`;
  const heading = createElement(
    "div.title",
    {},
    createElement("h1", {}, title),
    createElement("p.note", {}, details.filter(Boolean).join(" · ")),
  );
  const themeButton = createElement("button.theme", { onclick: toggleTheme }, "Light / dark");
  setChildren(
    document.body,
    createElement("header", {}, heading, themeButton, views.length > 1 && createElement("nav", {}, links)),
    main,
  );
  addEventListener("hashchange", showRequestedView);
  addEventListener("keydown", focusSearchBox);
  showRequestedView();
}

function toggleTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function focusSearchBox(event) {
  const searchBox = document.querySelector("input[type=search]");
  if (event.key === "/" && searchBox && event.target.tagName !== "INPUT") {
    event.preventDefault();
    searchBox.focus();
  }
}

// The frame of the page: toolbar, function list, tabs and keyboard.

import { html, Region } from "../core/dom.js";
import { counted } from "../core/format.js";
import { adjust, go, link, setting, settingsKey, watch } from "../core/state.js";
import { chosenMetric, metricLabel } from "../model/costs.js";
import { describe, functionLabel } from "./columns.js";
import { menu, warning } from "./controls.js";
import { keyboardHelp, listenToKeys, switchList, switchTheme } from "./keyboard.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {{ width: number, height: number }} Size */

/**
 * @template Selection
 * @typedef {object} View
 * @property {string} key
 * @property {string} title
 * @property {boolean} [global] Whether it is about the whole profile rather than the chosen function.
 * @property {boolean} [searches] Whether the search text changes it.
 * @property {(selection: Selection, size: Size) => Child[] | Promise<Child[]>} draw
 */

/**
 * @template Selection
 * @typedef {object} Application
 * @property {import("../data.js").ProfileData | import("../data.js").ComparisonData} data
 * @property {() => Selection} select
 * @property {View<Selection>[]} views
 * @property {string[]} [notices] What stands above every view.
 * @property {() => Child[]} controls
 * @property {(selection: Selection) => Child[]} list
 * @property {(selection: Selection) => Child[]} figures The chosen function's.
 * @property {(selection: Selection) => Child[]} status
 * @property {(selection: Selection) => { id: number } | undefined} [up]
 */

/** How much wider the text of the heading is than that of a table. */
const HEADING_SCALE = 1.4;

/** Settings that only the function list depends on. */
const LIST_SETTINGS = ["search", "in", "sort-flat", "sort-groups"];

/** @param {string} key */
function affectsList(key) {
  return LIST_SETTINGS.includes(key) || !/^(view|at|zoom|up|down|least|fit|sort-.*)$/.test(key);
}

/**
 * @template {{ fn: import("./columns.js").Named }} Selection
 * @param {Application<Selection>} app
 */
export function start(app) {
  const area = (/** @type {string} */ id) => new Region(html("div", { id, tabindex: -1 }));
  const [tools, grouper, list, nav, view, status] = ["tools", "grouper", "list", "nav", "view", "status"].map(area);
  const search = searchBox();
  const side = html("aside", {}, html("div", { class: "finder" }, search, grouper.element), list.element);
  const main = html("main", {}, ...(app.notices ?? []).map((text) => warning(text)), nav.element, view.element);
  document.body.append(header(app.data.title, tools.element), side, main, status.element, keyboardHelp());
  const shown = () => app.views.find(({ key }) => key === setting("view")) ?? app.views[0];
  listenToKeys(app, shown);
  watch(() => {
    const selection = app.select();

    const beyondList = settingsKey((key) => !LIST_SETTINGS.includes(key) || !!(shown().searches && key === "search"));
    side.hidden = !!setting("wide");
    if (search.value !== setting("search")) search.value = setting("search");
    tools.update(beyondList, () => [eventMenu(app.data), ...app.controls()]);
    grouper.update(setting("group"), () => [groupMenu()]);
    status.update(beyondList, () => [...app.status(selection), ...notices(app.data)]);
    nav.update(settingsKey(() => true) + main.clientWidth, () =>
      navigation(app, selection, shown(), main.clientWidth - 32),
    );
    list.update(`${settingsKey(affectsList)} ${innerHeight} ${side.offsetWidth}`, () => app.list(selection));
    const size = { width: view.element.offsetWidth, height: view.element.offsetHeight };
    view.update(beyondList + JSON.stringify(size), () => shown().draw(selection, size));
  });
}

/** @param {string} title @param {HTMLElement} tools */
function header(title, tools) {
  /** @param {string} id @param {string} label @param {string} text @param {import("../core/dom.js").Attributes} more */
  const button = (id, label, text, more) => html("button", { id, title: label, "aria-label": label, ...more }, text);
  return html(
    "header",
    {},
    html("strong", {}, "rgrind"),
    button("back", "Back", "←", { click: () => history.back() }),
    button("forward", "Forward", "→", { click: () => history.forward() }),
    html("h1", { title }, title),
    tools,
    button("hide-list", "Hide or show the function list", "◧", { click: switchList }),
    button("theme", "Light or dark", "◐", { click: switchTheme }),
    button("show-keys", "Keyboard shortcuts", "?", { popovertarget: "keys" }),
  );
}

function searchBox() {
  const box = html("input", {
    ...{ id: "search", type: "search", placeholder: "Search functions ( / )", "aria-label": "Search functions" },
    ...{ autocomplete: "off", spellcheck: "false" },
    input: () => adjust({ search: box.value }),
    keydown: (/** @type {KeyboardEvent} */ event) => {
      if (!["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
      event.preventDefault();
      const list = document.getElementById("flat");
      box.blur();
      list?.focus();
      if (event.key === "Enter") list?.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    },
  });
  return box;
}

/** @param {Application<unknown>["data"]} data */
function eventMenu(data) {
  /** @type {[string, string][]} */
  const options = data.metrics.map((metric) => [metric.name, metricLabel(metric)]);
  return menu("event", "Event", options, { value: chosenMetric(data).name });
}

function groupMenu() {
  /** @type {[string, string][]} */
  const options = ["", "object", "file", "class"].map((kind) => [kind, kind || "nothing"]);
  return menu("group", "Group by", options, { also: { in: null } });
}

/** @param {Application<unknown>["data"]} data */
function notices({ embedded, warnings }) {
  const text = embedded.length > 0 ? `text from ${counted(embedded.length, "source file")}` : "no source text";
  return [
    warnings.length > 0 && link({ view: "about" }, { class: "pill estimate" }, counted(warnings.length, "warning")),
    link({ view: "about" }, { id: "source-notice" }, `This page contains ${text}`),
  ];
}

/**
 * @template {{ fn: import("./columns.js").Named }} Selection
 * @param {Application<Selection>} app
 * @param {Selection} selection
 * @param {View<Selection>} shown
 * @param {number} room In pixels.
 */
function navigation(app, selection, shown, room) {
  /** @param {string} id @param {string} key @param {string} title @param {boolean} current */
  const tab = (id, key, title, current) =>
    link({ view: key, at: null }, { id, "aria-current": current && "page" }, title);
  /** @param {View<Selection>} view */
  const viewTab = (view) => tab(`tab-${view.key}`, view.key, view.title, view === shown);
  const functionTab = tab("tab-function", shown.global ? "" : shown.key, "Function", !shown.global);
  const sections = html("nav", { class: "sections" }, functionTab, ...app.views.filter((v) => v.global).map(viewTab));
  if (shown.global) return [sections];
  const { fn } = selection;
  const where = [fn.file, fn.object].filter((path) => path !== "???").join(" · ");
  return [
    sections,
    html("h2", { id: "chosen" }, functionLabel(fn, room / HEADING_SCALE)),
    html("div", { class: "figures" }, ...app.figures(selection), html("span", { title: describe(fn) }, where)),
    html("nav", { class: "tabs" }, ...app.views.filter((view) => !view.global).map(viewTab)),
  ];
}

/** @param {string} label @param {string} value */
export function figure(label, value) {
  return html("span", {}, `${label} `, html("b", { "data-figure": label }, value));
}

/**
 * Chooses a function from the list, leaving a view that would not show it.
 * @param {{ id: number }} fn
 */
export function openFromList(fn) {
  const showsFunction = document.getElementById("chosen") !== null;
  go({ fn: fn.id, at: null, view: showsFunction ? setting("view") : null });
}

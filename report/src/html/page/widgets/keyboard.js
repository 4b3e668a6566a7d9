// Keys that work everywhere, and the choice of light or dark.

import { html } from "../core/dom.js";
import { go, setting } from "../core/state.js";
import { chosenMetric } from "../model/costs.js";
import { choose } from "./columns.js";
import { facts } from "./controls.js";

const THEME_KEY = "rgrind-theme";

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // A sandboxed page has no storage, and then merely forgets the choice.
  }
}

export function restoreTheme() {
  withStorage((storage) => {
    document.documentElement.style.colorScheme = storage.getItem(THEME_KEY) ?? "";
  });
}

export function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
}

export function switchList() {
  go({ wide: setting("wide") ? null : 1 });
}

export function keyboardHelp() {
  const keys = facts([
    ["/  Esc", "Search, and leave the search"],
    ["f  v", "Go to the function list, or to the view"],
    ["↑ ↓  j k", "Move in a table"],
    ["Enter", "Open the row"],
    ["[  ]", "Previous or next view"],
    ["e  E", "Next or previous event"],
    ["%", "Percentages or counts"],
    ["u", "Up to the costliest caller"],
    ["Alt+← Alt+→", "Back, forward"],
    ["l", "Hide or show the function list"],
    ["t", "Light or dark"],
    ["?", "This list"],
  ]);
  return html("div", { id: "keys", popover: "auto" }, html("h3", {}, "Keyboard"), keys);
}

/** @template T @param {T[]} items @param {T} item @param {number} step */
function neighbour(items, item, step) {
  return items[(items.indexOf(item) + step + items.length) % items.length];
}

/** @param {string} selector */
function focus(selector) {
  /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
}

/**
 * @template Selection
 * @param {import("./shell.js").Application<Selection>} app
 * @param {() => import("./shell.js").View<Selection>} shown
 */
export function listenToKeys(app, shown) {
  const stepView = (/** @type {number} */ step) => go({ view: neighbour(app.views, shown(), step).key, at: null });
  const stepEvent = (/** @type {number} */ step) =>
    go({ event: neighbour(app.data.metrics, chosenMetric(app.data), step).name });
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    "/": () => {
      go({ wide: null });
      focus("#search");
    },
    f: () => focus("#flat"),
    v: () => focus("#view .table, #view .canvas a"),
    "[": () => stepView(-1),
    "]": () => stepView(1),
    e: () => stepEvent(1),
    E: () => stepEvent(-1),
    "%": () => go({ scale: setting("scale") === "absolute" ? null : "absolute" }),
    u: () => {
      const caller = app.up?.(app.select());
      if (caller) choose(caller);
    },
    l: switchList,
    t: switchTheme,
    "?": () => document.getElementById("keys")?.togglePopover(),
  };
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("input[type=search], select");
    // Many layouts type brackets with AltGr, which some systems report as Ctrl+Alt.
    const modified = event.metaKey || event.ctrlKey !== event.altKey;
    const action = actions[event.key];
    if (typing || modified || !action) return;
    event.preventDefault();
    action();
  });
}

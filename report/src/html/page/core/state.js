// What is shown lives in the address's fragment, which gives links, back and forward.

import { html } from "./dom.js";

/** @typedef {Record<string, string | number | null>} Changes A null or empty value restores the default. */

let params = new URLSearchParams(location.hash.slice(1));
let redraw = () => {};

/** @param {string} key */
export function setting(key) {
  return params.get(key) ?? "";
}

/**
 * The settings as one string, to tell whether any has changed.
 * @param {(key: string) => boolean} matters
 */
export function settingsKey(matters) {
  return JSON.stringify([...params].filter(([key]) => matters(key)));
}

/** @param {Changes} changes */
export function href(changes) {
  const next = new URLSearchParams(params);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") next.delete(key);
    else next.set(key, String(value));
  }
  return `#${next}`;
}

/**
 * Moves to another view.
 * @param {Changes} changes
 */
export function go(changes) {
  if (href(changes) === href({})) return;
  history.pushState(null, "", href(changes));
  follow();
}

/**
 * Adjusts this view, without a step in the history.
 * @param {Changes} changes
 */
export function adjust(changes) {
  history.replaceState(null, "", href(changes));
  follow();
}

function follow() {
  params = new URLSearchParams(location.hash.slice(1));
  redraw();
}

/**
 * Draws now and after every change.
 * @param {() => void} draw
 */
export function watch(draw) {
  redraw = draw;
  addEventListener("popstate", follow);
  addEventListener("resize", draw);
  draw();
}

/**
 * Follows a plain click in the page, and leaves "open in a new tab" to the browser.
 * @param {Changes} changes
 */
export function linkAttributes(changes) {
  const click = (/** @type {MouseEvent} */ event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return { href: href(changes), click };
}

/**
 * @param {Changes} changes
 * @param {import("./dom.js").Attributes} attributes
 * @param {import("./dom.js").Child[]} children
 */
export function link(changes, attributes, ...children) {
  return html("a", { ...attributes, ...linkAttributes(changes) }, ...children);
}

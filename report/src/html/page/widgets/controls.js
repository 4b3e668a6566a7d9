// Small pieces of the interface.

import { html } from "../core/dom.js";
import { percent } from "../core/format.js";
import { go, setting } from "../core/state.js";

/** @import { Child } from "../core/dom.js" */

/**
 * A menu for one setting.
 * @param {string} key
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {{ value?: string, also?: import("../core/state.js").Changes }} [more]
 */
export function menu(key, label, options, { value = setting(key), also = {} } = {}) {
  const items = options.map(([option, text]) => html("option", { value: option, selected: option === value }, text));
  const select = html("select", { id: `set-${key}`, change: () => go({ [key]: select.value, ...also }) }, ...items);
  return html("label", {}, html("span", {}, label), select);
}

/** @param {string} key @param {string} label */
export function toggle(key, label) {
  const change = () => go({ [key]: setting(key) ? null : 1 });
  return html(
    "label",
    {},
    html("input", { id: `set-${key}`, type: "checkbox", checked: !!setting(key), change }),
    label,
  );
}

/** @param {Child[]} children */
export function note(...children) {
  return html("div", { class: "note" }, ...children);
}

/** @param {Child[]} children */
export function warning(...children) {
  return html("div", { class: "note warning" }, ...children);
}

/** @param {string} text */
export function nothing(text) {
  return html("p", { class: "empty" }, text);
}

/**
 * Says where a view's stacks come from.
 * @param {import("../model/stacks.js").Stacks} stacks
 */
export function provenance(stacks) {
  const text = stacks.exact
    ? "From recorded call stacks."
    : "An estimate from caller-callee pairs; --stacks=yes records true stacks.";
  return html("span", { id: "provenance", class: stacks.exact ? "pill" : "pill estimate" }, text);
}

/**
 * Says why a view of a function shows less than its inclusive cost, if it does.
 * @param {import("../model/selection.js").Selection} selection
 */
export function shortfall({ fn, graph, stacks }) {
  const shown = stacks().tree(fn, "callees").cost;
  if (stacks().exact || shown >= 0.99 * fn.inclusive) return null;
  const [part, whole] = [shown, fn.inclusive].map((value) => percent(value, graph.total));
  return warning(
    `The estimate leaves out the calls that close a cycle, so it gives this function ${part}, not ${whole}.`,
  );
}

/** @param {[key: string, value: string | number | null][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== null && value !== "");
  return html("dl", {}, ...known.flatMap(([key, value]) => [html("dt", {}, key), html("dd", {}, String(value))]));
}

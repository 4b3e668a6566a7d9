// Numbers and names as people read them.

import { setting } from "./state.js";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function count(value) {
  return grouped.format(value);
}

/**
 * A mean, as the terminal shows it.
 * @param {number} value
 */
export function average(value) {
  return value < 99.95 ? value.toFixed(1) : count(value);
}

/**
 * The mark of a figure that a cycle of calls leaves only an upper bound of.
 * @param {{ isBound?: boolean }} subject
 */
export function boundMark({ isBound }) {
  return isBound ? "≤" : "";
}

/** @param {number} value */
export function roughCount(value) {
  return compact.format(value);
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value @param {number} whole */
export function percent(value, whole) {
  return `${(whole === 0 ? 0 : (100 * value) / whole).toFixed(2)}%`;
}

/**
 * A cost as the reader has chosen to see costs.
 * @param {number} value
 * @param {number} whole
 */
export function cost(value, whole) {
  return setting("scale") === "absolute" ? count(value) : percent(value, whole);
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * A style that gives each text its own hue.
 * @param {string} text
 */
export function hueStyle(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x9e3779b1);
  return `--hue:${(hash >>> 8) % 360};`;
}

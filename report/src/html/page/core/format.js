// Numbers and names as people read them.

import { setting } from "./state.js";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function count(value) {
  return grouped.format(value);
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
 * A function's name, without template arguments if the reader has chosen so.
 * @param {string} name
 */
export function shownName(name) {
  return setting("short") ? withoutTemplates(name) : name;
}

/** @param {string} name */
export function withoutTemplates(name) {
  let depth = 0;
  let short = "";
  for (const [token] of name.matchAll(/operator\s?(?:<=>|<<=?|>>=?|[<>]=?|->\*?)|->|./gs)) {
    // A Rust path may begin with `<Type as Trait>`, which is not an argument list.
    if (token === "<" && (depth > 0 || /[\w: ]$/.test(short))) depth += 1;
    else if (token === ">" && depth > 0) short += --depth === 0 ? "<>" : "";
    else if (depth === 0) short += token;
  }
  return depth === 0 ? short : name;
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

/**
 * Whether a name contains the search text, in any letter case. `*` stands for anything.
 * @returns {(name: string) => boolean}
 */
export function searchFilter() {
  const pieces = setting("search").trim().toLowerCase().split("*");
  return (name) => {
    const text = name.toLowerCase();
    let from = 0;
    return pieces.every((piece) => {
      const found = text.indexOf(piece, from);
      from = found + piece.length;
      return found >= 0;
    });
  };
}

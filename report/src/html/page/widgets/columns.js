// The columns that many tables share.

import { html } from "../core/dom.js";
import { baseName, cost, count, hueStyle, percent, shownName } from "../core/format.js";
import { go, setting } from "../core/state.js";
import { measure } from "../model/costs.js";

/** @import { Column } from "./table.js" */
/** @typedef {{ id: number, name: string, object: string, file: string, class: string, cycle?: number }} Named */

/**
 * A width for numbers up to `largest`, under this title.
 * @param {string} title
 * @param {number} largest
 */
export function numberWidth(title, largest) {
  return `${Math.ceil(Math.max(count(largest).length, title.length) * 7.6) + 26}px`;
}

/**
 * A cost with a bar behind it. A row whose value is null has an empty cell.
 * @template Row
 * @param {string} key
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {number} whole
 * @returns {Column<Row>}
 */
export function costColumn(key, title, value, whole) {
  const width = numberWidth(title, setting("scale") === "absolute" ? Math.max(whole, 1e5) : 1e5);
  const cell = (/** @type {Row} */ row) => costBar(value(row), whole);
  return { key, title, width, numeric: true, value: (row) => value(row) ?? 0, cell };
}

/**
 * @template Row
 * @param {(row: Row) => import("../model/graph.js").Fn} fn
 * @param {number} whole
 * @returns {Column<Row>}
 */
export function inclusiveColumn(fn, whole) {
  return {
    ...costColumn("inclusive", "Incl.", (row) => fn(row).inclusive, whole),
    hint: "With all that it calls. ≤ marks an upper bound within a cycle; --stacks=yes makes it exact.",
    cell: (row) => costBar(fn(row).inclusive, whole, fn(row).isBound ? "≤" : ""),
  };
}

/** @param {number | null} value @param {number} whole */
function costBar(value, whole, prefix = "") {
  if (value === null) return null;
  const title = `${count(value)} (${percent(value, whole)})`;
  const style = `--share:${percent(Math.min(value, whole), whole)}`;
  return html("span", { class: value === 0 ? "bar zero" : "bar", style, title }, prefix + cost(value, whole));
}

/**
 * The same cost in the second event, if the reader has chosen one.
 * @template Row
 * @param {import("../model/selection.js").Selection} selection
 * @param {(row: Row) => import("../data.js").Costs | null} costs
 * @param {string} [kind]
 */
export function secondColumn({ second, graph }, costs, kind = "") {
  if (!second) return undefined;
  const value = (/** @type {Row} */ row) => {
    const found = costs(row);
    return found && measure(second, found);
  };
  return costColumn("second", `${kind} ${second.name}`.trim(), value, measure(second, graph.totals));
}

/**
 * @template Row
 * @param {string} key
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {Row[]} rows
 * @returns {Column<Row>}
 */
export function countColumn(key, title, value, rows) {
  const largest = rows.reduce((most, row) => Math.max(most, value(row) ?? 0), 0);
  const cell = (/** @type {Row} */ row) => (value(row) === null ? null : count(value(row) ?? 0));
  return { key, title, width: numberWidth(title, largest), numeric: true, value: (row) => value(row) ?? 0, cell };
}

/**
 * @template Row
 * @param {string} key
 * @param {string} title
 * @param {(row: Row) => string} value
 * @returns {Column<Row>}
 */
export function textColumn(key, title, value, width = "minmax(120px,1fr)") {
  return { key, title, width, value, cell: (row) => html("span", { title: value(row) }, value(row)) };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => Named} fn
 * @returns {Column<Row>}
 */
export function functionColumn(title, fn) {
  return {
    ...{ key: "name", title, width: "minmax(180px,3fr)" },
    value: (row) => fn(row).name.toLowerCase(),
    cell: (row) => functionLabel(fn(row)),
  };
}

/**
 * @template Row
 * @param {(row: Row) => Named} fn
 * @returns {Column<Row>}
 */
export function locationColumn(fn) {
  const value = (/** @type {Row} */ row) =>
    [fn(row).file, fn(row).object].flatMap((path) => (path === "???" ? [] : baseName(path))).join(" · ");
  const cell = (/** @type {Row} */ row) => html("span", { class: "faint", title: describe(fn(row)) }, value(row));
  return { key: "location", title: "Location", width: "minmax(60px,1.3fr)", value, cell };
}

/** @param {Named} fn */
export function describe(fn) {
  return [fn.name, fn.file, fn.object].filter((line) => line !== "???").join("\n");
}

/** @returns {"object" | "file" | "class" | undefined} */
export function grouping() {
  return /** @type {const} */ (["object", "file", "class"]).find((kind) => kind === setting("group"));
}

/**
 * A function has the colour of its group, or else its own.
 * @param {Named} fn
 */
export function colourOf(fn) {
  return hueStyle(fn[grouping() ?? "name"]);
}

/** @param {Named} fn */
export function functionLabel(fn) {
  return html(
    "span",
    { class: "function", title: describe(fn), style: colourOf(fn) },
    html("span", { class: "name" }, shownName(fn.name)),
    !!fn.cycle && html("span", { class: "badge" }, `cycle ${fn.cycle}`),
  );
}

/**
 * The settings that choose a function.
 * @param {{ id: number }} fn
 */
export function choosing(fn) {
  return { fn: fn.id, at: null };
}

/** @param {{ id: number }} fn */
export function choose(fn) {
  go(choosing(fn));
}

// The columns that many tables share.

import { html } from "../core/dom.js";
import { boundMark, cost, count, hueStyle, percent } from "../core/format.js";
import { CHARACTER_WIDTH, fittingName } from "../core/names.js";
import { go, setting } from "../core/state.js";
import { greatest, measure, sum } from "../model/costs.js";

/** @import { Column } from "./table.js" */
/** @typedef {ReturnType<typeof import("../model/graph.js").identity> & { cycle?: number }} Named */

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
 * @param {(row: Row) => { isBound?: boolean }} subject What says if the value is only a bound.
 * @returns {Column<Row>}
 */
export function costColumn(key, title, value, whole, subject = () => ({})) {
  const width = numberWidth(title, setting("scale") === "absolute" ? Math.max(whole, 1e5) : 1e5);
  const cell = (/** @type {Row} */ row) => costBar(value(row), whole, boundMark(subject(row)));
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
    ...costColumn("inclusive", "Incl.", (row) => fn(row).inclusive, whole, fn),
    hint: "With all that it calls. ≤ marks an upper bound within a cycle; --stacks=yes makes it exact.",
  };
}

/** @param {number | null} value @param {number} whole @param {string} prefix */
function costBar(value, whole, prefix) {
  if (value === null) return null;
  const title = `${count(value)} (${percent(value, whole)})`;
  const style = `--share:${percent(Math.min(value, whole), whole)}`;
  return html("span", { class: value === 0 ? "bar zero" : "bar", style, title }, prefix + cost(value, whole));
}

/**
 * The part of an event that explains most of each row's cost or change, if the event has parts.
 * @template Row
 * @param {import("../data.js").Metric} metric
 * @param {(row: Row) => import("../data.js").Costs[] | null} costs One list, or those before and after a change.
 * @returns {Column<Row> | undefined}
 */
export function reasonColumn({ parts }, costs) {
  const reason = (/** @type {Row} */ row) => {
    const [current = [], old = []] = costs(row)?.toReversed() ?? [];
    const amounts = parts.map(([name, terms]) => ({
      name,
      amount: measure({ terms }, current) - measure({ terms }, old),
    }));
    const sign = Math.sign(sum(amounts, ({ amount }) => amount));
    return sign === 0 ? "" : (greatest(amounts, ({ amount }) => sign * amount)?.name ?? "");
  };
  return parts.length > 0 ? textColumn("reason", "Mostly", reason, "88px") : undefined;
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => import("../data.js").Frame | undefined} frame
 * @returns {Column<Row>}
 */
export function frameColumn(title, frame) {
  const cell = (/** @type {Row} */ row) => {
    const [name, label, place] = frame(row) ?? ["", "", ""];
    return html("span", { title: `${name}\n${place}` }, `${label} `, html("span", { class: "faint" }, place));
  };
  return { key: "frame", title, width: "minmax(190px,2fr)", value: (row) => frame(row)?.[0] ?? "", cell };
}

/**
 * The same cost in the second event, if the reader has chosen one; or else its reason.
 * @template Row
 * @param {import("../model/selection.js").Selection} selection
 * @param {(row: Row) => import("../data.js").Costs | null} costs
 * @param {{ kind?: string, whole?: import("../data.js").Costs, subject?: (row: Row) => { isBound?: boolean } }} [more]
 */
export function secondColumn({ graph, second, wholeCosts }, costs, { kind = "", whole = wholeCosts, subject } = {}) {
  if (!second) return reasonColumn(graph.metric, (/** @type {Row} */ row) => [costs(row) ?? []]);
  const value = (/** @type {Row} */ row) => {
    const found = costs(row);
    return found && measure(second, found);
  };
  return costColumn("second", `${kind} ${second.name}`.trim(), value, measure(second, whole), subject);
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
    ...{ key: "name", title, width: "minmax(230px,5fr)" },
    value: (row) => fn(row).name.toLowerCase(),
    cell: (row, room) => functionLabel(fn(row), room),
  };
}

/**
 * @template Row
 * @param {(row: Row) => Named} fn
 * @returns {Column<Row>}
 */
export function locationColumn(fn) {
  const value = (/** @type {Row} */ row) =>
    [fn(row).short.file, fn(row).short.object].filter((path) => path !== "???").join(" · ");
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

/** @param {Named} fn @param {number} room In pixels. */
export function functionLabel(fn, room) {
  const badges = [fn.place, fn.cycle ? `cycle ${fn.cycle}` : null].filter((text) => text !== null);
  const pixels = room - 16 - CHARACTER_WIDTH * badges.reduce((sum, text) => sum + text.length + 2, 0);
  return html(
    "span",
    { class: "function", title: describe(fn), style: colourOf(fn) },
    html("span", { class: "name" }, fittingName(fn, pixels)),
    ...badges.map((text) => html("span", { class: "badge" }, text)),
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

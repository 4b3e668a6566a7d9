// What the settings select from a comparison, and the columns that show a change.

import { html } from "../core/dom.js";
import { count, percent } from "../core/format.js";
import { setting } from "../core/state.js";
import { chosenMetric, greatest, measure } from "../model/costs.js";
import { identity } from "../model/graph.js";
import { countColumn, numberWidth } from "../widgets/columns.js";

/** @import { ComparisonData, Costs, Figures, Metric, Pair } from "../data.js" */
/** @import { Column } from "../widgets/table.js" */
/** @typedef {import("../widgets/columns.js").Named & { figures: Pair<Figures | null>, cost: Pair<number> }} Changed */
/** @typedef {{ data: ComparisonData, metric: Metric, functions: Changed[], fn: Changed }} Comparison */

/** @template A, B @param {Pair<A>} pair @param {(side: A) => B} convert @returns {Pair<B>} */
export function eachSide([old, current], convert) {
  return [convert(old), convert(current)];
}

/** @param {Metric} metric @param {Pair<Costs>} costs */
export function measureBoth(metric, costs) {
  return eachSide(costs, (side) => measure(metric, side));
}

/** @param {Pair<Figures | null>} figures @param {string} kind */
export function costsOf(figures, kind) {
  return eachSide(figures, (side) => side?.[kind === "inclusive" ? 2 : 1] ?? []);
}

/** @param {Pair<number>} pair */
export function growth([old, current]) {
  return current - old;
}

/** @param {ComparisonData} data It has at least one function. @returns {Comparison} */
export function compare(data) {
  const metric = chosenMetric(data);
  const functions = data.functions.map((fn, id) => {
    const figures = data.figures[id];
    return { ...identity(fn, id, data), figures, cost: measureBoth(metric, costsOf(figures, setting("cost"))) };
  });
  const fn = functions[Number.parseInt(setting("fn"), 10)] ?? greatest(functions, ({ cost }) => Math.abs(growth(cost)));
  return { data, metric, functions, fn };
}

/** @param {number} change */
function signed(change) {
  return (change > 0 ? "+" : "") + count(change);
}

/**
 * Whether a function is in only one of the runs.
 * @param {Changed} fn
 */
export function isAlone({ figures }) {
  return figures.includes(null);
}

/** @param {Pair<number>} pair @param {boolean} alone */
function relativeChange([old, current], alone) {
  if (old === current) return "";
  if (alone) return old === 0 ? "new" : "gone";
  return old === 0 ? "from 0" : (current > old ? "+" : "") + percent(current - old, old);
}

/** @param {Pair<number>} pair */
export function changeText(pair, alone = false) {
  if (growth(pair) === 0) return `${count(pair[0])}, unchanged`;
  return `${count(pair[0])} → ${count(pair[1])} (${relativeChange(pair, alone)})`;
}

/**
 * The change, the relative change, and the old and new values. Changes sort by size, whatever their sign.
 * @template Row
 * @param {(row: Row) => Pair<number> | null} pair
 * @param {Row[]} rows
 * @param {{ bars?: boolean, alone?: (row: Row) => boolean }} [more]
 * @returns {Column<Row>[]}
 */
export function changeColumns(pair, rows, { bars = true, alone = () => false } = {}) {
  const change = (/** @type {Row} */ row) => growth(pair(row) ?? [0, 0]);
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(change(row))), 0);
  const tone = (/** @type {Row} */ row) => ["better", "zero", "worse"][Math.sign(change(row)) + 1];
  const bar = (/** @type {Row} */ row) => {
    const style = `--share:${percent(bars ? Math.abs(change(row)) : 0, largest)}`;
    return pair(row) && html("span", { class: `bar ${tone(row)}`, style }, signed(change(row)));
  };
  return [
    {
      ...{ key: "change", title: "Change", width: numberWidth("Change", 10 * largest), numeric: true },
      ...{ value: (row) => Math.abs(change(row)), cell: bar },
    },
    {
      ...{ key: "relative", title: "%", width: "88px", numeric: true },
      value: (row) => change(row) && change(row) / (pair(row)?.[0] ?? 0),
      cell: (row) => html("span", { class: tone(row) }, relativeChange(pair(row) ?? [0, 0], alone(row))),
    },
    countColumn("old", "Old", (row) => pair(row)?.[0] ?? null, rows),
    countColumn("new", "New", (row) => pair(row)?.[1] ?? null, rows),
  ];
}

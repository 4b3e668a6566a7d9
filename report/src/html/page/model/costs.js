// Arithmetic on costs.

import { setting } from "../core/state.js";

/** @import { Costs, Metric } from "../data.js" */

/** @param {Pick<Metric, "terms">} metric @param {Costs} costs */
export function measure(metric, costs) {
  let value = 0;
  for (const [factor, event] of metric.terms) value += factor * (costs[event] ?? 0);
  return Math.max(0, value);
}

/**
 * The sums, leaving both lists as they are.
 * @param {Costs} left
 * @param {Costs} right
 * @returns {Costs}
 */
export function added(left, right) {
  if (left.length === 0) return right;
  return (left.length < right.length ? right : left).map((_, event) => (left[event] ?? 0) + (right[event] ?? 0));
}

/** @template T @param {Iterable<T>} items @param {(item: T) => number} value */
export function sum(items, value) {
  let total = 0;
  for (const item of items) total += value(item);
  return total;
}

/** @template T @param {Iterable<T>} items @param {(item: T) => number} value @returns {T | undefined} */
export function greatest(items, value) {
  let best;
  for (const item of items) if (best === undefined || value(item) > value(best)) best = item;
  return best;
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create */
export function entry(map, key, create) {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} key */
export function groupBy(items, key) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) entry(groups, key(item), () => /** @type {T[]} */ ([])).push(item);
  return groups;
}

/** @param {{ metrics: Metric[], firstMetric: string }} data */
export function chosenMetric({ metrics, firstMetric }) {
  const named = (/** @type {string} */ name) => metrics.find((metric) => metric.name === name);
  return named(setting("event")) ?? named(firstMetric) ?? metrics[0];
}

/** @param {Metric} metric */
export function metricLabel(metric) {
  return metric.longName ? `${metric.name}: ${metric.longName}` : metric.name;
}

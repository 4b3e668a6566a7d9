// What the settings select from a profile.

import { setting } from "../core/state.js";
import { chosenMetric, greatest, measure } from "./costs.js";
import { EstimatedStacks } from "./estimate.js";
import { Graph } from "./graph.js";
import { RecordedStacks } from "./stacks.js";

/** @import { ProfileData } from "../data.js" */

/**
 * What every view of a profile is given.
 * @typedef {object} Selection
 * @property {Graph} graph
 * @property {() => import("./stacks.js").Stacks} stacks
 * @property {import("../data.js").Metric | undefined} second An event to show beside the graph's.
 * @property {import("./graph.js").Fn} fn
 * @property {number} whole What counts as 100% in the views of `fn`.
 * @property {import("../data.js").Costs} wholeCosts The same for every event.
 */

/**
 * The parts that a setting such as `1-3.7` names, from 0. An empty setting names all.
 * @param {number} count
 */
function selectedParts(count) {
  const ranges = setting("parts").split(".");
  const selected = new Set();
  for (const [first, last = first] of ranges.map((range) => range.split("-").map(Number))) {
    for (let part = Math.max(first, 1); part <= Math.min(last, count); part++) selected.add(part - 1);
  }
  return selected.size > 0 ? selected : new Set(Array(count).keys());
}

/**
 * The setting that names these parts.
 * @param {number[]} parts
 * @param {number} count
 */
export function partsSetting(parts, count) {
  if (parts.length === count) return null;
  /** @type {[number, number][]} */
  const ranges = [];
  for (const part of parts.toSorted((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (last?.[1] === part) last[1] = part + 1;
    else ranges.push([part + 1, part + 1]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(".");
}

/** @param {ProfileData} data */
function analyse(data) {
  const graph = new Graph(data, selectedParts(data.parts.length), chosenMetric(data));
  const recorded = graph.parts.every((part) => part.stacks.length > 0 || part.totals.every((total) => total === 0));
  /** @type {import("./stacks.js").Stacks | undefined} */
  let stacks;
  return { graph, stacks: () => (stacks ??= recorded ? new RecordedStacks(graph) : new EstimatedStacks(graph)) };
}

/** @type {{ key: string, analysis: ReturnType<typeof analyse> } | undefined} */
let latest;

/**
 * @param {ProfileData} data It has at least one function.
 * @returns {Selection}
 */
export function select(data) {
  const key = `${setting("event")} ${setting("parts")}`;
  if (latest?.key !== key) latest = { key, analysis: analyse(data) };
  const { graph, stacks } = latest.analysis;
  const fn = graph.all[Number.parseInt(setting("fn"), 10)] ?? greatest(graph.all, (candidate) => candidate.self);
  const second = data.metrics.find((metric) => metric.name === setting("second"));
  const wholeCosts = setting("scale") === "function" ? fn.inclusiveCosts : graph.totals;
  return { graph, stacks, second, fn, whole: measure(graph.metric, wholeCosts), wholeCosts };
}

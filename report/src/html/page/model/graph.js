// The call graph of the selected parts, measured by one event.

import { added, entry, measure } from "./costs.js";

/** @import { Costs, GraphFigures, Metric, ProfileData } from "../data.js" */

/**
 * @typedef {object} Figured
 * @property {number} cycle Its cycle's number from 1, or 0.
 * @property {boolean} ran Whether a selected part has it.
 * @property {boolean} isBound Whether a cycle makes its inclusive cost an upper bound.
 * @property {number} calls
 * @property {Costs} selfCosts
 * @property {Costs} inclusiveCosts
 * @property {number} self
 * @property {number} inclusive
 * @property {Arc[]} callers Costliest first.
 * @property {Arc[]} callees Costliest first.
 */

/** @typedef {ReturnType<typeof identity> & Figured} Fn */

/**
 * @typedef {object} Arc
 * @property {Fn} caller
 * @property {Fn} callee
 * @property {number} count
 * @property {Costs} costs
 * @property {number} cost
 * @property {boolean} isBound Whether a cycle makes that an upper bound.
 * @property {number} nested The sum of its calls' costs, in which one inside another counts again.
 */

/**
 * @param {import("../data.js").FunctionName} fn
 * @param {number} id
 * @param {{ names: string[], labelWidths: number[] }} data
 */
export function identity({ name, labels, place, ...fn }, id, { names, labelWidths }) {
  const paths = { object: names[fn.object], file: names[fn.file], class: names[fn.class] };
  const short = { object: names[fn.shortObject], file: names[fn.shortFile], class: paths.class };
  return { id, name, labels, place, widths: labelWidths, ...paths, short };
}

export class Graph {
  /** @param {ProfileData} data @param {Set<number>} selected @param {Metric} metric */
  constructor(data, selected, metric) {
    this.data = data;
    this.selected = selected;
    this.metric = metric;
    this.parts = data.parts.filter((_, index) => selected.has(index));
    this.totals = this.parts.map((part) => part.totals).reduce(added, []);
    this.total = measure(metric, this.totals);
    const figures = this.parts.length === data.parts.length ? [data.whole] : this.parts;
    /** Every function of the profile, by id. */
    this.all = sumFunctions(data, figures, metric);
    this.functions = this.all.filter((fn) => fn.ran);
    for (const arc of sumArcs(this.all, figures, metric)) {
      arc.caller.callees.push(arc);
      arc.callee.callers.push(arc);
    }
  }
}

/** @param {ProfileData} data @param {GraphFigures[]} parts @param {Metric} metric */
function sumFunctions(data, parts, metric) {
  /** @type {Fn[]} */
  const all = data.functions.map((fn, id) => ({
    ...identity(fn, id, data),
    ...{ cycle: 0, ran: false, isBound: false, calls: 0, selfCosts: [], inclusiveCosts: [], self: 0, inclusive: 0 },
    ...{ callers: [], callees: [] },
  }));
  for (const [index, members] of data.cycles.entries()) for (const id of members) all[id].cycle = index + 1;
  for (const [id, calls, self, inclusive, isBound] of parts.flatMap((part) => part.functions)) {
    const fn = all[id];
    fn.ran = true;
    fn.isBound ||= isBound;
    fn.calls += calls;
    fn.selfCosts = added(fn.selfCosts, self);
    fn.inclusiveCosts = added(fn.inclusiveCosts, inclusive);
    fn.self += measure(metric, self);
    fn.inclusive += measure(metric, inclusive);
  }
  return all;
}

/** @param {Fn[]} all @param {GraphFigures[]} parts @param {Metric} metric */
function sumArcs(all, parts, metric) {
  /** @type {Map<number, Arc>} */
  const arcs = new Map();
  for (const [caller, callee, count, costs, isBound, nested] of parts.flatMap((part) => part.calls)) {
    const fresh = () => ({
      caller: all[caller],
      callee: all[callee],
      count: 0,
      costs: [],
      cost: 0,
      isBound,
      nested: 0,
    });
    const arc = entry(arcs, caller * all.length + callee, fresh);
    arc.count += count;
    arc.costs = added(arc.costs, costs);
    arc.cost += measure(metric, costs);
    arc.isBound ||= isBound;
    arc.nested += measure(metric, nested ?? costs);
  }
  return [...arcs.values()].sort((a, b) => b.cost - a.cost);
}

/**
 * The fewest calls between `start` and each function that it reaches.
 * @param {Fn} start
 * @param {import("./stacks.js").Direction} direction
 */
export function distances(start, direction) {
  const found = new Map([[start, 0]]);
  for (const [fn, distance] of found) {
    for (const arc of fn[direction]) if (!found.has(far(arc, direction))) found.set(far(arc, direction), distance + 1);
  }
  return found;
}

/**
 * The end of an arc that lies in `direction`.
 * @param {Arc} arc
 * @param {import("./stacks.js").Direction} direction
 */
export function far(arc, direction) {
  return direction === "callers" ? arc.caller : arc.callee;
}

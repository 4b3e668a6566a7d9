// Questions about whole call stacks, estimated from caller-callee pairs.
//
// The calls that close a cycle are left out. A function's cost is then divided among its callers in proportion to
// what their calls cost, as if it did the same work for each.

import { sum } from "./costs.js";
import { far } from "./graph.js";
import { costliestFirst } from "./stacks.js";

/** @import { Arc, Fn, Graph } from "./graph.js" */
/** @import { Direction, Frame, Stacks } from "./stacks.js" */

/**
 * Orders functions so that callers come first, except where a call closes a cycle. Costly calls are followed first.
 * @param {Fn[]} functions
 */
export function callersFirst(functions) {
  const starts = functions.toSorted(
    (a, b) => Number(a.callers.length > 0) - Number(b.callers.length > 0) || b.inclusive - a.inclusive,
  );
  const unseen = new Set(functions);
  const finished = [];
  for (const start of starts) {
    const path = unseen.delete(start) ? [{ fn: start, next: 0 }] : [];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const callee = top.fn.callees[top.next++]?.callee;
      if (callee === undefined) {
        finished.push(top.fn);
        path.pop();
      } else if (unseen.delete(callee)) path.push({ fn: callee, next: 0 });
    }
  }
  return finished.reverse();
}

/** @implements {Stacks} */
export class EstimatedStacks {
  exact = false;

  /** @param {Graph} graph */
  constructor(graph) {
    this.order = callersFirst(graph.functions);
    this.rank = new Int32Array(graph.all.length);
    for (const [rank, fn] of this.order.entries()) this.rank[fn.id] = rank;
    /** What the calls of each function cost, with any cost that no call accounts for. */
    this.entered = new Float64Array(graph.all.length);
    /** The fraction of each function that has no caller. */
    this.uncalled = new Float64Array(graph.all.length);
    /** Each function's cost with its share of its callees. */
    this.cost = new Float64Array(graph.all.length);
    for (const fn of this.order.toReversed()) {
      const called = sum(fn.callers, (arc) => this.weight(arc));
      const rest = Math.max(0, fn.inclusive - sum(fn.callers, (arc) => arc.cost));
      this.entered[fn.id] = called + rest;
      this.uncalled[fn.id] = called === 0 ? 1 : rest / (called + rest);
      this.cost[fn.id] = fn.self + sum(fn.callees, (arc) => this.share(arc) * this.cost[arc.callee.id]);
    }
  }

  /** @param {Arc} arc */
  weight(arc) {
    return this.rank[arc.caller.id] < this.rank[arc.callee.id] ? arc.cost : 0;
  }

  /**
   * The fraction of the callee that works for this caller.
   * @param {Arc} arc
   */
  share(arc) {
    return this.weight(arc) && arc.cost / this.entered[arc.callee.id];
  }

  roots() {
    return costliestFirst(this.order.map((fn) => this.frame(fn, "callees", this.uncalled[fn.id], fn)));
  }

  /** @param {Fn} fn @param {Direction} direction */
  tree(fn, direction) {
    return this.frame(fn, direction, 1, fn);
  }

  /** @param {Fn} fn @param {Direction} direction @param {number} fraction @param {Fn} origin @returns {Frame} */
  frame(fn, direction, fraction, origin) {
    const step = (/** @type {Arc} */ arc) =>
      this.frame(far(arc, direction), direction, fraction * this.share(arc), origin);
    const cost = fraction * this.cost[(direction === "callees" ? fn : origin).id];
    return { fn, cost, children: () => costliestFirst(fn[direction].map(step)) };
  }

  /** @param {Fn} origin @param {Direction} direction */
  shared(origin, direction) {
    const fractions = new Float64Array(this.cost.length);
    fractions[origin.id] = 1;
    /** @type {Map<Fn, number>} */
    const costs = new Map();
    for (const fn of direction === "callees" ? this.order : this.order.toReversed()) {
      const fraction = fractions[fn.id];
      if (fraction === 0) continue;
      costs.set(fn, Math.min(fn.inclusive, origin.inclusive, this.frame(fn, direction, fraction, origin).cost));
      for (const arc of fn[direction]) fractions[far(arc, direction).id] += fraction * this.share(arc);
    }
    return costs;
  }
}

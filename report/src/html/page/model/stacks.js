// Questions about whole call stacks, answered from the stacks that `--stacks=yes` recorded.

import { groupBy, measure, sum } from "./costs.js";

/** @import { Fn, Graph } from "./graph.js" */
/** @typedef {"callers" | "callees"} Direction */

/**
 * A node of a tree that is expanded on demand, as the whole tree can be vast.
 * @typedef {object} Frame
 * @property {Fn} fn
 * @property {number} cost
 * @property {() => Frame[]} children Costliest first.
 */

/**
 * @typedef {object} Stacks
 * @property {boolean} exact
 * @property {() => Frame[]} roots
 * @property {(fn: Fn, direction: Direction) => Frame} tree
 * @property {(fn: Fn, direction: Direction) => Map<Fn, number>} shared The cost spent while both are on the stack.
 */

/** @typedef {{ fn: Fn, parent: StackNode | null, children: StackNode[], cost: number }} StackNode */

/** @param {Frame[]} frames */
export function costliestFirst(frames) {
  return frames.filter((frame) => frame.cost > 0).sort((a, b) => b.cost - a.cost);
}

/** @implements {Stacks} */
export class RecordedStacks {
  exact = true;

  /** @param {Graph} graph */
  constructor(graph) {
    /** Parents precede their children. */
    this.nodes = graph.parts.flatMap((part) => {
      /** @type {StackNode[]} */
      const nodes = [];
      for (const [parent, fn, self] of part.stacks) {
        const above = parent === null ? null : nodes[parent];
        const node = { fn: graph.all[fn], parent: above, children: [], cost: measure(graph.metric, self) };
        above?.children.push(node);
        nodes.push(node);
      }
      return nodes;
    });
    for (const node of this.nodes.toReversed()) if (node.parent) node.parent.cost += node.cost;
    this.rootNodes = this.nodes.filter((node) => node.parent === null);
  }

  roots() {
    return mergeDown(this.rootNodes);
  }

  /** @param {Fn} fn @param {Direction} direction */
  tree(fn, direction) {
    const nodes = this.outermost(fn);
    if (direction === "callees") return frameDown(fn, nodes);
    return frameUp(fn, new Map(nodes.map((node) => [node, node.cost])));
  }

  /** @param {Fn} fn @param {Direction} direction */
  shared(fn, direction) {
    const nodes = this.outermost(fn);
    if (direction === "callees") return sumOutermost(nodes, (node) => node.cost);
    const beneath = new Map(nodes.map((node) => [node, node.cost]));
    for (const node of this.nodes.toReversed()) {
      const cost = beneath.get(node);
      if (cost && node.parent) beneath.set(node.parent, (beneath.get(node.parent) ?? 0) + cost);
    }
    return sumOutermost(this.rootNodes, (node) => beneath.get(node) ?? 0);
  }

  /**
   * The activations of `fn` that are not inside another.
   * @param {Fn} fn
   */
  outermost(fn) {
    const found = [];
    const pending = [...this.rootNodes];
    for (let node = pending.pop(); node; node = pending.pop()) {
      if (node.fn === fn) found.push(node);
      else for (const child of node.children) pending.push(child);
    }
    return found;
  }
}

/**
 * Sums `value` by function, leaving out activations inside another of the same function.
 * @param {StackNode[]} roots
 * @param {(node: StackNode) => number} value
 */
function sumOutermost(roots, value) {
  /** @type {Map<Fn, number>} */
  const sums = new Map();
  /** @type {Set<Fn>} */
  const open = new Set();
  const pending = roots.map((node) => ({ node, leaving: false }));
  for (let step = pending.pop(); step; step = pending.pop()) {
    const { node, leaving } = step;
    if (leaving) open.delete(node.fn);
    if (leaving || value(node) === 0) continue;
    if (!open.has(node.fn)) {
      open.add(node.fn);
      sums.set(node.fn, (sums.get(node.fn) ?? 0) + value(node));
      pending.push({ node, leaving: true });
    }
    for (const child of node.children) pending.push({ node: child, leaving: false });
  }
  return sums;
}

/** @param {StackNode[]} nodes @returns {Frame[]} */
function mergeDown(nodes) {
  return costliestFirst([...groupBy(nodes, (node) => node.fn)].map(([fn, same]) => frameDown(fn, same)));
}

/** @param {Fn} fn @param {StackNode[]} nodes @returns {Frame} */
function frameDown(fn, nodes) {
  const children = () => mergeDown(nodes.flatMap((node) => node.children));
  return { fn, cost: sum(nodes, (node) => node.cost), children };
}

/** @param {Fn} fn @param {Map<StackNode, number>} shares @returns {Frame} */
function frameUp(fn, shares) {
  const children = () => {
    /** @type {Map<StackNode, number>} */
    const above = new Map();
    for (const [{ parent }, cost] of shares) if (parent) above.set(parent, (above.get(parent) ?? 0) + cost);
    const byCaller = groupBy(above, ([node]) => node.fn);
    return costliestFirst([...byCaller].map(([caller, same]) => frameUp(caller, new Map(same))));
  };
  return { fn, cost: sum(shares.values(), (cost) => cost), children };
}

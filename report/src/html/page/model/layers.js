// Lays a directed graph out in rows, with few crossings.

import { groupBy, sum } from "./costs.js";

/** @typedef {{ row: number, x: number, width: number, above: Slot[], below: Slot[] }} Slot */

const GAP = 22;
const SWEEPS = 8;

/**
 * @template Node, Edge
 * @param {Node[]} nodes Ordered so that every edge leads to a later node.
 * @param {Map<Edge, [Node, Node]>} edges
 * @param {(node: Node) => number} widthOf
 * @returns {{ slots: Map<Node, Slot>, routes: Map<Edge, Slot[]>, width: number, rows: number }} `x` is a centre.
 */
export function layOut(nodes, edges, widthOf) {
  const slots = new Map(nodes.map((node) => [node, slot(0, widthOf(node))]));
  const at = (/** @type {Node} */ node) => /** @type {Slot} */ (slots.get(node));
  const targets = groupBy(edges.values(), ([from]) => from);
  const below = (/** @type {Node} */ node) => (targets.get(node) ?? []).map(([, to]) => at(to));
  for (const node of nodes) for (const target of below(node)) target.row = Math.max(target.row, at(node).row + 1);
  for (const node of nodes.toReversed()) {
    if (targets.has(node)) at(node).row = Math.min(...below(node).map((target) => target.row)) - 1;
  }
  const routes = new Map([...edges].map(([edge, [from, to]]) => [edge, route(at(from), at(to))]));
  const all = [...new Set([...slots.values(), ...[...routes.values()].flat()])];
  const rows = [...groupBy(all, ({ row }) => row)].sort(([a], [b]) => a - b).map(([, row]) => row);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    if (sweep % 2 === 0) for (const row of rows) arrange(row, "above");
    else for (const row of rows.toReversed()) arrange(row, "below");
  }
  const left = Math.min(...all.map(({ x, width }) => x - width / 2));
  const top = rows[0][0].row;
  for (const each of all) [each.x, each.row] = [each.x - left, each.row - top];
  const rowCount = Math.max(...all.map(({ row }) => row)) + 1;
  return { slots, routes, width: Math.max(...all.map(({ x, width }) => x + width / 2)), rows: rowCount };
}

/** @param {number} row @param {number} width @returns {Slot} */
function slot(row, width) {
  return { row, x: 0, width, above: [], below: [] };
}

/**
 * Links two slots through an empty one in each row between them.
 * @param {Slot} from
 * @param {Slot} to
 */
function route(from, to) {
  const steps = [from];
  for (let row = from.row + 1; row <= to.row; row++) {
    const [last, next] = [steps[steps.length - 1], row === to.row ? to : slot(row, 0)];
    last.below.push(next);
    next.above.push(last);
    steps.push(next);
  }
  return steps;
}

/**
 * Moves each slot as near to the middle of its neighbours as the others allow.
 * @param {Slot[]} row
 * @param {"above" | "below"} side
 */
function arrange(row, side) {
  for (const each of row) if (each[side].length > 0) each.x = sum(each[side], ({ x }) => x) / each[side].length;
  row.sort((a, b) => a.x - b.x);
  // Slots that overlap join into a block, which sits where their wishes average out.
  /** @type {{ slots: Slot[], width: number, left: number }[]} */
  const blocks = [];
  for (const each of row) {
    let block = { slots: [each], width: each.width + GAP, left: each.x - (each.width + GAP) / 2 };
    for (let last = blocks.at(-1); last && last.left + last.width > block.left; last = blocks.at(-1)) {
      const slots = [...last.slots, ...block.slots];
      const left = (last.left * last.slots.length + (block.left - last.width) * block.slots.length) / slots.length;
      block = { slots, width: last.width + block.width, left };
      blocks.pop();
    }
    blocks.push(block);
  }
  for (let { slots, left } of blocks) {
    for (const each of slots) {
      each.x = left + (each.width + GAP) / 2;
      left += each.width + GAP;
    }
  }
}

// The likeliest call stack through the chosen function.

import {
  choose,
  costColumn,
  countColumn,
  functionColumn,
  inclusiveColumn,
  locationColumn,
} from "../widgets/columns.js";
import { note, provenance, shortfall } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { Frame } from "../model/stacks.js" */

const DEEPEST = 1000;

/**
 * The frames after `start`, taking the costliest at each step.
 * @param {Frame} start
 */
function costliestPath(start) {
  const path = [];
  for (let [next] = start.children(); next && path.length < DEEPEST; [next] = next.children()) path.push(next);
  return path;
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const stackView = {
  key: "stack",
  title: "Stack",
  draw(selection) {
    const { fn, graph, stacks, whole } = selection;
    const chosen = stacks().tree(fn, "callees");
    const [above, below] = [costliestPath(stacks().tree(fn, "callers")), costliestPath(chosen)];
    const frames = [...above.toReversed(), chosen, ...below];
    const rows = frames.map((frame, depth) => {
      const calls = frame.fn.callers.find((arc) => arc.caller === frames[depth - 1]?.fn)?.count ?? null;
      return { ...frame, calls };
    });
    const cut = Math.max(above.length, below.length) === DEEPEST && ` It is cut at ${DEEPEST} frames each way.`;
    const list = table({
      ...{ id: "stack", label: "Likeliest stack", rows, current: rows[above.length], open: (row) => choose(row.fn) },
      columns: [
        costColumn("cost", `${graph.metric.name} on this path`, (row) => row.cost, whole),
        inclusiveColumn((row) => row.fn, graph.total),
        countColumn("calls", "Calls", (row) => row.calls, rows),
        functionColumn("Function", (row) => row.fn),
        locationColumn((row) => row.fn),
      ],
    });
    return [
      note("The costliest path to this function and on from it.", cut, provenance(stacks())),
      shortfall(selection),
      list,
    ];
  },
};

// The direct callers and callees of the chosen function.

import { average } from "../core/format.js";
import { far } from "../model/graph.js";
import { choose, costColumn, countColumn, functionColumn, locationColumn, secondColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { Selection } from "../model/selection.js" */

/** @param {Selection} selection @param {import("../model/stacks.js").Direction} direction */
function arcTable(selection, direction) {
  const { fn, graph, whole } = selection;
  const rows = fn[direction];
  const other = (/** @type {import("../model/graph.js").Arc} */ arc) => far(arc, direction);
  const each = (/** @type {import("../model/graph.js").Arc} */ arc) => arc.count && arc.nested / arc.count;
  return table({
    ...{ id: direction, label: direction, rows, sort: "cost", open: (arc) => choose(other(arc)) },
    empty: direction === "callers" ? "Nothing calls this function." : "This function calls nothing.",
    columns: [
      costColumn(
        "cost",
        graph.metric.name,
        (arc) => arc.cost,
        whole,
        (arc) => arc,
      ),
      secondColumn(selection, (arc) => arc.costs, { subject: (arc) => arc }),
      { ...countColumn("each", "Per call", each, rows), cell: (arc) => (arc.count > 0 ? average(each(arc)) : null) },
      countColumn("calls", "Calls", (arc) => arc.count, rows),
      functionColumn(direction === "callers" ? "Caller" : "Callee", other),
      locationColumn(other),
    ],
  });
}

/** @type {import("../widgets/shell.js").View<Selection>} */
export const callsView = {
  key: "calls",
  title: "Calls",
  draw(selection) {
    const { fn } = selection;
    const recursive = fn.cycle > 0 || fn.callees.some((arc) => arc.callee === fn);
    return [
      recursive && note("This function is recursive: a call's cost includes the calls nested in it, so rows overlap."),
      arcTable(selection, "callers"),
      arcTable(selection, "callees"),
    ];
  },
};

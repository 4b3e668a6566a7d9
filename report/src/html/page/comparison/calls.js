// How the calls to and from the chosen function changed.

import { choose, countColumn, functionColumn } from "../widgets/columns.js";
import { table } from "../widgets/table.js";
import { changeColumns, measureBoth } from "./changes.js";

/** @import { Comparison } from "./changes.js" */

/** @param {Comparison} comparison @param {import("../model/stacks.js").Direction} direction */
function changedArcs({ data, fn, functions, metric }, direction) {
  const [near, distant] = /** @type {(0 | 1)[]} */ (direction === "callers" ? [1, 0] : [0, 1]);
  const rows = data.calls
    .filter((call) => call[near] === fn.id)
    .map((call) => ({ other: functions[call[distant]], counts: call[2], cost: measureBoth(metric, call[3]) }));
  return table({
    ...{ id: direction, label: direction, rows, sort: "change", open: (row) => choose(row.other) },
    empty: `No ${direction}.`,
    columns: [
      ...changeColumns((row) => row.cost, rows),
      countColumn("old-calls", "Old calls", (row) => row.counts[0], rows),
      countColumn("calls", "New calls", (row) => row.counts[1], rows),
      functionColumn(direction === "callers" ? "Caller" : "Callee", (row) => row.other),
    ],
  });
}

/** @type {import("../widgets/shell.js").View<Comparison>} */
export const changedCallsView = {
  key: "calls",
  title: "Calls",
  draw: (comparison) => [changedArcs(comparison, "callers"), changedArcs(comparison, "callees")],
};

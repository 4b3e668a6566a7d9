// The functions of a comparison, greatest change first.

import { setting } from "../core/state.js";
import { sum } from "../model/costs.js";
import { functionColumn, reasonColumn } from "../widgets/columns.js";
import { listSubject, narrow } from "../widgets/groups.js";
import { openFromList } from "../widgets/shell.js";
import { table } from "../widgets/table.js";
import { changeColumns, costsOf, isAlone, measureBoth } from "./changes.js";

/** @import { Changed } from "./changes.js" */

/** @param {import("./changes.js").Comparison} comparison */
export function changedFunctions({ functions, fn, metric }) {
  /** @param {{ members: Changed[] }} group @returns {import("../data.js").Pair<number>} */
  const selfCost = ({ members }) => {
    const costs = members.map(({ figures }) => measureBoth(metric, costsOf(figures, "self")));
    return [sum(costs, ([old]) => old), sum(costs, ([, current]) => current)];
  };
  const { listed, groups, rank } = narrow(
    functions.toSorted((a, b) => b.cost[1] - a.cost[1]),
    (rows) => changeColumns(selfCost, rows).slice(0, 2),
  );
  const [change, relative, ...counts] = changeColumns((row) => row.cost, listed, { alone: isAlone });
  const list = table({
    ...{ id: "flat", label: "Functions", rows: listed, sort: "change", empty: "No function matches." },
    ...{ current: fn, open: openFromList, subject: listSubject(), rank },
    columns: [
      change,
      relative,
      reasonColumn(metric, (row) => costsOf(row.figures, setting("cost"))),
      functionColumn("Function", (row) => row),
      ...counts,
    ],
  });
  return [groups, list];
}

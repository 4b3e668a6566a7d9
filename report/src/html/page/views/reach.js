// All callers and all callees of the chosen function, however distant.

import { distances } from "../model/graph.js";
import { choose, costColumn, countColumn, functionColumn, locationColumn } from "../widgets/columns.js";
import { note, provenance, shortfall } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { Selection } from "../model/selection.js" */

/**
 * @param {import("../model/stacks.js").Direction} direction
 * @param {string} explanation
 * @returns {import("../widgets/shell.js").View<Selection>}
 */
function reachView(direction, explanation) {
  const key = `all-${direction}`;
  const title = `All ${direction}`;
  /** @param {Selection} selection */
  const draw = (selection) => {
    const { fn, graph, stacks, whole } = selection;
    const shared = stacks().shared(fn, direction);
    const rows = [...distances(fn, direction)]
      .map(([other, distance]) => ({ other, distance, cost: shared.get(other) ?? 0 }))
      .filter(({ other, cost }) => other !== fn && (cost > 0 || !stacks().exact));
    const list = table({
      ...{ id: key, label: title, rows, sort: "cost", open: (row) => choose(row.other), empty: `No ${direction}.` },
      columns: [
        costColumn("cost", graph.metric.name, (row) => row.cost, whole),
        countColumn("distance", "Distance", (row) => row.distance, rows),
        functionColumn("Function", (row) => row.other),
        locationColumn((row) => row.other),
      ],
    });
    return [note(explanation, provenance(stacks())), shortfall(selection), list];
  };
  return { key, title, draw };
}

export const allCallersView = reachView("callers", "This function's cost beneath each caller.");
export const allCalleesView = reachView("callees", "Each callee's cost beneath this function.");

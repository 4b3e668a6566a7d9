// The flat profile.

import { sum } from "../model/costs.js";
import {
  costColumn,
  countColumn,
  functionColumn,
  inclusiveColumn,
  locationColumn,
  secondColumn,
} from "../widgets/columns.js";
import { listSubject, narrow } from "../widgets/groups.js";
import { openFromList } from "../widgets/shell.js";
import { table } from "../widgets/table.js";

/** @param {import("../model/selection.js").Selection} selection */
export function flatProfile(selection) {
  const { functions, total } = selection.graph;
  const { listed, groups, rank } = narrow(functions, () => [
    costColumn("self", "Self", (group) => sum(group.members, (fn) => fn.self), total),
  ]);
  const list = table({
    ...{ id: "flat", label: "Functions", rows: listed, sort: "self", empty: "No function matches." },
    ...{ current: selection.fn, open: openFromList, subject: listSubject(), rank },
    columns: [
      costColumn("self", "Self", (fn) => fn.self, total),
      inclusiveColumn((fn) => fn, total),
      secondColumn(selection, (fn) => fn.selfCosts, { kind: "Self", whole: selection.graph.totals }),
      countColumn("calls", "Calls", (fn) => fn.calls, listed),
      functionColumn("Function", (fn) => fn),
      locationColumn((fn) => fn),
    ],
  });
  return [groups, list];
}

// The groups of functions that call each other.

import { go, setting } from "../core/state.js";
import { greatest, groupBy, sum } from "../model/costs.js";
import {
  choosing,
  costColumn,
  countColumn,
  functionColumn,
  inclusiveColumn,
  locationColumn,
  textColumn,
} from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { Fn } from "../model/graph.js" */

/** @param {Fn} fn */
function entries(fn) {
  return fn.callers.filter((arc) => arc.caller.cycle !== fn.cycle);
}

/** @param {number} number @param {Fn[]} members */
function summarise(number, members) {
  const self = sum(members, (fn) => fn.self);
  const leaving = members.flatMap((fn) => fn.callees).filter((arc) => arc.callee.cycle !== number);
  const calls = sum(members.flatMap(entries), (arc) => arc.count);
  const chief = /** @type {Fn} */ (greatest(members, (fn) => fn.inclusive));
  return { number, members, self, inclusive: self + sum(leaving, (arc) => arc.cost), calls, chief };
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const cyclesView = {
  key: "cycles",
  title: "Call cycles",
  global: true,
  draw({ graph: { functions, total } }) {
    const inCycles = functions.filter((fn) => fn.cycle > 0);
    const rows = [...groupBy(inCycles, (fn) => fn.cycle)].map(([number, members]) => summarise(number, members));
    const current =
      rows.find(({ number }) => String(number) === setting("at")) ?? greatest(rows, (row) => row.inclusive);
    const cycles = table({
      ...{ id: "cycles", label: "Cycles", rows, current, sort: "inclusive", open: (row) => go({ at: row.number }) },
      columns: [
        textColumn("name", "Cycle", (row) => `cycle ${row.number}`, "90px"),
        costColumn("self", "Self", (row) => row.self, total),
        costColumn("inclusive", "Incl.", (row) => row.inclusive, total),
        countColumn("calls", "Calls into it", (row) => row.calls, rows),
        countColumn("members", "Functions", (row) => row.members.length, rows),
        { ...functionColumn("Costliest function", (row) => ({ ...row.chief, cycle: 0 })), key: "chief" },
      ],
    });
    const members = current?.members ?? [];
    const list = table({
      ...{ id: "members", label: "Members", rows: members, sort: "inclusive", subject: setting("at") },
      open: (fn) => go({ ...choosing(fn), view: null }),
      columns: [
        costColumn("self", "Self", (fn) => fn.self, total),
        inclusiveColumn((fn) => fn, total),
        countColumn("calls", "Calls from outside", (fn) => sum(entries(fn), (arc) => arc.count), members),
        functionColumn("Member", (fn) => fn),
        locationColumn((fn) => fn),
      ],
    });
    return [note("Functions that call each other, directly or not. Each cycle's cost is counted once."), cycles, list];
  },
};

// Choosing among the parts, threads and processes of a profile.

import { html } from "../core/dom.js";
import { go, link } from "../core/state.js";
import { groupBy, measure, sum } from "../model/costs.js";
import { partsSetting } from "../model/selection.js";
import { costColumn, textColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { Part } from "../data.js" */
/** @typedef {{ label: string, level: string, members: number[], text: string }} PartRow */

/**
 * A row for each process, thread and part, leaving out the levels that do not divide anything.
 * @param {Part[]} parts
 * @returns {PartRow[]}
 */
function outline(parts) {
  /** @param {number} index @returns {PartRow} */
  const partRow = (index) => {
    const { part, descriptions } = parts[index];
    const text = descriptions.find(([key]) => key === "Trigger")?.[1] ?? "";
    return { label: `Part ${part ?? index + 1}`, level: "part", members: [index], text };
  };
  /** @param {number[]} members */
  const threadRows = (members) =>
    [...groupBy(members, (index) => parts[index].thread)].flatMap(([thread, own]) => {
      const rows = own.map(partRow);
      if (thread === null) return rows.length > 1 ? rows : [];
      if (rows.length === 1)
        return [{ ...rows[0], label: `Thread ${thread}, ${rows[0].label.toLowerCase()}`, level: "thread" }];
      return [{ label: `Thread ${thread}`, level: "thread", members: own, text: "" }, ...rows];
    });
  return [...groupBy(parts.keys(), (index) => `${parts[index].pid} ${parts[index].command}`).values()].flatMap(
    (members) => {
      const { pid, command } = parts[members[0]];
      return [
        { label: `Process ${pid ?? ""}`, level: "process", members, text: command ?? "" },
        ...threadRows(members),
      ];
    },
  );
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const partsView = {
  key: "parts",
  title: "Parts",
  global: true,
  draw({ fn, graph: { data, metric, selected } }) {
    const totals = data.parts.map((part) => measure(metric, part.totals));
    const chosen = data.parts.map((part) => measure(metric, part.functions.find(([id]) => id === fn.id)?.[3] ?? []));
    const whole = sum(totals, (total) => total);
    const isOn = (/** @type {PartRow} */ row) => row.members.every((index) => selected.has(index));
    const show = (/** @type {number[]} */ parts) => go({ parts: partsSetting(parts, totals.length) });
    /** @param {PartRow} row */
    const flip = (row) => {
      const next = new Set(selected);
      const method = isOn(row) ? "delete" : "add";
      for (const index of row.members) next[method](index);
      if (next.size > 0) show([...next]);
    };
    /** @param {PartRow} row */
    const box = (row) => {
      const click = (/** @type {MouseEvent} */ event) => {
        event.preventDefault();
        event.stopPropagation();
        flip(row);
      };
      const input = html("input", {
        type: "checkbox",
        checked: isOn(row),
        tabindex: -1,
        "aria-label": row.label,
        click,
      });
      input.indeterminate = !isOn(row) && row.members.some((index) => selected.has(index));
      return input;
    };
    const list = table({
      ...{ id: "parts", label: "Parts", rows: outline(data.parts), subject: "", rowClass: (row) => row.level },
      open: (row, event) => (event.ctrlKey || ("key" in event && event.key === " ") ? flip(row) : show(row.members)),
      columns: [
        { key: "on", title: "", width: "36px", cell: box },
        textColumn("label", "Part", (row) => row.label, "170px"),
        costColumn("cost", metric.name, (row) => sum(row.members, (index) => totals[index]), whole),
        {
          ...costColumn("chosen", "Chosen function", (row) => sum(row.members, (index) => chosen[index]), whole),
          hint: `Inclusive cost of ${fn.name}`,
        },
        textColumn("text", "Command or trigger", (row) => row.text),
      ],
    });
    const all = link({ parts: null }, { id: "all-parts" }, "Select all");
    return [note("Every view shows the ticked parts. Click a row to see it alone.", all), list];
  },
};

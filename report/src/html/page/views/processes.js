// The processes of a run, each below the one that started it.

import { html } from "../core/dom.js";
import { go, link } from "../core/state.js";
import { measure } from "../model/costs.js";
import { partsSetting } from "../model/selection.js";
import { costColumn, textColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const processesView = {
  key: "processes",
  title: "Processes",
  global: true,
  draw({ graph: { data, metric, selected } }) {
    const rows = data.processes;
    const whole = rows.reduce((sum, row) => sum + measure(metric, row.own), 0);
    const list = table({
      ...{ id: "processes", label: "Processes", rows, subject: "" },
      current: rows.find(({ parts }) => parts.length === selected.size && parts.every((part) => selected.has(part))),
      open: ({ parts }) => go({ parts: partsSetting(parts, data.parts.length) }),
      columns: [
        costColumn("self", "Self", (row) => measure(metric, row.own), whole),
        costColumn("inclusive", "Incl.", (row) => measure(metric, row.inclusive), whole),
        textColumn("pid", "Process", (row) => String(row.pid ?? ""), "80px"),
        {
          ...{ key: "command", title: "Command", width: "minmax(200px,1fr)" },
          cell: ({ command, depth }) => html("span", { title: command, style: `margin-left:${16 * depth}px` }, command),
        },
      ],
    });
    const all = link({ parts: null }, {}, "Select all");
    return [note("Incl. adds the processes below. Click one to see it alone in every view.", all), list];
  },
};

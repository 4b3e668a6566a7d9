// The live bytes over time, and the allocation stacks.

import { html, svg } from "../core/dom.js";
import { count } from "../core/format.js";
import { go, setting } from "../core/state.js";
import { greatest, groupBy, measure } from "../model/costs.js";
import { costColumn, frameColumn, textColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { PLOT, plotFrame } from "../widgets/plot.js";
import { table } from "../widgets/table.js";

/** @import { AllocationStack, Part } from "../data.js" */

const FIGURES = ["Allocs", "AllocBytes", "PeakBytes", "EndBytes", "Short-lived", "Grown"];
const MOST_PROCESSES = 4;

/**
 * The solid area is what was live at each snapshot, and the pale one the most in between.
 * @param {Part[]} parts Those of one process.
 * @param {number} width
 */
function plot(parts, width) {
  const live = parts.flatMap((part) => part.live).sort((a, b) => a[0] - b[0]);
  const [end, highest] = [live.at(-1)?.[0] || 1, greatest(live, (it) => it[2])?.[2] ?? 0];
  const caption = `Live bytes of process ${parts[0].pid} by instructions executed; at most ${count(highest)}`;
  const frame = { caption, width, height: PLOT.height - 40, end, highest: highest || 1, hasScale: true };
  return plotFrame(frame, (x, y) => {
    const [start, close] = [`M${x(live[0][0])} ${y(0)}`, `V${y(0)}Z`];
    const most = live.map(([time, , highest]) => `V${y(highest)}H${x(time)}`).join("");
    const level = live.map(([time, bytes]) => `H${x(time)}V${y(bytes)}`).join("");
    return [
      svg("path", { class: "live most", d: start + most + close }),
      svg("path", { class: "live", d: start + level + close }),
    ];
  });
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const heapView = {
  key: "heap",
  title: "Heap",
  global: true,
  draw({ graph: { data, parts, metric } }, { width }) {
    const processes = [
      ...groupBy(
        parts.filter((part) => part.live.length > 1),
        (part) => part.pid,
      ).values(),
    ];
    const peak = (/** @type {Part[]} */ own) =>
      Math.max(...own.map((part) => greatest(part.live, (it) => it[2])?.[2] ?? 0));
    const plots = processes.sort((a, b) => peak(b) - peak(a)).slice(0, MOST_PROCESSES);
    const total = (/** @type {number} */ figure) => {
      const event = data.metrics.find(({ name }) => name === FIGURES[figure < 4 ? figure : 0]);
      return data.parts.reduce((sum, part) => sum + (event ? measure(event, part.totals) : 0), 0);
    };
    const [rows, sort] = [data.allocations, FIGURES.includes(metric.name) ? metric.name : "AllocBytes"];
    const current =
      rows[Number.parseInt(setting("at"), 10)] ?? greatest(rows, (row) => row.figures[FIGURES.indexOf(sort)]);
    const figure = (/** @type {string} */ name, /** @type {number} */ at) =>
      costColumn(name, name, (/** @type {AllocationStack} */ row) => row.figures[at], total(at));
    const stacks = table({
      ...{ id: "allocations", label: "Allocation stacks", rows, current, sort, subject: "" },
      open: (row) => go({ at: rows.indexOf(row) }),
      columns: [frameColumn("Allocated in", (row) => row.frames[0]), ...FIGURES.map(figure)],
    });
    const calls = table({
      ...{ id: "allocation-stack", label: "Its calls", rows: current?.frames ?? [], subject: setting("at") },
      columns: [
        textColumn("name", "The chosen stack, newest call first", ([name]) => name, "minmax(120px,3fr)"),
        textColumn("place", "Where", ([, , place]) => place),
      ],
    });
    return [
      note("Stacks are of the whole run. Short-lived blocks are freed within 500 instructions; Grown counts reallocs."),
      html("div", { id: "plots", class: "canvas" }, ...plots.map((own) => plot(own, width - 20))),
      stacks,
      calls,
    ];
  },
};

// How the cost of the chosen function changed, line by line.

import { html } from "../core/dom.js";
import { readDetail } from "../core/embedded.js";
import { setting } from "../core/state.js";
import { greatest, groupBy } from "../model/costs.js";
import { reasonColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { fileHeading } from "../widgets/listing.js";
import { table } from "../widgets/table.js";
import { changeColumns, growth, measureBoth } from "./changes.js";

/** @import { Costs, LineChange, Pair } from "../data.js" */
/** @typedef {{ kind: string, lines: Pair<number | null>, text: string, cost: Pair<number> | null, costs?: Pair<Costs> }} LineRow */

/** @type {Pair<null>} */
const NO_LINES = [null, null];

/** @param {Pair<number | null>} lines */
function whyBlank([old, current]) {
  if (!old && !current) return "(code that the compiler gave no line)";
  return current ? "(no source text)" : "(a line that ran only before; its text is gone)";
}

/** @type {import("../widgets/shell.js").View<import("./changes.js").Comparison>} */
export const changedLinesView = {
  key: "lines",
  title: "Lines",
  async draw({ data, fn, metric }) {
    const changes = /** @type {LineChange[]} */ (await readDetail(data.shards, fn.id));
    const inclusive = setting("cost") === "inclusive" ? 1 : 0;
    /** @type {LineRow[]} */
    const rows = [...groupBy(changes, ({ file }) => file)].flatMap(([file, own]) => [
      { kind: "heading", lines: NO_LINES, text: fileHeading(data, file), cost: null },
      ...own.flatMap(({ lines, text, costs, inlined }) => [
        {
          kind: "code",
          lines,
          text: text ?? whyBlank(lines),
          cost: costs && measureBoth(metric, costs[inclusive]),
          costs: costs?.[inclusive],
        },
        ...(inlined
          ? [{ kind: "inlined", lines: NO_LINES, text: `with code inlined from ${inlined}`, cost: null }]
          : []),
      ]),
    ]);
    const longest = rows.reduce((most, { text }) => Math.max(most, text.length), 0);
    /** @param {string} title @param {0 | 1} side @returns {import("../widgets/table.js").Column<LineRow>} */
    const lineColumn = (title, side) => {
      const cell = (/** @type {LineRow} */ row) => String(row.lines[side] || "");
      return { key: side ? "label" : "old-label", title, width: "58px", numeric: true, cell };
    };
    const what = inclusive ? "The cost of each line with its calls." : "The self cost of each line.";
    return [
      note(`${what} Lines without figures did not run, and are there to be read.`),
      table({
        ...{ id: "lines", label: "Lines", rows, rowClass: (row) => row.kind, empty: "This function has no self cost." },
        current: greatest(rows, ({ cost }) => (cost ? Math.abs(growth(cost)) : -1)),
        columns: [
          ...changeColumns((row) => row.cost, rows),
          reasonColumn(metric, (row) => row.costs ?? null),
          lineColumn("Was", 0),
          lineColumn("Line", 1),
          {
            ...{ key: "text", title: "Source", width: `minmax(${Math.min(longest * 7.6 + 20, 2000)}px,1fr)` },
            cell: (row) => html("span", { class: "text" }, row.text),
          },
        ],
      }),
    ];
  },
};

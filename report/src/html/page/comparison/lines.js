// How the self cost of the chosen function changed, line by line.

import { html } from "../core/dom.js";
import { readDetail } from "../core/embedded.js";
import { greatest, groupBy } from "../model/costs.js";
import { fileHeading } from "../widgets/listing.js";
import { table } from "../widgets/table.js";
import { changeColumns, growth, measureBoth } from "./changes.js";

/** @import { LineChange, Pair } from "../data.js" */
/** @typedef {{ kind: string, lines: Pair<number | null>, text: string, cost: Pair<number> | null }} LineRow */

/** @type {import("../widgets/shell.js").View<import("./changes.js").Comparison>} */
export const changedLinesView = {
  key: "lines",
  title: "Lines",
  async draw({ data, fn, metric }) {
    const changes = /** @type {LineChange[]} */ (await readDetail(data.shards, fn.id));
    /** @type {LineRow[]} */
    const rows = [...groupBy(changes, ([file]) => file)].flatMap(([file, own]) => [
      { kind: "heading", lines: [null, null], text: fileHeading(data, file), cost: null },
      ...own.map(([, lines, text, costs]) => ({
        kind: "code",
        lines,
        text: text ?? "",
        cost: costs && measureBoth(metric, costs),
      })),
    ]);
    const longest = rows.reduce((most, { text }) => Math.max(most, text.length), 0);
    /** @param {string} title @param {0 | 1} side @returns {import("../widgets/table.js").Column<LineRow>} */
    const lineColumn = (title, side) => {
      const cell = (/** @type {LineRow} */ row) => String(row.lines[side] || "");
      return { key: side ? "label" : "old-label", title, width: "58px", numeric: true, cell };
    };
    return [
      table({
        ...{ id: "lines", label: "Lines", rows, rowClass: (row) => row.kind, empty: "This function has no self cost." },
        current: greatest(rows, ({ cost }) => (cost ? Math.abs(growth(cost)) : -1)),
        columns: [
          ...changeColumns((row) => row.cost, rows),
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

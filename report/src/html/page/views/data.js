// Misses by the data that they touched.

import { added, groupBy, measure, sum } from "../model/costs.js";
import { costColumn, countColumn, textColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/** @import { DataCost } from "../data.js" */

/**
 * Each part gives the size of its data so far, so sizes do not add up as costs do.
 * @param {DataCost[]} same
 */
function combine(same) {
  const most = (/** @type {"bytes" | "blocks"} */ field) =>
    same.reduce((found, item) => Math.max(found, item[field]), 0);
  return {
    ...same[0],
    bytes: most("bytes"),
    blocks: most("blocks"),
    costs: same.map(({ costs }) => costs).reduce(added),
  };
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const dataView = {
  key: "data",
  title: "Data",
  global: true,
  draw({ graph }) {
    const items = graph.parts.flatMap((part) => part.data);
    const rows = [...groupBy(items, ({ kind, name }) => `${kind} ${name}`).values()].map(combine);
    rows.sort((a, b) => (a.name < b.name ? -1 : 1));
    const { metrics, dataMetrics } = graph.data;
    const usual = dataMetrics.flatMap((name) => metrics.filter((metric) => metric.name === name));
    const columns = [...new Set([graph.metric, ...usual, ...metrics.filter((metric) => metric.formula === null)])]
      .map((metric) => ({ metric, total: sum(rows, ({ costs }) => measure(metric, costs)) }))
      .filter(({ total }) => total > 0)
      .map(({ metric, total }) => ({
        ...costColumn(metric.name, metric.name, (/** @type {DataCost} */ row) => measure(metric, row.costs), total),
        hint: metric.longName ?? undefined,
      }));
    const sort = columns[0]?.key ?? "bytes";
    const list = table({
      ...{ id: "data", label: "Data", rows, sort, subject: "" },
      columns: [
        textColumn("kind", "Kind", (row) => row.kind, "64px"),
        textColumn("name", "Data", (row) => row.name, "minmax(240px,1fr)"),
        countColumn("bytes", "Bytes", (row) => row.bytes || null, rows),
        countColumn("blocks", "Blocks", (row) => row.blocks, rows),
        ...columns,
      ],
    });
    return [note("Misses by what they touched. Heap blocks are named after where they were allocated."), list];
  },
};

// How every event changed, for the chosen function or for the whole run.

import { go, setting } from "../core/state.js";
import { textColumn } from "../widgets/columns.js";
import { table } from "../widgets/table.js";
import { changeColumns, costsOf, eachSide, measureBoth } from "./changes.js";

/** @import { Comparison } from "./changes.js" */

/** @param {Comparison} comparison @param {import("../data.js").Pair<import("../data.js").Costs>} costs */
function changedEvents({ data: { metrics }, metric }, costs) {
  return table({
    ...{ id: "events", label: "Events", rows: metrics, current: metric, open: ({ name }) => go({ event: name }) },
    columns: [
      textColumn("name", "Event", ({ name }) => name, "110px"),
      ...changeColumns((each) => measureBoth(each, costs), metrics, { bars: false }),
      textColumn("meaning", "Meaning", ({ longName }) => longName ?? ""),
    ],
  });
}

/** @type {import("../widgets/shell.js").View<Comparison>} */
export const changedEventsView = {
  key: "events",
  title: "Events",
  draw: (comparison) => [changedEvents(comparison, costsOf(comparison.fn.figures, setting("cost")))],
};

/** @type {import("../widgets/shell.js").View<Comparison>} */
export const totalsView = {
  key: "totals",
  title: "Totals",
  global: true,
  draw(comparison) {
    const { runs } = comparison.data;
    return [
      changedEvents(
        comparison,
        eachSide(runs, (run) => run.totals),
      ),
    ];
  },
};

// Every event and rate of the chosen function.

import { html } from "../core/dom.js";
import { boundMark, count, percent } from "../core/format.js";
import { go } from "../core/state.js";
import { measure } from "../model/costs.js";
import { countColumn, textColumn } from "../widgets/columns.js";
import { table } from "../widgets/table.js";

/** @import { Costs, Metric } from "../data.js" */

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const eventsView = {
  key: "events",
  title: "Events",
  draw({ fn, graph }) {
    const rows = [...graph.data.metrics, ...graph.data.rates];
    /** @param {string} key @param {string} title @param {Costs} costs */
    const pair = (key, title, costs, mark = "") => {
      const cell = (/** @type {Metric} */ metric) => {
        const whole = metric.per ? measure({ terms: metric.per }, costs) : measure(metric, graph.totals);
        const share = percent(measure(metric, costs), whole);
        return html("span", { class: "bar", style: `--share:${share}` }, (metric.per ? "" : mark) + share);
      };
      return [
        {
          ...countColumn(
            key,
            title,
            (/** @type {Metric} */ metric) => (metric.per ? null : measure(metric, costs)),
            rows,
          ),
          cell: (/** @type {Metric} */ metric) => (metric.per ? null : mark + count(measure(metric, costs))),
        },
        {
          key: `${key}-share`,
          title: "%",
          hint: "Of the event's total, or a rate",
          width: "80px",
          numeric: true,
          cell,
        },
      ];
    };
    const meaning = (/** @type {Metric} */ { longName, formula }) => [longName, formula].filter(Boolean).join(" = ");
    return [
      table({
        ...{ id: "events", label: "Events", rows, current: graph.metric },
        open: (metric) => metric.per || go({ event: metric.name }),
        columns: [
          textColumn("name", "Event", (metric) => metric.name, "110px"),
          ...pair("self", "Self", fn.selfCosts),
          ...pair("inclusive", "Inclusive", fn.inclusiveCosts, boundMark(fn)),
          textColumn("meaning", "Meaning", meaning),
        ],
      }),
    ];
  },
};

// The page for a comparison of two profiles.

import { html } from "../core/dom.js";
import { pageFacts, runFacts } from "../views/about.js";
import { menu } from "../widgets/controls.js";
import { figure, start } from "../widgets/shell.js";
import { changedCallsView } from "./calls.js";
import { changeText, compare, costsOf, eachSide, isAlone, measureBoth } from "./changes.js";
import { changedEventsView, totalsView } from "./events.js";
import { changedFunctions } from "./functions.js";
import { changedLinesView } from "./lines.js";

/** @import { Comparison } from "./changes.js" */

/** About has the rest. */
const MOST_NOTICES = 3;

/** @type {import("../widgets/shell.js").View<Comparison>} */
const runsView = {
  key: "about",
  title: "About",
  global: true,
  draw({ data }) {
    const runs = ["Old", "New"].flatMap((side, index) => [
      html("h3", {}, `${side}: ${data.labels[index]}`),
      runFacts(data.runs[index]),
    ]);
    return [html("div", { id: "about", class: "prose" }, ...runs, ...pageFacts(data))];
  },
};

/** @param {import("../data.js").ComparisonData} data */
export function showComparison(data) {
  document.body.classList.add("comparison");
  const totals = eachSide(data.runs, (run) => run.totals);
  start({
    data,
    select: () => compare(data),
    views: [changedLinesView, changedCallsView, changedEventsView, totalsView, runsView],
    controls: () => [
      menu("cost", "Compare", [
        ["", "self cost"],
        ["inclusive", "inclusive cost"],
      ]),
    ],
    list: changedFunctions,
    notices: [...data.failures.map((text) => `Over the limit: ${text}`), ...data.warnings.slice(0, MOST_NOTICES)],
    figures: ({ fn, metric }) => [
      figure("Self", changeText(measureBoth(metric, costsOf(fn.figures, "self")), isAlone(fn))),
      figure("Inclusive", changeText(measureBoth(metric, costsOf(fn.figures, "inclusive")), isAlone(fn))),
      figure(
        "Calls",
        changeText(
          eachSide(fn.figures, (side) => side?.[0] ?? 0),
          isAlone(fn),
        ),
      ),
      data.renamed[fn.id] !== undefined && figure("Was", data.renamed[fn.id] ?? ""),
    ],
    status: ({ metric }) => [figure(`Total ${metric.name}`, changeText(measureBoth(metric, totals)))],
    up({ fn }) {
      const call = data.calls.find(([caller, callee]) => callee === fn.id && caller !== fn.id);
      return call && { id: call[0] };
    },
  });
}

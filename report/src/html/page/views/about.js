// Where the profile came from, its totals, and which source files the page contains.

import { html } from "../core/dom.js";
import { count } from "../core/format.js";
import { measure, metricLabel } from "../model/costs.js";
import { facts, warning } from "../widgets/controls.js";

/** @param {import("../data.js").Run} run */
export function runFacts({ command, creator, pid, descriptions }) {
  return facts([["Command", command], ["Process", pid], ["Recorded by", creator], ...descriptions]);
}

/** @param {import("../data.js").ProfileData | import("../data.js").ComparisonData} data */
export function pageFacts({ embedded, generator, names, warnings, withSource }) {
  const text = withSource
    ? "Anyone who gets this page can read text from these files. Write it with --no-source to leave them out."
    : "This page was written with --no-source and contains no source text.";
  const files = embedded.map((file) => names[file]).sort();
  return [
    html("h3", {}, "This page"),
    ...warnings.map((text) => warning(text)),
    html("p", {}, `Written by ${generator}. `, withSource && files.length === 0 ? "It contains no source text." : text),
    html("pre", { id: "embedded" }, files.join("\n")),
  ];
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const aboutView = {
  key: "about",
  title: "About",
  global: true,
  draw({ graph: { data, parts, totals } }) {
    return [
      html(
        "div",
        { id: "about", class: "prose" },
        html("h3", {}, parts.length > 1 ? "The first selected part" : "The run"),
        runFacts(parts[0]),
        html("h3", {}, "Totals"),
        facts(data.metrics.map((metric) => [metricLabel(metric), count(measure(metric, totals))])),
        ...pageFacts(data),
      ),
    ];
  },
};

// Cost over time, coloured by the function that ran most.

import { html, svg } from "../core/dom.js";
import { count } from "../core/format.js";
import { go, linkAttributes } from "../core/state.js";
import { greatest, groupBy, measure, metricLabel, sum } from "../model/costs.js";
import { choosing, colourOf, costColumn, countColumn, functionColumn } from "../widgets/columns.js";
import { note, nothing } from "../widgets/controls.js";
import { PLOT, plotFrame } from "../widgets/plot.js";
import { table } from "../widgets/table.js";

/** @import { Costs, Metric } from "../data.js" */
/** @import { Fn, Graph } from "../model/graph.js" */
/** @typedef {{ start: number, end: number, fn: Fn, costs: Costs }} Sample */

const BAND_HEIGHT = 70;
/** What is plotted when only instructions have been chosen, as far as the profile has it. */
const TELLING = ["D1m", "L1m", "Bm", "Ge"];
const NARROWEST_BAR = 3;
const MOST_SERIES = 12;

/**
 * The samples of each process and thread.
 * @param {Graph} graph
 */
function seriesOf(graph) {
  const sampled = graph.parts.filter((part) => part.timeline.length > 0);
  const byThread = groupBy(
    sampled,
    ({ pid, thread }) => `process ${pid}${thread === null ? "" : `, thread ${thread}`}`,
  );
  return [...byThread].map(([name, parts]) => ({
    name,
    samples: parts
      .flatMap((part) => part.timeline)
      .map(([start, end, fn, costs]) => ({ start, end, fn: graph.all[fn], costs })),
  }));
}

/**
 * Joins neighbouring samples until bars are wide enough to see. A bar's height is its cost per 1,000 of its own
 * instructions, which are the first event. Other threads, or a pause in collection, may have had the rest of its time.
 * @param {Sample[]} samples
 * @param {Metric} metric
 * @param {number} span Instructions in the narrowest bar.
 */
function bars(samples, metric, span) {
  return [...groupBy(samples, ({ start }) => Math.floor(start / span)).values()].map((joined) => {
    const length = (/** @type {Sample[]} */ some) => sum(some, ({ costs }) => costs[0] ?? 0);
    const [fn] = greatest(
      groupBy(joined, (sample) => sample.fn),
      ([, own]) => length(own),
    ) ?? [joined[0].fn];
    const value = sum(joined, ({ costs }) => measure(metric, costs));
    return {
      start: joined[0].start,
      end: joined[joined.length - 1].end,
      fn,
      value,
      rate: (1000 * value) / (length(joined) || 1),
    };
  });
}

/** @param {Metric} metric */
function isInstructions({ terms }) {
  return terms.length === 1 && terms[0][1] === 0;
}

/**
 * Instructions per instruction would be a flat block, so they are a low band of colours.
 * @param {Sample[]} samples
 * @param {Metric} metric
 * @param {{ caption: string, width: number, end: number }} frame
 */
function plot(samples, metric, { caption, width, end }) {
  const height = isInstructions(metric) ? BAND_HEIGHT : PLOT.height;
  const shown = bars(samples, metric, (end * NARROWEST_BAR) / (width - PLOT.left - PLOT.right));
  const highest = greatest(shown, (bar) => bar.rate)?.rate || 1;
  return plotFrame({ caption, width, height, end, highest, hasScale: !isInstructions(metric) }, (x, y) =>
    shown.map(({ start, end, fn, value, rate }) => {
      const across = { x: x(start), width: Math.max(1, x(end) - x(start)) };
      return svg(
        "a",
        { ...linkAttributes({ ...choosing(fn), view: null }), style: colourOf(fn), class: "sample", tabindex: -1 },
        svg("title", {}, `${fn.name}\n${count(value)} ${metric.name} in instructions ${count(start)} to ${count(end)}`),
        svg("rect", { ...across, y: PLOT.top, height: y(0) - PLOT.top, class: "backdrop" }),
        svg("rect", { ...across, y: y(rate), height: y(0) - y(rate) }),
      );
    }),
  );
}

/** @param {Sample[]} samples @param {Graph} graph */
function legend(samples, { metric, total }) {
  const rows = [...groupBy(samples, (sample) => sample.fn)].map(([fn, own]) => ({ fn, own }));
  return table({
    ...{ id: "dominant", label: "Dominant functions", rows, sort: "cost" },
    open: ({ fn }) => go({ ...choosing(fn), view: null }),
    columns: [
      costColumn("cost", `${metric.name} in them`, ({ own }) => sum(own, ({ costs }) => measure(metric, costs)), total),
      countColumn("intervals", "Intervals", ({ own }) => own.length, rows),
      countColumn(
        "first",
        "First at",
        ({ own }) => own.reduce((first, { start }) => Math.min(first, start), own[0].start),
        rows,
      ),
      functionColumn("Dominant function", ({ fn }) => fn),
    ],
  });
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const timelineView = {
  key: "timeline",
  title: "Timeline",
  global: true,
  draw({ graph, second }, { width }) {
    const series = seriesOf(graph);
    if (series.length === 0) return [nothing("The selected parts have no timeline.")];
    const end = series.flatMap(({ samples }) => samples).reduce((last, sample) => Math.max(last, sample.end), 1);
    const telling = TELLING.flatMap((name) => graph.data.metrics.filter((metric) => metric.name === name)).slice(0, 1);
    const metrics = [graph.metric, second ?? (isInstructions(graph.metric) ? telling : [])].flat();
    const plots = series.slice(0, MOST_SERIES).flatMap(({ name, samples }) =>
      metrics.map((metric) => {
        const what = isInstructions(metric) ? "What ran" : `${metricLabel(metric)}, per 1,000 instructions`;
        return plot(samples, metric, {
          caption: series.length > 1 ? `${what} (${name})` : what,
          width: width - 20,
          end,
        });
      }),
    );
    const more =
      series.length > MOST_SERIES && ` The first ${MOST_SERIES} threads are plotted; choose others in Parts.`;
    return [
      note("Time is instructions executed. The colour is the function that ran most.", more),
      html("div", { id: "plots", class: "canvas" }, ...plots),
      legend(
        series.flatMap(({ samples }) => samples),
        graph,
      ),
    ];
  },
};

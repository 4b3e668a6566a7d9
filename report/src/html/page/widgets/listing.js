// Source lines or instructions with their costs, calls and jumps.

import { html, svg } from "../core/dom.js";
import { count, counted } from "../core/format.js";
import { go, setting } from "../core/state.js";
import { added, entry, greatest, measure } from "../model/costs.js";
import { choose, costColumn, functionLabel, secondColumn } from "./columns.js";
import { table } from "./table.js";

/** @import { Code, Costs, Target } from "../data.js" */
/** @import { Fn } from "../model/graph.js" */
/** @import { Selection } from "../model/selection.js" */

/** @typedef {{ fn: Fn, key: string, label: string, taken: number, executed: number | null }} Jump */

/**
 * What happened at one line or instruction.
 * @typedef {object} Site
 * @property {Costs | null} costs
 * @property {Map<string, Costs>} inlined How much of that is the code of each library function.
 * @property {Map<Fn, { count: number, costs: Costs }>} calls
 * @property {Map<string, Jump>} jumps
 */

/**
 * @typedef {object} ListingRow
 * @property {"code" | "inlined" | "call" | "jump" | "heading" | "gap"} kind
 * @property {string} [key] What the setting `at` calls it.
 * @property {string} [label] Its line number or address.
 * @property {string} [text]
 * @property {string} [aside]
 * @property {Costs | null} [costs]
 * @property {boolean} [isBound]
 * @property {Fn} [fn]
 * @property {string} [target] The key of the row that a jump leads to.
 * @property {() => void} [open]
 */

/**
 * Sums the selected parts by line or by instruction.
 * @param {Selection} selection
 * @param {Code} code
 * @param {(place: Target | import("../data.js").Place) => string} keyOf
 * @param {(target: Target) => string} labelOf
 */
export function gatherSites({ graph }, code, keyOf, labelOf) {
  /** @type {Map<string, Site>} */
  const sites = new Map();
  const site = (/** @type {number} */ place) =>
    entry(sites, keyOf(code.places[place]), () => ({
      costs: null,
      inlined: new Map(),
      calls: new Map(),
      jumps: new Map(),
    }));
  /** @param {[number, ...unknown[]]} row */
  const selected = ([part]) => graph.selected.has(part);
  for (const [, place, costs] of code.costs.filter(selected)) {
    const [here, library] = [site(place), code.inlined[place]?.[2]];
    here.costs = added(here.costs ?? [], costs);
    if (library) here.inlined.set(library, added(here.inlined.get(library) ?? [], costs));
  }
  for (const [, place, callee, calls, costs] of code.calls.filter(selected)) {
    const call = entry(site(place).calls, graph.all[callee], () => ({ count: 0, costs: [] }));
    call.count += calls;
    call.costs = added(call.costs, costs);
  }
  for (const [, place, fn, target, taken, executed] of code.jumps.filter(selected)) {
    const fresh = () => ({ fn: graph.all[fn], key: keyOf(target), label: labelOf(target), taken: 0, executed: null });
    const jump = entry(site(place).jumps, `${fn} ${keyOf(target)} ${executed === null}`, fresh);
    jump.taken += taken;
    if (executed !== null) jump.executed = (jump.executed ?? 0) + executed;
  }
  return sites;
}

/**
 * A line or instruction, followed by a row for each of its calls and jumps.
 * @param {Selection} selection
 * @param {Omit<ListingRow, "kind">} row
 * @param {Site | undefined} site
 * @returns {ListingRow[]}
 */
export function siteRows(selection, row, site) {
  /** @type {ListingRow[]} */
  const rows = [{ ...row, kind: "code", costs: site?.costs }];
  const weight = (/** @type {Costs} */ costs) => measure(selection.graph.metric, costs);
  for (const [name, costs] of [...(site?.inlined ?? [])].sort(([, a], [, b]) => weight(b) - weight(a))) {
    rows.push({ kind: "inlined", text: `of it inlined from ${name}`, costs });
  }
  for (const [fn, call] of site?.calls ?? []) {
    // A recursive call holds the next, so together they count no more than all calls between the two functions.
    const arc = selection.fn.callees.find(({ callee }) => callee === fn);
    const costs = call.costs.map((value, event) => Math.min(value, arc?.costs[event] ?? 0));
    const text = call.count === 0 ? "an earlier call to " : `${counted(call.count, "call")} to `;
    rows.push({ kind: "call", text, costs, isBound: arc?.isBound, fn, open: () => choose(fn) });
  }
  for (const { fn, key, label, taken, executed } of site?.jumps.values() ?? []) {
    const local = fn === selection.fn;
    const times = executed === null ? counted(taken, "time") : `${count(taken)} of ${counted(executed, "time")}`;
    const text = `jumps ${times} to ${label}${local ? "" : " in "}`;
    rows.push({ kind: "jump", text, ...(local ? { target: key } : { fn }), open: () => go({ fn: fn.id, at: key }) });
  }
  return rows;
}

/**
 * A file's name, or why its text is missing.
 * @param {{ names: string[], sourceProblems: Record<number, string> }} data
 * @param {number} file
 */
export function fileHeading({ names, sourceProblems }, file) {
  return sourceProblems[file] ?? (names[file] === "???" ? "No line information" : names[file]);
}

/** The pixels that a row for a call needs, and those that are in view beside the costs in a small window. */
const NARROWEST_CALL = 380;
const WIDEST_CALL = 560;
const LANES = 8;
const LANE_WIDTH = 7;

/**
 * The arrows from jumps to their targets. Short ones take the inner lanes; those that find no lane are left out.
 * @param {ListingRow[]} rows
 * @returns {import("./table.js").Column<ListingRow> | undefined}
 */
function arrowColumn(rows) {
  const indexOf = new Map(rows.map((row, index) => [row.key, index]));
  const spans = rows.flatMap(({ target }, from) => {
    const to = target === undefined ? undefined : indexOf.get(target);
    return to === undefined ? [] : { from, to, top: Math.min(from, to), bottom: Math.max(from, to) };
  });
  /** @type {(typeof spans)[]} */
  const lanes = [];
  for (const span of spans.sort((a, b) => a.bottom - a.top - (b.bottom - b.top))) {
    const free = lanes.find((lane) => lane.every(({ top, bottom }) => bottom < span.top || top > span.bottom));
    if (free) free.push(span);
    else if (lanes.length < LANES) lanes.push([span]);
  }
  if (lanes.length === 0) return undefined;
  const width = lanes.length * LANE_WIDTH + 10;
  const position = new Map(rows.map((row, index) => [row, index]));
  const cell = (/** @type {ListingRow} */ row) => {
    const index = position.get(row) ?? 0;
    const strokes = lanes.map((lane, depth) => {
      const span = lane.find(({ top, bottom }) => top <= index && index <= bottom);
      if (!span) return null;
      const x = width - 8 - depth * LANE_WIDTH;
      const upright = `M${x} ${index === span.top ? 12 : 0}V${index === span.bottom ? 12 : 24}`;
      const end = index === span.from || index === span.to ? `M${x} 12H${width}` : "";
      const head = index === span.to ? "m-4 -3l4 3l-4 3" : "";
      return svg("path", { d: upright + end + head, class: span.to < span.from ? "backward" : "forward" });
    });
    return svg("svg", { class: "arrows", width, height: 24 }, ...strokes);
  };
  return { key: "arrows", title: "", width: `${width + 4}px`, cell };
}

/**
 * Opens at the row that the setting `at` names, or else at the costliest.
 * @param {Selection} selection
 * @param {{ id: string, labelTitle: string, textTitle: string, asideTitle?: string }} titles
 * @param {ListingRow[]} rows
 */
export function listing(selection, { id, labelTitle, textTitle, asideTitle }, rows) {
  const { metric } = selection.graph;
  const value = (/** @type {ListingRow} */ row) => (row.costs ? measure(metric, row.costs) : null);
  const longest = (/** @type {"label" | "text" | "aside"} */ field) =>
    rows.reduce((most, row) => Math.max(most, row[field]?.length ?? 0), labelTitle.length) * 7.6 + 20;
  const hottest = greatest(rows, (row) => (row.kind === "code" ? (value(row) ?? 0) : -1));
  const hot = (hottest && value(hottest)) || Number.POSITIVE_INFINITY;
  /** @param {ListingRow} row @param {number} room */
  const text = (row, room) => {
    const label = row.fn && functionLabel(row.fn, Math.min(room, WIDEST_CALL) - 24 - 7 * (row.text?.length ?? 0));
    return html("span", { class: "text" }, row.text, label);
  };
  const leastWidth = rows.some((row) => row.fn) ? NARROWEST_CALL : 0;
  return table({
    ...{ id, label: textTitle, rows, open: (row) => row.open?.() },
    current: rows.find((row) => row.key === setting("at")) ?? hottest,
    rowClass: (row) => `${row.kind}${row.kind === "code" && (value(row) ?? 0) >= hot / 2 ? " hot" : ""}`,
    columns: [
      costColumn("cost", metric.name, value, selection.whole, (row) => row),
      secondColumn(selection, (row) => row.costs ?? null, { subject: (row) => row }),
      { key: "label", title: labelTitle, width: `${longest("label")}px`, numeric: true, cell: (row) => row.label },
      arrowColumn(rows),
      {
        key: "text",
        title: textTitle,
        width: `minmax(${Math.min(Math.max(longest("text"), leastWidth), 2000)}px,1fr)`,
        cell: text,
      },
      !!asideTitle && { key: "aside", title: asideTitle, width: `${longest("aside")}px`, cell: (row) => row.aside },
    ],
  });
}

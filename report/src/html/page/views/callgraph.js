// The call graph around the chosen function.

import { html, svg } from "../core/dom.js";
import { boundMark, cost, count, counted, roughCount } from "../core/format.js";
import { distinctName } from "../core/names.js";
import { linkAttributes, setting } from "../core/state.js";
import { greatest } from "../model/costs.js";
import { callersFirst } from "../model/estimate.js";
import { far } from "../model/graph.js";
import { layOut } from "../model/layers.js";
import { choosing, colourOf, describe } from "../widgets/columns.js";
import { menu, note, toggle } from "../widgets/controls.js";

/** @import { Arc, Fn } from "../model/graph.js" */
/** @import { Slot } from "../model/layers.js" */
/** @import { Selection } from "../model/selection.js" */

const NODE_HEIGHT = 42;
const ROW_PITCH = 92;
const MARGIN = 48;
const LONGEST_LABEL = 30;
const MOST_EACH_WAY = 30;
/** The drawing shrinks to fit the window, but not below this. */
const SMALLEST_SCALE = 0.7;

/**
 * The calls that lead to the functions to draw, taking the costliest first.
 * @param {Fn} centre
 * @param {import("../model/stacks.js").Direction} direction
 * @param {number} depth
 * @param {number} least
 */
function explore(centre, direction, depth, least) {
  /** @type {Map<Fn, Arc | null>} */
  const reached = new Map([[centre, null]]);
  /** @param {Fn} fn @param {number} share The cost that it has in common with the centre. @param {number} distance */
  const steps = (fn, share, distance) =>
    (distance > depth ? [] : fn[direction])
      .map((arc) => ({ arc, distance, share: share * Math.min(1, arc.cost / (fn.inclusive || 1)) }))
      .filter((step) => step.share >= least);
  let frontier = steps(centre, centre.inclusive, 1);
  while (reached.size <= MOST_EACH_WAY) {
    frontier = frontier.filter(({ arc }) => !reached.has(far(arc, direction)));
    const best = greatest(frontier, (step) => step.share);
    if (!best) break;
    reached.set(far(best.arc, direction), best.arc);
    frontier = frontier.concat(steps(far(best.arc, direction), best.share, best.distance + 1));
  }
  return reached;
}

/** @param {Fn} centre */
function neighbourhood(centre) {
  const least = (centre.inclusive * Number(setting("least") || 5)) / 100;
  const found = [
    ...explore(centre, "callers", Number(setting("up") || 2), least),
    ...explore(centre, "callees", Number(setting("down") || 3), least),
  ];
  const functions = new Set(found.map(([fn]) => fn));
  const followed = new Set(found.map(([, arc]) => arc));
  const arcs = [...functions]
    .flatMap((fn) => fn.callees)
    .filter((arc) => functions.has(arc.callee) && (followed.has(arc) || arc.cost >= least));
  return { functions: callersFirst([...functions]), arcs };
}

/** @param {Fn} fn */
function label(fn) {
  return distinctName(fn, LONGEST_LABEL);
}

/** @param {Selection} selection @param {Fn} fn @param {Slot} slot */
function drawNode({ fn: centre, graph }, fn, { x, row, width }) {
  const y = row * ROW_PITCH;
  return svg(
    "a",
    { ...linkAttributes(choosing(fn)), class: fn === centre ? "node centre" : "node", style: colourOf(fn) },
    svg("title", {}, `${describe(fn)}\nInclusive ${boundMark(fn)}${count(fn.inclusive)}, self ${count(fn.self)}`),
    svg("rect", { x: x - width / 2, y, width, height: NODE_HEIGHT, rx: 6 }),
    svg("text", { x, y: y + 17, class: "name" }, label(fn)),
    svg("text", { x, y: y + 33 }, boundMark(fn) + cost(fn.inclusive, graph.total)),
  );
}

/** @param {Arc} arc @param {string} path @param {number} x @param {number} y @param {Fn} centre @param {boolean} back */
function drawArc(arc, path, x, y, centre, back) {
  const weight = 1 + 3.5 * Math.min(1, arc.cost / (centre.inclusive || 1));
  const head = back && arc.caller !== arc.callee ? "marker-start" : "marker-end";
  return svg(
    "g",
    { class: back ? "arc back" : "arc" },
    svg(
      "title",
      {},
      `${arc.caller.name} → ${arc.callee.name}\n${counted(arc.count, "call")}, ${boundMark(arc)}${count(arc.cost)}`,
    ),
    svg("path", { d: path, "stroke-width": back ? 1.5 : weight, [head]: "url(#arrowhead)" }),
    svg("text", { x, y }, `${roughCount(arc.count)}×`),
  );
}

/** @param {Arc} arc @param {Slot[]} route @param {Fn} centre @param {boolean} back */
function drawRoute(arc, route, centre, back) {
  // Ends lean towards where the arc goes, which keeps arcs that share a node apart.
  /** @param {Slot} slot @param {Slot} other */
  const port = ({ x, width }, other) =>
    x + Math.max(-width / 3, Math.min(width / 3, (other.x - x) / 5)) + (back ? width / 7 : 0);
  const hops = route.slice(1).map((to, index) => {
    const from = route[index];
    return { x0: port(from, to), y0: from.row * ROW_PITCH + NODE_HEIGHT, x1: port(to, from), y1: to.row * ROW_PITCH };
  });
  const curves = hops.map(({ x0, y0, x1, y1 }) => `${x0} ${y0}C${x0} ${y0 + 28} ${x1} ${y1 - 32} ${x1} ${y1 - 3}`);
  const { x0, y0, x1, y1 } = hops[hops.length - 1];
  return drawArc(arc, `M${curves.join("L")}`, (x0 + x1) / 2 + 5, (y0 + y1) / 2 + (back ? 12 : 0), centre, back);
}

/** @param {Arc} arc @param {Slot} slot @param {Fn} centre */
function drawLoop(arc, { x, row, width }, centre) {
  const [right, top] = [x + width / 2, row * ROW_PITCH];
  return drawArc(arc, `M${right} ${top + 10}c24 -10 24 30 3 22`, right + 4, top, centre, true);
}

/** @param {Selection} selection @param {import("../widgets/shell.js").Size} size */
function drawGraph(selection, size) {
  const { functions, arcs } = neighbourhood(selection.fn);
  const isBack = (/** @type {Arc} */ arc) => functions.indexOf(arc.caller) > functions.indexOf(arc.callee);
  /** @type {Map<Arc, [Fn, Fn]>} */
  const edges = new Map();
  for (const arc of arcs.filter(({ caller, callee }) => caller !== callee)) {
    edges.set(arc, isBack(arc) ? [arc.callee, arc.caller] : [arc.caller, arc.callee]);
  }
  const layout = layOut(functions, edges, (fn) => Math.max(110, label(fn).length * 7.3 + 20));
  const [width, height] = [layout.width + 2 * MARGIN, (layout.rows - 1) * ROW_PITCH + NODE_HEIGHT + MARGIN];
  const fitting = Math.min(1, (size.width - 20) / width, (size.height - 60) / height);
  const scale = setting("fit") ? fitting : Math.max(SMALLEST_SCALE, fitting);
  const marker = { id: "arrowhead", viewBox: "0 0 10 10", refX: 7, refY: 5, orient: "auto-start-reverse" };
  return svg(
    "svg",
    { id: "call-graph", viewBox: `${-MARGIN} ${-MARGIN / 2} ${width} ${height}`, width: width * scale },
    svg(
      "marker",
      { ...marker, markerUnits: "userSpaceOnUse", markerWidth: 11, markerHeight: 11 },
      svg("path", { d: "M0 0L10 5L0 10z" }),
    ),
    ...[...layout.routes].map(([arc, route]) => drawRoute(arc, route, selection.fn, isBack(arc))),
    ...[...layout.slots].flatMap(([fn, slot]) => [
      ...arcs.filter((arc) => arc.caller === fn && arc.callee === fn).map((arc) => drawLoop(arc, slot, selection.fn)),
      drawNode(selection, fn, slot),
    ]),
  );
}

/** @param {string} key @param {string} title @param {number[]} values @param {number} usual */
function numberMenu(key, title, values, usual, unit = "") {
  /** @type {[string, string][]} */
  const options = values.map((value) => [String(value), value + unit]);
  return menu(key, title, options, { value: setting(key) || String(usual) });
}

/** @type {import("../widgets/shell.js").View<Selection>} */
export const callGraphView = {
  key: "graph",
  title: "Graph",
  draw(selection, size) {
    const depths = [0, 1, 2, 3, 5, 10, 30];
    const drawing = drawGraph(selection, size);
    const attached = () => drawing.querySelector(".centre")?.scrollIntoView({ block: "nearest", inline: "center" });
    return [
      note(
        numberMenu("up", "Caller depth", depths, 2),
        numberMenu("down", "Callee depth", depths, 3),
        numberMenu("least", "Least share", [0, 1, 2, 5, 10, 20], 5, "%"),
        toggle("fit", "Fit to window"),
        setting("scale") === "function" && "A node's share is of the total, since it may work for others too.",
      ),
      html("div", { class: "canvas centred", attached }, drawing),
    ];
  },
};

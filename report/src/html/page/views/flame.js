// The flame graph, with the roots at the top.

import { html } from "../core/dom.js";
import { cost, count, percent } from "../core/format.js";
import { CHARACTER_WIDTH, distinctName, NO_MATCH, searchRank } from "../core/names.js";
import { link, setting } from "../core/state.js";
import { sum } from "../model/costs.js";
import { choosing, colourOf, describe } from "../widgets/columns.js";
import { note, nothing, provenance } from "../widgets/controls.js";

/** @import { Frame } from "../model/stacks.js" */

const FRAME_HEIGHT = 19;
const NARROWEST = 2;
const DEEPEST = 200;

/**
 * The frames that lead to the one that the setting `zoom` names by its functions.
 * @param {Frame[]} roots
 */
function zoomedPath(roots) {
  /** @type {Frame[]} */
  const path = [];
  for (const id of setting("zoom").split(".")) {
    const next = (path.at(-1)?.children() ?? roots).find(({ fn }) => String(fn.id) === id);
    if (!next) break;
    path.push(next);
  }
  return path;
}

/** A test for the functions that the search finds, if there is one. */
function matcher() {
  const rank = searchRank();
  return setting("search").trim() ? (/** @type {Frame["fn"]} */ fn) => rank(fn) !== NO_MATCH : null;
}

/**
 * The cost of the frames that match, counted once where they are nested. Branches under `least` are not followed.
 * @param {Frame[]} roots
 * @param {(fn: Frame["fn"]) => boolean} matches
 * @param {number} least
 */
function matchedCost(roots, matches, least) {
  const pending = [...roots];
  let found = 0;
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (matches(frame.fn)) found += frame.cost;
    else if (frame.cost >= least) for (const child of frame.children()) pending.push(child);
  }
  return found;
}

class Flames {
  /** @param {number} total @param {number} pixelsPerCost */
  constructor(total, pixelsPerCost) {
    this.total = total;
    this.pixelsPerCost = pixelsPerCost;
    this.matches = matcher();
    this.element = html("div", { id: "flames", class: "canvas" });
    this.cut = false;
  }

  /** @param {Frame} frame @param {string} zoom @param {number} depth @param {number} left @param {number} width */
  add({ fn, cost: value }, zoom, depth, left, width) {
    const attributes = {
      class: `flame${this.matches ? (this.matches(fn) ? " match" : " dim") : ""}`,
      style: `${colourOf(fn)}left:${left + 8}px;top:${depth * FRAME_HEIGHT + 8}px;width:${width}px`,
      title: `${describe(fn)}\n${count(value)} (${percent(value, this.total)})`,
      tabindex: width < 30 && -1,
    };
    const name = width >= 30 && html("span", { class: "name" }, distinctName(fn, (width - 60) / CHARACTER_WIDTH));
    this.element.append(link({ zoom }, attributes, name, width > 170 && html("span", {}, cost(value, this.total))));
  }

  /** @param {Frame[]} frames @param {string} above @param {number} depth @param {number} left @param {number} room */
  addTrees(frames, above, depth, left, room) {
    let x = left;
    for (const frame of frames) {
      const width = frame.cost * this.pixelsPerCost;
      if (width < NARROWEST) break;
      this.cut ||= room === 0;
      if (room === 0) break;
      const zoom = above ? `${above}.${frame.fn.id}` : String(frame.fn.id);
      this.add(frame, zoom, depth, x, width);
      this.addTrees(frame.children(), zoom, depth + 1, x, room - 1);
      x += width;
    }
  }
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const flameView = {
  key: "flame",
  title: "Flame graph",
  global: true,
  searches: true,
  draw({ graph, stacks }, size) {
    const roots = stacks().roots();
    if (roots.length === 0) return [nothing(`The selected parts have no ${graph.metric.name}.`)];
    const path = zoomedPath(roots);
    const focus = path.at(-1);
    const width = size.width - 32;
    const flames = new Flames(graph.total, width / (focus?.cost ?? sum(roots, (root) => root.cost)));
    const zoomTo = (/** @type {number} */ length) =>
      path
        .slice(0, length)
        .map(({ fn }) => fn.id)
        .join(".");
    const hidden = Math.max(0, path.length - 10);
    for (const [row, frame] of path.slice(hidden).entries()) flames.add(frame, zoomTo(hidden + row + 1), row, 0, width);
    flames.addTrees(focus?.children() ?? roots, zoomTo(path.length), path.length - hidden, 0, DEEPEST);
    const matched = flames.matches && matchedCost(roots, flames.matches, stacks().exact ? 0 : graph.total / 1e5);
    const open = focus && link({ ...choosing(focus.fn), view: null }, { id: "open-frame" }, "Open this function");
    return [
      note(
        focus ? link({ zoom: null }, { id: "unzoom" }, "Show all") : "Click a frame to zoom; search to highlight.",
        open,
        matched !== null && html("b", { id: "matched" }, `Matched: ${percent(matched, graph.total)}`),
        flames.cut && ` ${DEEPEST} levels are shown; click the last for more.`,
        provenance(stacks()),
      ),
      flames.element,
    ];
  },
};

// Callers or callees as nested rectangles whose areas are their costs.

import { html } from "../core/dom.js";
import { cost, count, percent } from "../core/format.js";
import { CHARACTER_WIDTH, distinctName } from "../core/names.js";
import { link } from "../core/state.js";
import { sum } from "../model/costs.js";
import { choosing, colourOf, describe } from "../widgets/columns.js";
import { note, nothing, provenance, shortfall } from "../widgets/controls.js";

/** @import { Selection } from "../model/selection.js" */
/** @import { Frame } from "../model/stacks.js" */
/** @typedef {{ x: number, y: number, width: number, height: number }} Box */

const LABEL_HEIGHT = 17;
const BORDER = 3;
const SMALLEST_SIDE = 5;

/**
 * Divides a box into rectangles that are as square as can be (Bruls, Huizing and van Wijk).
 * @param {number[]} areas Largest first. What they leave of the box stays empty.
 * @param {Box} box
 */
function squarify(areas, { x, y, width, height }) {
  /** @type {Box[]} */
  const boxes = [];
  while (boxes.length < areas.length) {
    const side = Math.min(width, height);
    /** @param {number[]} strip */
    const worstShape = (strip) => {
      const square = (sum(strip, (area) => area) / side) ** 2;
      return Math.max(strip[0] / square, square / strip[strip.length - 1]);
    };
    const strip = [areas[boxes.length]];
    for (const next of areas.slice(boxes.length + 1)) {
      if (worstShape([...strip, next]) > worstShape(strip)) break;
      strip.push(next);
    }
    const thickness = sum(strip, (area) => area) / side;
    const upright = width >= height;
    let offset = 0;
    for (const length of strip.map((area) => area / thickness)) {
      if (upright) boxes.push({ x, y: y + offset, width: thickness, height: length });
      else boxes.push({ x: x + offset, y, width: length, height: thickness });
      offset += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return boxes;
}

/**
 * @param {Frame} frame
 * @param {Box} box
 * @param {number} whole
 * @param {HTMLElement} map
 */
function drawTile(frame, { x, y, width, height }, whole, map) {
  if (Math.min(width, height) < SMALLEST_SIDE) return;
  const labelled = width > 44 && height > LABEL_HEIGHT;
  const attributes = {
    class: "tile",
    style: `${colourOf(frame.fn)}left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
    title: `${describe(frame.fn)}\n${count(frame.cost)} (${percent(frame.cost, whole)})`,
    tabindex: !labelled && -1,
  };
  const name = labelled && html("span", { class: "name" }, distinctName(frame.fn, (width - 60) / CHARACTER_WIDTH));
  map.append(
    link(choosing(frame.fn), attributes, name, width > 130 && labelled && html("span", {}, cost(frame.cost, whole))),
  );
  const top = labelled ? LABEL_HEIGHT : BORDER;
  const inner = { x: x + BORDER, y: y + top, width: width - 2 * BORDER, height: height - top - BORDER };
  if (Math.min(inner.width, inner.height) < SMALLEST_SIDE) return;
  const area = (/** @type {Frame} */ child) => (inner.width * inner.height * child.cost) / frame.cost;
  const children = frame.children().filter((child) => area(child) >= SMALLEST_SIDE ** 2);
  for (const [index, box] of squarify(children.map(area), inner).entries()) drawTile(children[index], box, whole, map);
}

/**
 * @param {import("../model/stacks.js").Direction} direction
 * @param {string} title
 * @returns {import("../widgets/shell.js").View<Selection>}
 */
function treemapView(direction, title) {
  return {
    key: `${direction}-map`,
    title,
    draw(selection, { width, height }) {
      const { fn, graph, stacks, whole } = selection;
      const caveat = shortfall(selection);
      const root = stacks().tree(fn, direction);
      if (root.cost === 0) return [nothing(`This function has no ${graph.metric.name}.`)];
      const map = html("div", { id: "treemap", class: "canvas" });
      drawTile(root, { x: 8, y: 8, width: width - 16, height: height - (caveat ? 98 : 54) }, whole, map);
      return [note(`Each rectangle holds its ${direction}; area is cost.`, provenance(stacks())), caveat, map];
    },
  };
}

export const calleeMapView = treemapView("callees", "Callee map");
export const callerMapView = treemapView("callers", "Caller map");

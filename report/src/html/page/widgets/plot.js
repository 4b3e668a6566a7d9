// The frame of a plot over time.

import { svg } from "../core/dom.js";
import { roughCount } from "../core/format.js";

export const PLOT = { left: 58, right: 24, top: 24, bottom: 24, height: 190 };

/**
 * Round values from 0 to at most `largest`.
 * @param {number} largest
 * @param {number} most
 */
function ticks(largest, most) {
  const magnitude = 10 ** Math.floor(Math.log10(largest / most));
  const step = magnitude * ([1, 2, 5].find((factor) => largest / (factor * magnitude) <= most) ?? 10);
  return Array.from({ length: Math.floor(largest / step) + 1 }, (_, index) => index * step);
}

/**
 * A plot of values up to `highest`, over instructions up to `end`.
 * @param {{ caption: string, width: number, height: number, end: number, highest: number, hasScale: boolean }} frame
 * @param {(x: (instructions: number) => number, y: (value: number) => number) => SVGElement[]} draw
 */
export function plotFrame({ caption, width, height, end, highest, hasScale }, draw) {
  const [inner, bottom] = [width - PLOT.left - PLOT.right, height - PLOT.bottom];
  const x = (/** @type {number} */ instructions) => PLOT.left + (inner * instructions) / end;
  const y = (/** @type {number} */ value) => bottom - ((bottom - PLOT.top) * value) / highest;
  return svg(
    "svg",
    { class: "plot", width, height, role: "img", "aria-label": caption },
    svg("text", { x: PLOT.left, y: 15, class: "caption" }, caption),
    ...draw(x, y),
    ...(hasScale ? ticks(highest, 4) : []).flatMap((value) => [
      svg("path", { d: `M${PLOT.left} ${y(value)}h${inner}`, class: "rule" }),
      svg("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, roughCount(value)),
    ]),
    ...ticks(end, 10).map((at) => svg("text", { x: x(at), y: bottom + 16, "text-anchor": "middle" }, roughCount(at))),
  );
}

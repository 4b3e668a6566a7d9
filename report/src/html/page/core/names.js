// Fitting a function's name to its room, and finding it.

import { setting } from "./state.js";

/** @typedef {{ name: string, labels: string[], widths: number[], place: string | null }} Labelled */

/** Pixels for a character of the usual text, on the generous side. */
export const CHARACTER_WIDTH = 7.2;

/**
 * The longest form of a function's name that takes at most so many characters, or else the shortest.
 * @param {Labelled} fn
 * @param {number} characters
 */
export function shownName({ name, labels, widths }, characters) {
  const fitting = widths.findLastIndex((width) => width <= characters);
  return labels[Math.max(0, fitting)] ?? name;
}

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
const usualText = getComputedStyle(document.body);
ruler.font = `${usualText.fontSize} ${usualText.fontFamily}`;

/**
 * The same for so many pixels of the usual text. A name of wide letters gets a shorter form.
 * @param {Labelled} fn
 * @param {number} pixels
 */
export function fittingName(fn, pixels) {
  const name = shownName(fn, pixels / CHARACTER_WIDTH);
  return ruler.measureText(name).width > pixels ? shownName(fn, [...name].length - 1) : name;
}

/**
 * A name of at most so many characters, in one text with what tells it from its namesakes.
 * @param {Labelled} fn
 * @param {number} characters
 */
export function distinctName(fn, characters) {
  return fn.place ? `${shownName(fn, characters - fn.place.length - 3)} (${fn.place})` : shownName(fn, characters);
}

export const NO_MATCH = 3;

/**
 * How well a function fits the search text, in any letter case: 0 if a form of its name is that text, 1 if a shown
 * form contains it, 2 if only the whole name does. `*` stands for anything.
 * @returns {(fn: Labelled) => number}
 */
export function searchRank() {
  const wanted = setting("search").trim().toLowerCase();
  const pieces = wanted.split("*");
  const contains = (/** @type {string} */ text) => {
    let from = 0;
    return pieces.every((piece) => {
      const found = text.indexOf(piece, from);
      from = found + piece.length;
      return found >= 0;
    });
  };
  const isExact = (/** @type {string} */ text) => {
    const bare = text.replace(/<…>|(\(|'| ‹).*/gs, "");
    return text === wanted || bare === wanted || bare.endsWith(`::${wanted}`);
  };
  return (fn) => {
    if (wanted === "") return 0;
    const forms = [fn.name, ...fn.labels].map((form) => form.toLowerCase());
    if (forms.some(isExact)) return 0;
    if (contains(shownName(fn, 50).toLowerCase())) return 1;
    return forms.some(contains) ? 2 : NO_MATCH;
  };
}

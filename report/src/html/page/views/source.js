// The source of the chosen function, with any code inlined into it.

import { readDetail, readSource } from "../core/embedded.js";
import { go } from "../core/state.js";
import { groupBy } from "../model/costs.js";
import { nothing, warning } from "../widgets/controls.js";
import { fileHeading, gatherSites, listing, siteRows } from "../widgets/listing.js";

/** @import { Code } from "../data.js" */
/** @import { Selection } from "../model/selection.js" */
/** @import { ListingRow, Site } from "../widgets/listing.js" */

const CONTEXT_LINES = 3;
/** A shorter stretch of lines without cost is shown rather than skipped. */
const SHORTEST_GAP = 8;

/**
 * The lines to show, with null where some are skipped.
 * @param {number[]} lines In order.
 * @param {number} length The file's.
 */
function withContext(lines, length) {
  /** @type {(number | null)[]} */
  const shown = [];
  let next = 0;
  for (const line of lines) {
    const inFile = line >= 1 && line <= length;
    const from = inFile ? Math.max(1, line - CONTEXT_LINES) : line;
    if (next <= 1 || from - next >= (inFile ? SHORTEST_GAP : 1)) {
      if (shown.length > 0 && inFile) shown.push(null);
      next = Math.max(next, from);
    }
    for (; next <= (inFile ? Math.min(length, line + CONTEXT_LINES) : line); next++) shown.push(next);
  }
  return shown;
}

/** @param {Selection} selection @param {Code} code @param {Map<string, Site>} sites @param {number} file */
function fileRows(selection, code, sites, file) {
  const text = readSource(file) ?? [];
  const places = groupBy(
    code.places.filter((place) => place[1] === file && sites.has(`${file}:${place[2]}`)),
    ([, , line]) => line,
  );
  /** @type {ListingRow} */
  const heading = {
    kind: "heading",
    text: fileHeading(selection.graph.data, file),
  };
  const rows = withContext(
    [...places.keys()].sort((a, b) => a - b),
    text.length,
  ).flatMap((line) => {
    if (line === null) return /** @type {ListingRow[]} */ ([{ kind: "gap", label: "⋯" }]);
    const key = `${file}:${line}`;
    const address = places.get(line)?.[0][0];
    const open = address ? () => go({ view: "assembly", at: address }) : undefined;
    const site = sites.get(key);
    for (const [id, jump] of site?.jumps ?? []) if (jump.key === key) site?.jumps.delete(id);
    return siteRows(selection, { key, label: line ? String(line) : "", text: text[line - 1], open }, site);
  });
  return rows.length > 0 ? [heading, ...rows] : [];
}

/**
 * Moves inlined library code to the lines that call it.
 * @param {Code} code
 * @returns {Code}
 */
function byUsersLines(code) {
  /** @type {Code["places"]} */
  const places = code.places.map(([address, file, line, ...rest], index) => {
    const [usersFile, usersLine] = code.inlined[index] ?? [file, line];
    return [address, usersFile, usersLine, ...rest];
  });
  return { ...code, places };
}

/** @type {import("../widgets/shell.js").View<Selection>} */
export const sourceView = {
  key: "source",
  title: "Source",
  async draw(selection) {
    const { data } = selection.graph;
    const code = byUsersLines(/** @type {Code} */ (await readDetail(data.shards, selection.fn.id)));
    if (code.places.every(([, , line]) => line === 0)) {
      return [nothing("The profile has no line numbers for this function. Build it with debug information (-g).")];
    }
    const sites = gatherSites(
      selection,
      code,
      ([, file, line]) => `${file}:${line}`,
      ([, , line]) => `line ${line}`,
    );
    const files = new Set([data.functions[selection.fn.id].file, ...code.places.map(([, file]) => file)]);
    const rows = [...files].flatMap((file) => fileRows(selection, code, sites, file));
    return [
      !data.withSource && warning("This page was written with --no-source, so it has line numbers but no text."),
      listing(selection, { id: "source", labelTitle: "Line", textTitle: "Source" }, rows),
    ];
  },
};

// Narrowing the function list by search text and by group.

import { html } from "../core/dom.js";
import { hueStyle } from "../core/format.js";
import { NO_MATCH, searchRank } from "../core/names.js";
import { go, setting } from "../core/state.js";
import { groupBy } from "../model/costs.js";
import { countColumn, grouping } from "./columns.js";
import { table } from "./table.js";

/** @import { Column } from "./table.js" */
/** @template F @typedef {{ name: string, members: F[] }} Group */

/**
 * The functions to list, their rank in a search, and the table of groups if there is a grouping.
 * @template {import("./columns.js").Named} F
 * @param {F[]} functions
 * @param {(groups: Group<F>[]) => Column<Group<F>>[]} costColumns The first is what the groups are sorted by.
 */
export function narrow(functions, costColumns) {
  const rank = setting("search").trim() ? searchRank() : undefined;
  const found = functions.filter((fn) => rank?.(fn) !== NO_MATCH);
  const kind = grouping();
  if (!kind) return { listed: found, groups: null, rank };
  const rows = [...groupBy(found, (fn) => fn[kind])].map(([name, members]) => ({ name, members }));
  const current = rows.find(({ name }) => name === setting("in"));
  const costs = costColumns(rows);
  const cell = (/** @type {Group<F>} */ { name, members }) => {
    const label = html("span", { class: "name" }, members[0].short[kind]);
    return html("span", { class: "function", style: hueStyle(name), title: name }, label);
  };
  const title = kind[0].toUpperCase() + kind.slice(1);
  const groups = table({
    ...{ id: "groups", label: "Groups", rows, current, sort: costs[0].key, subject: kind, empty: "No group matches." },
    columns: [
      ...costs,
      countColumn("functions", "Functions", (group) => group.members.length, rows),
      { key: "name", title, width: "minmax(120px,1fr)", value: (group) => group.name, cell },
    ],
    open: (group) => go({ in: group === current ? null : group.name }),
  });
  return { listed: current?.members ?? found, groups, rank };
}

/** What the function list depends on for its order and content. */
export function listSubject() {
  return ["search", "group", "in", "event", "parts"].map(setting).join(" ");
}

// The cache lines that would move between cores, and who touches them.

import { go, setting } from "../core/state.js";
import { countColumn, frameColumn, textColumn } from "../widgets/columns.js";
import { note } from "../widgets/controls.js";
import { table } from "../widgets/table.js";

/**
 * @template {{ moves: number[] }} Row
 * @param {Row[]} rows
 */
function moveColumns(rows) {
  return ["False", "True"].map((title, at) =>
    countColumn(title, title, (/** @type {Row} */ row) => row.moves[at], rows),
  );
}

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const sharingView = {
  key: "sharing",
  title: "Sharing",
  global: true,
  draw({ graph: { data } }) {
    const rows = data.sharedLines;
    const current = rows[Number.parseInt(setting("at"), 10)] ?? rows[0];
    const lines = table({
      ...{ id: "shared-lines", label: "Cache lines", rows, current, subject: "" },
      open: (row) => go({ at: rows.indexOf(row) }),
      columns: [
        ...moveColumns(rows),
        textColumn("address", "Cache line", (row) => row.address, "140px"),
        textColumn("holds", "Holds", (row) => row.holds),
      ],
    });
    const users = table({
      ...{ id: "line-users", label: "Who touches it", rows: current.users, subject: setting("at") },
      columns: [
        ...moveColumns(current.users),
        textColumn("thread", "Thread", (user) => String(user.thread), "64px"),
        textColumn("bytes", "Bytes", (user) => `${user.bytes} ${user.access}`, "100px"),
        textColumn("data", "Data", (user) => user.data, "minmax(90px,1fr)"),
        frameColumn("Touched in", (user) => user.frame),
      ],
    });
    const what = "How often each line would move between cores in the whole run. The sharing is false where threads";
    return [note(`${what} touch different bytes, which padding cures.`), lines, users];
  },
};

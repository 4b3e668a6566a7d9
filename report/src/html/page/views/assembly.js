// The instructions of the chosen function.

import { readDetail } from "../core/embedded.js";
import { baseName } from "../core/format.js";
import { go } from "../core/state.js";
import { nothing, warning } from "../widgets/controls.js";
import { gatherSites, listing, siteRows } from "../widgets/listing.js";

/** @import { ListingRow } from "../widgets/listing.js" */

/** @type {import("../widgets/shell.js").View<import("../model/selection.js").Selection>} */
export const assemblyView = {
  key: "assembly",
  title: "Assembly",
  async draw(selection) {
    const { data } = selection.graph;
    const code = /** @type {import("../data.js").Code} */ (await readDetail(data.shards, selection.fn.id));
    if (code.places.every(([address]) => address === "")) {
      return [nothing("The profile has no addresses for this function. Record it with --dump-instr=yes.")];
    }
    const sites = gatherSites(
      selection,
      { ...code, inlined: {} },
      ([address]) => address,
      ([address]) => address,
    );
    const rows = code.places.flatMap(([address, file, line, text, afterGap], index) => {
      if (address === "" || address === code.places[index - 1]?.[0]) return [];
      const aside = line ? `${baseName(data.names[file])}:${line}` : "";
      const open = line
        ? () => go({ view: "source", at: (code.inlined[index] ?? [file, line]).slice(0, 2).join(":") })
        : undefined;
      /** @type {ListingRow[]} */
      const gap = afterGap ? [{ kind: "gap", label: "⋯" }] : [];
      return gap.concat(siteRows(selection, { key: address, label: address, text, aside, open }, sites.get(address)));
    });
    const asideTitle = code.places.some(([, , line]) => line > 0) ? "Line" : undefined;
    const titles = { id: "assembly", labelTitle: "Address", textTitle: "Instruction", asideTitle };
    return [code.problem && warning(`No disassembly: ${code.problem}`), listing(selection, titles, rows)];
  },
};

// The page for one profile.

import { html } from "./core/dom.js";
import { boundMark, count, counted, percent } from "./core/format.js";
import { link } from "./core/state.js";
import { select } from "./model/selection.js";
import { aboutView } from "./views/about.js";
import { assemblyView } from "./views/assembly.js";
import { callGraphView } from "./views/callgraph.js";
import { callsView } from "./views/calls.js";
import { cyclesView } from "./views/cycles.js";
import { dataView } from "./views/data.js";
import { eventsView } from "./views/events.js";
import { flameView } from "./views/flame.js";
import { flatProfile } from "./views/flat.js";
import { heapView } from "./views/heap.js";
import { partsView } from "./views/parts.js";
import { processesView } from "./views/processes.js";
import { allCalleesView, allCallersView } from "./views/reach.js";
import { sharingView } from "./views/sharing.js";
import { sourceView } from "./views/source.js";
import { stackView } from "./views/stack.js";
import { timelineView } from "./views/timeline.js";
import { calleeMapView, callerMapView } from "./views/treemap.js";
import { menu } from "./widgets/controls.js";
import { figure, start } from "./widgets/shell.js";

/** @import { ProfileData } from "./data.js" */
/** @import { Selection } from "./model/selection.js" */

/** @param {ProfileData} data */
function viewsOf({ parts, cycles, processes, allocations, sharedLines }) {
  return [
    ...[callsView, callGraphView, sourceView, assemblyView, calleeMapView, callerMapView],
    ...[allCallersView, allCalleesView, stackView, eventsView, flameView],
    ...(parts.some((part) => part.timeline.length > 0) ? [timelineView] : []),
    ...(parts.some((part) => part.data.length > 0) ? [dataView] : []),
    ...(allocations.length > 0 ? [heapView] : []),
    ...(sharedLines.length > 0 ? [sharingView] : []),
    ...(cycles.length > 0 ? [cyclesView] : []),
    ...(processes.length > 1 ? [processesView] : []),
    ...(parts.length > 1 ? [partsView] : []),
    aboutView,
  ];
}

/** @param {ProfileData} data */
function profileControls({ metrics }) {
  /** @type {[string, string][]} */
  const events = metrics.map(({ name }) => [name, name]);
  return [
    metrics.length > 1 && menu("second", "and", [["", "no other"], ...events]),
    menu("scale", "as", [
      ["", "% of total"],
      ["function", "% of function"],
      ["absolute", "counts"],
    ]),
  ];
}

/** @param {Selection} selection */
function functionFigures({ fn, graph: { total } }) {
  const both = (/** @type {number} */ value) => `${count(value)} (${percent(value, total)})`;
  return [
    figure("Self", both(fn.self)),
    figure("Inclusive", boundMark(fn) + both(fn.inclusive)),
    figure("Calls", count(fn.calls)),
  ];
}

/** @param {Selection} selection */
function profileStatus({ graph: { data, functions, metric, parts, total } }) {
  const chosen = `${count(parts.length)} of ${counted(data.parts.length, "part")}`;
  return [
    figure(`Total ${metric.name}`, count(total)),
    html("span", {}, counted(functions.length, "function")),
    data.parts.length > 1 &&
      link({ view: "parts" }, { class: parts.length < data.parts.length && "pill estimate" }, chosen),
  ];
}

/** @param {ProfileData} data */
export function showProfile(data) {
  start({
    data,
    select: () => select(data),
    views: viewsOf(data),
    controls: () => profileControls(data),
    list: flatProfile,
    figures: functionFigures,
    status: profileStatus,
    up: ({ fn }) => fn.callers.find((arc) => arc.caller !== fn)?.caller,
  });
}

// What rgrind embeds in the page. The Rust types that write it are in the folder above.

/** A count for each recorded event. Missing trailing counts are zero. */
export type Costs = number[];

export type Terms = [factor: number, event: number][];

/** An event, recorded or derived, as a weighted sum of the recorded ones. */
export interface Metric {
  name: string;
  longName: string | null;
  terms: Terms;
  /** For a rate, what the sum is divided by. */
  per: Terms | null;
  formula: string | null;
  /** The events that it is the sum of, if those give its reasons. */
  parts: [name: string, terms: Terms][];
}

/** The numbers are places in `names`. */
export interface FunctionName {
  name: string;
  /** A shorter form that no other name has, for each of `labelWidths` that the name does not fit in. */
  labels: string[];
  /** What tells it from functions of the same name. */
  place: string | null;
  /** The ends of the paths that no other has. */
  shortFile: number;
  shortObject: number;
  object: number;
  file: number;
  class: number;
}

interface PageData {
  title: string;
  generator: string;
  metrics: Metric[];
  rates: Metric[];
  /** The metric that the page opens on. */
  firstMetric: string;
  names: string[];
  functions: FunctionName[];
  /** In characters, from the least. */
  labelWidths: number[];
  /** The first function of each `shard-N` element, which holds gzipped JSON in base64. */
  shards: number[];
  withSource: boolean;
  /** The files whose text is in the page. */
  embedded: number[];
  warnings: string[];
  /** Why the text of a file is missing. */
  sourceProblems: Record<number, string>;
}

export interface ProfileData extends PageData {
  kind: "profile";
  /** The sum of all parts. A lone part has no figures of its own. */
  whole: GraphFigures;
  parts: Part[];
  /** The members of each group of functions that call each other. */
  cycles: number[][];
  /** Each comes before its children. */
  processes: Process[];
  /** The metrics that the table of data shows first, as far as the profile has them. */
  dataMetrics: string[];
  allocations: AllocationStack[];
  sharedLines: SharedLine[];
}

export type Frame = [name: string, label: string, place: string];

export interface AllocationStack {
  /** The four events of the heap, the short-lived blocks, and the blocks that were grown. */
  figures: number[];
  /** Newest first. */
  frames: Frame[];
}

export interface SharedLine {
  address: string;
  /** False and true. */
  moves: number[];
  holds: string;
  users: { thread: number; bytes: string; access: string; moves: number[]; data: string; frame: Frame }[];
}

export interface Process {
  pid: number | null;
  command: string;
  depth: number;
  parts: number[];
  own: Costs;
  inclusive: Costs;
}

export interface Run {
  command: string | null;
  creator: string | null;
  pid: number | null;
  thread: number | null;
  part: number | null;
  descriptions: [key: string, value: string][];
  totals: Costs;
}

export interface GraphFigures {
  functions: [fn: number, calls: number, self: Costs, inclusive: Costs, isBound: boolean][];
  /** `nested` counts a call inside another again, and is null if that changes nothing. */
  calls: [caller: number, callee: number, count: number, costs: Costs, isBound: boolean, nested: Costs | null][];
}

export interface Part extends Run, GraphFigures {
  /** A parent precedes its children. */
  stacks: [parent: number | null, fn: number, self: Costs][];
  timeline: [start: number, end: number, fn: number, costs: Costs][];
  data: DataCost[];
  /** `highest` is since the one before. */
  live: [time: number, bytes: number, highest: number][];
}

export interface DataCost {
  kind: string;
  name: string;
  bytes: number;
  blocks: number;
  costs: Costs;
}

/** An instruction or, in a profile without addresses, a line. The address is in hex. */
export type Place = [address: string, file: number, line: number, instruction: string, afterGap: boolean];

/** A profile's shard has one for each function. */
export interface Code {
  /** In order of address. */
  places: Place[];
  costs: [part: number, place: number, costs: Costs][];
  calls: [part: number, place: number, callee: number, count: number, costs: Costs][];
  jumps: [part: number, place: number, fn: number, target: Target, taken: number, executed: number | null][];
  /** For a place whose library code was inlined into the user's: that line, and the library's function. */
  inlined: Record<number, [file: number, line: number, fn: string] | undefined>;
  /** Why there is no disassembly. */
  problem: string | null;
}

export type Target = [address: string, file: number, line: number];

export type Pair<T> = [old: T, current: T];

export interface ComparisonData extends PageData {
  kind: "comparison";
  labels: Pair<string>;
  runs: Pair<Run>;
  /** For each function, its figures in the profiles that have it. */
  figures: Pair<Figures | null>[];
  calls: [caller: number, callee: number, counts: Pair<number>, costs: Pair<Costs>][];
  /** What functions were called before, where that was something else. */
  renamed: Record<number, string | undefined>;
  /** A sentence for each limit that was exceeded. */
  failures: string[];
}

export type Figures = [calls: number, self: Costs, inclusive: Costs];

/** A comparison's shard has a list of these for each function. */
export interface LineChange {
  file: number;
  lines: Pair<number | null>;
  text: string | null;
  /** Null if the line is there only to be read. */
  costs: [self: Pair<Costs>, inclusive: Pair<Costs>] | null;
  /** The library code that was inlined into it. */
  inlined: string | null;
}

// Reading what rgrind put into the page. Only the overview is read at the start.

/** @param {string} id */
function elementText(id) {
  return document.getElementById(id)?.textContent ?? null;
}

/** @returns {import("../data.js").ProfileData | import("../data.js").ComparisonData} */
export function readOverview() {
  return JSON.parse(elementText("overview") ?? "");
}

/**
 * The lines of a source file. Call it after `readDetail`.
 * @param {number} file
 * @returns {string[] | null}
 */
export function readSource(file) {
  return JSON.parse(elementText(`source-${file}`) ?? "null");
}

/** The details follow the script, so that the first view need not wait for them. */
const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

/** @type {Map<number, Promise<unknown[]>>} */
const unpacked = new Map();

/** @param {number} shard */
function unpack(shard) {
  const bytes = Uint8Array.from(atob(elementText(`shard-${shard}`) ?? ""), (byte) => byte.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * The lines and instructions of one function.
 * @param {number[]} shards The first function of each shard.
 * @param {number} fn
 */
export async function readDetail(shards, fn) {
  await parsed;
  const shard = shards.findLastIndex((first) => first <= fn);
  const details = unpacked.get(shard) ?? unpack(shard);
  unpacked.set(shard, details);
  return (await details)[fn - shards[shard]];
}

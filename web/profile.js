// Reads the profile that opview embedded. src/export/page_data.h describes the encoding.

import { shortenCompiled, shortenGenerated } from "./names.js";

/** Whose code a frame is, as in src/profile/dictionary.h. Waiting is a state, but has a colour. */
export const KIND = {
  user: 0,
  library: 1,
  kernel: 2,
  jit: 3,
  language: 4,
  languageLibrary: 5,
  other: 6,
  waiting: 7,
};

/** A group is the root, a process, an image or the mark of a cut stack. */
export const ROLE = { function: 0, inlined: 1, group: 2 };

/**
 * @typedef {object} Label What a node of the call tree is called.
 * @property {number} id
 * @property {string} name
 * @property {string} image
 * @property {number} kind
 * @property {number} role
 * @property {string} [short] use shortName()
 *
 * @typedef {object} ProfileEvent
 * @property {string} name
 * @property {number} period
 * @property {"events" | "nanoseconds" | "bytes"} unit of its weights
 * @property {boolean} isWall whether threads that wait are sampled too
 * @property {boolean} hasKernel
 * @property {boolean} hasUser
 * @property {Terms} [terms] in a comparison
 *
 * @typedef {object} Terms See src/profile/verdict.h. Weights are for the later profile's length.
 * @property {number} baseScale brings a weight of the earlier profile to that length
 * @property {number} missing the weight that the later profile may lack
 * @property {number} baseMissing
 * @property {number} noise the part by which the noise between runs could change the total
 *
 * @typedef {{ cause: string, remedy: string, count: number }} Finding
 *
 * @typedef {object} Recording
 * @property {string} target
 * @property {number} runs
 * @property {string} host
 * @property {string} kernel
 * @property {string} architecture
 * @property {string} cpu
 * @property {number} cpuCount
 * @property {string} writer
 * @property {string} start
 * @property {number} wallNs
 * @property {number} cpuNs
 * @property {string[]} notes
 * @property {string[]} warnings
 * @property {string[]} worries the ids of the checks that its own caveats are about
 * @property {number} samples that were selected
 * @property {number} loaded samples, selected or not
 * @property {number} lost
 * @property {Finding[]} losses
 * @property {boolean} hasStacks
 * @property {string} unwinder
 * @property {number} whole samples whose stack is whole
 * @property {number} unseen samples that stand for time that nothing observed
 * @property {Finding[]} cuts
 * @property {number} unnamed samples
 * @property {Finding[]} nameless images
 *
 * @typedef {object} Listing A line is known by its index among those of all the files, or as -1.
 * @property {number} label
 * @property {{ path: string, lines: [number: number, text: string][] }[]} files
 * @property {[address: string, text: string, line: number, followsGap: boolean][]} instructions
 * @property {string} noSource why some is missing, or ""
 * @property {string} noAssembly
 *
 * @typedef {object} Context
 * @property {number} event
 * @property {number} thread
 * @property {string} activity
 * @property {boolean} isBase
 * @property {boolean} [internals] if set, its samples are in the profile twice: once in a context
 *   whose stacks have a runtime's internals, and once in a context whose stacks do not
 *
 * @typedef {object} Head
 * @property {Recording} recording
 * @property {Recording | null} base the earlier one of a comparison
 * @property {{ kind: string, cause: string, remedy: string }[]} caveats of both
 * @property {ProfileEvent[]} events
 * @property {{ pid: number | null, name: string }[]} processes
 * @property {{ process: number, tid: number | null, name: string }[]} threads
 * @property {Context[]} contexts
 * @property {number} sliceNs
 * @property {number} sliceCount 0 if there are no times
 * @property {number[]} liveBytes of a heap, at even steps over the slices; or none
 * @property {Listing[]} listings
 * @property {[listing: number, instruction: number, line: number][]} spots
 * @property {Record<string, [offset: number, length: number, width: 1 | 2 | 4 | 8]>} columns
 * @property {number} nodeCount
 * @property {number} entryCount
 *
 * @typedef {Head & { labels: Label[], nodes: Nodes, entries: Entries, firstEntry: Int32Array }} Profile
 * @typedef {ReturnType<typeof readNodes>} Nodes
 * @typedef {ReturnType<typeof readEntries>} Entries
 */

/** What a thread can be doing. The last is what the idle task does. */
const ACTIVITIES = ["running", "runnable", "blocked", "idle"];

/** @type {(context: { activity: string }) => boolean} */
export const isWaiting = ({ activity }) => activity !== "running";

/** @type {(event: ProfileEvent) => boolean} */
export const isTime = ({ unit }) => unit === "nanoseconds";

/** @type {(event: ProfileEvent) => boolean} */
export const isHeap = ({ unit }) => unit === "bytes";

/** @type {(context: Context, showsInternals: boolean) => boolean} */
export const countsWhen = ({ internals }, showsInternals) =>
  internals === undefined || internals === showsInternals;

/** @type {(profile: Head, event: number) => string[]} */
export const activitiesOf = ({ contexts }, event) =>
  ACTIVITIES.filter((wanted) => contexts.some((c) => c.event === event && c.activity === wanted));

const COLUMN_TYPES = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: Float64Array };

/** @typedef {(name: string) => Uint8Array | Uint16Array | Uint32Array | Float64Array} Columns */

/**
 * Nodes are in preorder, so a node's descendants are those after it and before its `end`. Its `host`
 * is its label, or for an inlined frame that of the function that it was inlined into.
 * @param {Columns} column
 * @param {Label[]} labels
 */
function readNodes(column, labels) {
  const [levels, ranks, novelties] = ["levels", "ranks", "novelties"].map(column);
  const count = levels.length;
  const Labels = labels.length <= 2 ** 16 ? Uint16Array : Int32Array;
  const [label, host] = [new Labels(count), new Labels(count)];
  const [parent, end] = [new Int32Array(count), new Int32Array(count)];
  const isInlined = Uint8Array.from(labels, ({ role }) => Number(role === ROLE.inlined));
  const callees = labels.map(() => /** @type {number[]} */ ([]));

  for (let node = 1, novelty = 0; node < count; node++) {
    let above = node - 1;
    for (let level = levels[node]; level > 0; level--, above = parent[above]) end[above] = node;
    parent[node] = above;

    const known = callees[label[above]];
    label[node] = known[(ranks[node] || known.push(novelties[novelty++])) - 1];
    host[node] = isInlined[label[node]] ? host[above] : label[node];
  }
  for (let node = count - 1; end[0] === 0; node = parent[node]) end[node] = count;
  return { parent, label, host, end };
}

/**
 * An entry is some samples with one node, context and spot, in a run of time slices. Its `kind`
 * gives its colour.
 * @param {Columns} column
 * @param {Head} head
 * @param {Nodes} nodes
 * @param {Label[]} labels
 */
function readEntries(column, { entryCount, contexts, events }, { host }, labels) {
  const names = ["nodeSteps", "context", "spot", "slice", "moreSlices", "samples", "oddWeight"];
  const [steps, context, spot, slice, moreSlices, samples, oddWeight] = names.map(column);
  const [error, jointError, blocks] = ["error", "jointError", "blocks"].map(column);
  const periods = Float64Array.from(contexts, ({ event }) => events[event].period);
  const waits = Uint8Array.from(contexts, (each) => Number(isWaiting(each)));
  const kinds = Uint8Array.from(labels, (label) => label.kind);

  const [node, kind] = [new Int32Array(entryCount), new Uint8Array(entryCount)];
  for (let i = 0, at = 0; i < entryCount; i++) {
    node[i] = at += steps[i];
    kind[i] = waits[context[i]] ? KIND.waiting : kinds[host[at]];
  }
  /** @type {(i: number) => number} */
  const weightOf = (i) => (oddWeight[i] > 0 ? oddWeight[i] - 1 : samples[i] * periods[context[i]]);
  return {
    node,
    context,
    spot,
    slice,
    moreSlices,
    samples,
    kind,
    weightOf,
    error,
    jointError,
    blocks,
  };
}

/**
 * Returns, for each node and for the end of all, how many entries belong to those before it.
 * @type {(entries: Entries, nodeCount: number) => Int32Array}
 */
function indexEntries({ node: nodeOfEntry }, nodeCount) {
  const firstEntry = new Int32Array(nodeCount + 1);
  for (let node = 0, entry = 0; node <= nodeCount; node++) {
    while (entry < nodeOfEntry.length && nodeOfEntry[entry] < node) entry++;
    firstEntry[node] = entry;
  }
  return firstEntry;
}

/** @param {string} base64 */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);

  // A gzip file ends with the size of its contents.
  const plain = new Uint8Array(new DataView(packed.buffer).getUint32(packed.length - 4, true));
  const reader = new Blob([packed])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"))
    .getReader();
  for (let at = 0, read; !(read = await reader.read()).done; at += read.value.length)
    plain.set(read.value, at);
  return plain;
}

/** @type {(base64: string) => Promise<Profile>} */
export async function readProfile(base64) {
  const bytes = await unpack(base64);
  const headSize = bytes.indexOf("\n".charCodeAt(0));
  /** @type {Head & { images: string[], labels: [string, number, number, number][] }} */
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headSize)));
  const labels = head.labels.map(([name, image, kind, role], id) => {
    return { id, name, image: head.images[image], kind, role };
  });

  /** @type {Columns} */
  const column = (name) => {
    const [offset, length, width] = head.columns[name];
    return new COLUMN_TYPES[width](bytes.buffer, headSize + 1 + offset, length);
  };
  const nodes = readNodes(column, labels);
  const entries = readEntries(column, head, nodes, labels);
  return { ...head, labels, nodes, entries, firstEntry: indexEntries(entries, head.nodeCount) };
}

/** @param {Label} label */
export function shortName(label) {
  if (label.kind === KIND.language || label.kind === KIND.languageLibrary) return label.name;
  const shorten = label.kind === KIND.jit ? shortenGenerated : shortenCompiled;
  return (label.short ??= label.role === ROLE.group ? label.name : shorten(label.name));
}

// Reads the profile that opview embedded. src/export/page.h describes the encoding.

import { shortenCompiled, shortenGenerated } from "./names.js";

/** Whose code a frame is, as in src/export/terms.h. Waiting is a state, but has a colour too. */
export const KIND = { user: 0, library: 1, kernel: 2, jit: 3, other: 4, waiting: 5 };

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
 * @property {boolean} isTime whether weights are nanoseconds
 * @property {boolean} isWall whether threads that wait are sampled too
 * @property {boolean} hasWaiting if so, or if the idle task was sampled, which counts as waiting
 * @property {boolean} hasKernel
 * @property {boolean} hasUser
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
 * @property {number} samples that were selected
 * @property {number} loaded samples, selected or not
 * @property {number} lost
 * @property {Finding[]} losses
 * @property {boolean} hasStacks
 * @property {string} unwinder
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
 * @typedef {object} Head
 * @property {Recording} recording
 * @property {Recording | null} base the earlier one of a comparison
 * @property {ProfileEvent[]} events
 * @property {{ pid: number | null, name: string }[]} processes
 * @property {{ process: number, tid: number | null, name: string }[]} threads
 * @property {{ event: number, thread: number, isWaiting: boolean, isBase: boolean }[]} contexts
 * @property {number} sliceNs
 * @property {number} sliceCount 0 if there are no times
 * @property {Listing[]} listings
 * @property {[listing: number, instruction: number, line: number][]} spots
 * @property {number} nodeCount
 * @property {number} entryCount
 *
 * @typedef {Head & { labels: Label[], nodes: Nodes, entries: Entries, firstEntry: Int32Array }} Profile
 * @typedef {ReturnType<typeof readNodes>} Nodes
 * @typedef {ReturnType<typeof readEntries>} Entries
 */

class Columns {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  next() {
    let byte = this.bytes[this.at++];
    let value = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.bytes[this.at++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  /** @type {<Column extends Int32Array | Float64Array>(column: Column, from?: number) => Column} */
  read(column, from = 0) {
    const { bytes } = this;
    let { at } = this;
    for (let i = from; i < column.length; i++) {
      if (bytes[at] < 0x80) {
        column[i] = bytes[at++];
      } else {
        this.at = at;
        column[i] = this.next();
        at = this.at;
      }
    }
    this.at = at;
    return column;
  }
}

/**
 * Nodes are in preorder, so a node's descendants are those after it and before its `end`. Its `host`
 * is its label, or for an inlined frame that of the function that it was inlined into.
 * @param {Columns} columns
 * @param {number} count
 * @param {Label[]} labels
 */
function readNodes(columns, count, labels) {
  const parent = columns.read(new Int32Array(count), 1);
  const label = columns.read(new Int32Array(count), 1);
  const host = new Int32Array(count);
  const end = new Int32Array(count).fill(count);
  const isInlined = Uint8Array.from(labels, ({ role }) => Number(role === ROLE.inlined));
  const callees = labels.map(() => /** @type {number[]} */ ([]));

  for (let node = 1; node < count; node++) {
    let above = node - 1;
    for (let levels = parent[node]; levels > 0; levels--, above = parent[above]) end[above] = node;
    parent[node] = above;

    const known = callees[label[above]];
    label[node] = known[(label[node] || known.push(columns.next())) - 1];
    host[node] = isInlined[label[node]] ? host[above] : label[node];
  }
  return { parent, label, host, end };
}

/**
 * An entry is some samples with one node, context and spot, in a run of time slices.
 * @param {Columns} columns
 * @param {Head} head
 * @param {(node: number) => number} kindOf
 */
function readEntries(columns, { entryCount: count, contexts, events }, kindOf) {
  const read = () => columns.read(new Int32Array(count));
  const [node, context, spot, slice, moreSlices] = [read(), read(), read(), read(), read()];
  const samples = columns.read(new Float64Array(count));
  const weight = columns.read(new Float64Array(count));
  const kind = new Uint8Array(count);

  for (let i = 0; i < count; i++) {
    if (i > 0 && node[i] === 0 && context[i] === context[i - 1] && spot[i] === spot[i - 1])
      slice[i] += slice[i - 1];
    if (i > 0) node[i] += node[i - 1];
    const { event, isWaiting } = contexts[context[i]];
    weight[i] = weight[i] === 0 ? samples[i] * events[event].period : weight[i] - 1;
    kind[i] = isWaiting ? KIND.waiting : kindOf(node[i]);
  }
  return { node, context, spot, slice, moreSlices, samples, weight, kind };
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

  const { readable, writable } = new DecompressionStream("gzip");
  const writer = writable.getWriter();
  const [plain] = await Promise.all([
    new Response(readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Uint8Array(plain);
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

  const columns = new Columns(bytes.subarray(headSize + 1));
  const nodes = readNodes(columns, head.nodeCount, labels);
  const entries = readEntries(columns, head, (node) => labels[nodes.host[node]].kind);
  return { ...head, labels, nodes, entries, firstEntry: indexEntries(entries, head.nodeCount) };
}

/** @param {Label} label */
export function shortName(label) {
  const shorten = label.kind === KIND.jit ? shortenGenerated : shortenCompiled;
  return (label.short ??= label.role === ROLE.group ? label.name : shorten(label.name));
}

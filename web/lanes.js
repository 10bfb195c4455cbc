// The lanes of the timeline, and how busy each was over time.

import { KIND } from "./profile.js";
/** @import { Profile } from "./profile.js" */

export const KIND_COUNT = Object.keys(KIND).length;

/**
 * @typedef {object} Lane Everything, a process or a thread.
 * @property {string} name
 * @property {number | null} id its pid or tid
 * @property {{ process: number, thread: number }} filter the state that chooses it
 * @property {number[]} threads
 * @property {number} weight
 * @property {Lane[]} parts the heaviest first
 */

/** @type {(name: string, id: number | null, process: number, thread: number) => Lane} */
function makeLane(name, id, process, thread) {
  return { name, id, filter: { process, thread }, threads: [], weight: 0, parts: [] };
}

/**
 * Returns the lane of everything. Threads without samples of the event are left out.
 * @type {(profile: Profile, event: number) => Lane}
 */
export function findLanes({ contexts, entries, entryCount, processes, threads }, event) {
  const byContext = new Float64Array(contexts.length);
  for (let i = 0; i < entryCount; i++) byContext[entries.context[i]] += entries.weight[i];
  const weights = new Float64Array(threads.length);
  const running = new Float64Array(threads.length);
  contexts.forEach((context, i) => {
    if (context.event !== event) return;
    weights[context.thread] += byContext[i];
    if (!context.isWaiting) running[context.thread] += byContext[i];
  });

  const all = makeLane("All", null, -1, -1);
  const owners = processes.map(({ name, pid }, index) => makeLane(name, pid, index, -1));
  threads.forEach(({ name, tid, process }, index) => {
    if (weights[index] === 0) return;
    const own = makeLane(name || "[unknown]", tid, -1, index);
    owners[process].parts.push(own);
    for (const lane of [own, owners[process], all]) {
      lane.threads.push(index);
      lane.weight += weights[index];
    }
  });

  // By wall time all threads weigh much the same, so it is their work that ranks them.
  /** @type {(lane: Lane) => number} */
  const work = (lane) => lane.threads.reduce((sum, thread) => sum + running[thread], 0);
  all.parts = owners.filter(({ weight }) => weight > 0);
  for (const { parts } of [all, ...all.parts]) parts.sort((a, b) => work(b) - work(a));
  return all;
}

/**
 * Returns, for each lane, its weight in each bin by kind, at `bin * KIND_COUNT + kind`.
 * @type {(profile: Profile, event: number, lanes: Lane[], binSlices: number) => Float64Array[]}
 */
export function binLanes(profile, event, lanes, binSlices) {
  const { contexts, entries, entryCount } = profile;
  const binCount = Math.ceil(profile.sliceCount / binSlices);
  const bins = lanes.map(() => new Float64Array(binCount * KIND_COUNT));
  const binsOfThread = profile.threads.map(() => /** @type {Float64Array[]} */ ([]));
  lanes.forEach(({ threads }, i) =>
    threads.forEach((thread) => binsOfThread[thread].push(bins[i])),
  );

  for (let i = 0; i < entryCount; i++) {
    const context = contexts[entries.context[i]];
    if (context.event !== event) continue;
    const kind = entries.kind[i];
    const targets = binsOfThread[context.thread];
    const length = entries.moreSlices[i] + 1;

    for (let slice = entries.slice[i], end = slice + length; slice < end; ) {
      const bin = Math.floor(slice / binSlices);
      const next = Math.min((bin + 1) * binSlices, end);
      const weight = (entries.weight[i] * (next - slice)) / length;
      for (const target of targets) target[bin * KIND_COUNT + kind] += weight;
      slice = next;
    }
  }
  return bins;
}

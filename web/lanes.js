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
  for (let i = 0; i < entryCount; i++) byContext[entries.context[i]] += entries.weightOf(i);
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
 * Returns, for each lane, its weight in each bin by kind, at `bin * KIND_COUNT + kind`. A lane must
 * come after the one that it is part of.
 * @type {(profile: Profile, event: number, lanes: Lane[], binSlices: number) => Float64Array[]}
 */
export function binLanes(profile, event, lanes, binSlices) {
  const { contexts, entries, entryCount } = profile;
  const binCount = Math.ceil(profile.sliceCount / binSlices);
  const bins = lanes.map(() => new Float64Array(binCount * KIND_COUNT));
  const innermost = new Int32Array(profile.threads.length);
  lanes.forEach(({ threads }, index) => threads.forEach((thread) => (innermost[thread] = index)));
  const laneOf = Int32Array.from(contexts, (c) => (c.event === event ? innermost[c.thread] : -1));

  for (let i = 0; i < entryCount; i++) {
    if (laneOf[entries.context[i]] < 0) continue;
    const own = bins[laneOf[entries.context[i]]];
    const length = entries.moreSlices[i] + 1;

    for (let slice = entries.slice[i], end = slice + length; slice < end; ) {
      const bin = Math.floor(slice / binSlices);
      const next = Math.min((bin + 1) * binSlices, end);
      own[bin * KIND_COUNT + entries.kind[i]] += (entries.weightOf(i) * (next - slice)) / length;
      slice = next;
    }
  }

  for (let index = lanes.length - 1; index > 0; index--) {
    const outer = bins[lanes.findIndex(({ parts }) => parts.includes(lanes[index]))];
    bins[index].forEach((weight, i) => (outer[i] += weight));
  }
  return bins;
}

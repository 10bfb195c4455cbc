// The lanes of the timeline, and how busy each was over time.

import { countsWhen, isWaiting, KIND } from "./profile.js";
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

export const KIND_COUNT = Object.keys(KIND).length;

/**
 * @typedef {object} Lane Everything, the processes with one name, a process or a thread.
 * @property {string} key
 * @property {string} name
 * @property {string} note its pid or tid, or how many processes it has
 * @property {number[]} threads
 * @property {Lane[]} parts
 */

/**
 * Returns every lane by its key, and the outermost also by "".
 * @param {Profile} profile
 */
export function findLanes({ processes, threads }) {
  /** @type {Map<string, Lane>} */
  const lanes = new Map();
  /** @type {(outer: Lane | null, key: string, name: string, id?: number | null) => Lane} */
  const laneIn = (outer, key, name, id) => {
    const lane = lanes.get(key) ?? { key, name, note: String(id ?? ""), threads: [], parts: [] };
    if (!lanes.has(key)) outer?.parts.push(lane);
    lanes.set(key, lane);
    return lane;
  };

  const all = laneIn(null, "", "All");
  threads.forEach((thread, index) => {
    const { name, pid } = processes[thread.process];
    const program = laneIn(all, `all-${name}`, name);
    const process = laneIn(program, `process-${thread.process}`, name, pid);
    const own = laneIn(process, `thread-${index}`, thread.name || name, thread.tid);
    for (const lane of [all, program, process, own]) lane.threads.push(index);
    program.note = `×${program.parts.length}`;
  });

  // A lane with one part would say nothing new, so a process stands for both.
  for (const [key, { parts }] of lanes)
    if (key.startsWith("process-") && parts.length === 1) parts.pop();
  all.parts = all.parts.map((program) => (program.parts.length === 1 ? program.parts[0] : program));
  if (all.parts.length === 1) Object.assign(all, all.parts[0], { key: "" });
  return lanes;
}

/**
 * Returns how to weigh a lane for one event, and how to list its parts that have any, busiest first.
 * @param {Profile} profile
 * @param {number} event
 */
export function weighLanes({ contexts, entries, entryCount, threads }, event) {
  const byContext = new Float64Array(contexts.length);
  for (let i = 0; i < entryCount; i++) byContext[entries.context[i]] += entries.weightOf(i);
  const [whole, running] = [new Float64Array(threads.length), new Float64Array(threads.length)];
  contexts.forEach((context, i) => {
    if (context.event !== event || !countsWhen(context, true)) return;
    whole[context.thread] += byContext[i];
    if (!isWaiting(context)) running[context.thread] += byContext[i];
  });

  /** @type {(lane: Lane, weights?: Float64Array) => number} */
  const weightOf = (lane, weights = whole) => lane.threads.reduce((sum, i) => sum + weights[i], 0);

  // By wall time all threads weigh much the same, so it is their work that ranks them.
  /** @type {(lane: Lane) => Lane[]} */
  const partsOf = ({ parts }) =>
    parts
      .filter((part) => weightOf(part) > 0)
      .sort((a, b) => weightOf(b, running) - weightOf(a, running));
  return { weightOf, partsOf };
}

/**
 * Returns, for each lane, its weight in each bin by kind, at `bin * KIND_COUNT + kind`. A lane must
 * come after the one that it is part of.
 * @type {(profile: Profile, state: State, lanes: Lane[], binSlices: number) => Float64Array[]}
 */
export function binLanes(profile, { event, activity, internals }, lanes, binSlices) {
  const { contexts, entries, entryCount } = profile;
  const binCount = Math.ceil(profile.sliceCount / binSlices);
  const bins = lanes.map(() => new Float64Array(binCount * KIND_COUNT));
  const innermost = new Int32Array(profile.threads.length);
  lanes.forEach(({ threads }, index) => threads.forEach((thread) => (innermost[thread] = index)));
  const laneOf = Int32Array.from(contexts, (c) =>
    c.event === event && (!activity || c.activity === activity) && countsWhen(c, internals)
      ? innermost[c.thread]
      : -1,
  );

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

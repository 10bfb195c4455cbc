// How busy each lane is: in the chosen range, and over time. Every filter but the lane applies.

import { spreadOverBins } from "./filter.js";
import { isWaiting, KIND } from "./profile.js";
/** @import { Filter } from "./filter.js" */
/** @import { Lane } from "./lanes.js" */
/** @import { Matches } from "./search.js" */
/** @import { Sums } from "./sums.js" */

/** A bin has a layer for each KIND, and this one for what the search matches. */
export const MATCH_LAYER = Object.keys(KIND).length;
export const LAYERS = MATCH_LAYER + 1;

/** @param {Filter} filter */
function weighContextsAtAnyTime(filter) {
  const { contexts, entries, entryCount } = filter.profile;
  const weights = new Float64Array(contexts.length);
  for (let i = 0; i < entryCount; i++)
    if (filter.passesInAnyLane(i)) weights[entries.context[i]] += entries.weightOf(i);
  return weights;
}

class LaneWeights {
  /** @param {Sums} sums */
  constructor({ contextWeights: chosen, filter, profile: { contexts, threads } }) {
    const always = filter.hasRange ? weighContextsAtAnyTime(filter) : chosen;
    this.atAnyTime = new Float64Array(threads.length);
    this.inRange = new Float64Array(threads.length);
    this.runningInRange = new Float64Array(threads.length);
    contexts.forEach((context, i) => {
      this.atAnyTime[context.thread] += always[i];
      this.inRange[context.thread] += chosen[i];
      if (!isWaiting(context)) this.runningInRange[context.thread] += chosen[i];
    });
  }

  /** @type {(lane: Lane, weights?: Float64Array) => number} */
  weightOf(lane, weights = this.inRange) {
    return lane.threads.reduce((sum, thread) => sum + weights[thread], 0);
  }

  /**
   * Those of the lanes that have any samples, the busiest in the range first. By wall time all
   * threads weigh much the same, so it is their work that ranks them.
   * @param {Lane[]} lanes
   */
  rank(lanes) {
    const measures = [this.runningInRange, this.inRange, this.atAnyTime];
    return lanes
      .map((lane) => ({ lane, by: measures.map((weights) => this.weightOf(lane, weights)) }))
      .filter(({ by }) => by[2] > 0)
      .sort((a, b) => b.by[0] - a.by[0] || b.by[1] - a.by[1] || b.by[2] - a.by[2])
      .map(({ lane }) => lane);
  }
}

/** @type {WeakMap<Sums, LaneWeights>} */
const knownLaneWeights = new WeakMap();

/** @param {Sums} sums */
export function laneWeightsOf(sums) {
  const weights = knownLaneWeights.get(sums) ?? new LaneWeights(sums);
  knownLaneWeights.set(sums, weights);
  return weights;
}

/**
 * Returns, for each lane, its weight in each bin by layer, at `bin * LAYERS + layer`. A lane must
 * come after the one that it is part of.
 * @type {(filter: Filter, matches: Matches | null, lanes: Lane[], binSlices: number) => Float64Array[]}
 */
export function binLanes(filter, matches, lanes, binSlices) {
  const { profile } = filter;
  const { contexts, entries, entryCount, sliceCount } = profile;
  const bins = lanes.map(() => new Float64Array(Math.ceil(sliceCount / binSlices) * LAYERS));
  const innermost = new Int32Array(profile.threads.length);
  lanes.forEach(({ threads }, index) => threads.forEach((thread) => (innermost[thread] = index)));
  const binsOf = contexts.map(({ thread }) => bins[innermost[thread]]);

  /** @type {(bin: number, weight: number, i: number) => void} */
  const add = (bin, weight, i) => {
    const layer = matches?.entries[i] ? MATCH_LAYER : entries.kind[i];
    binsOf[entries.context[i]][bin * LAYERS + layer] += weight;
  };
  const whole = { from: 0, to: sliceCount, binSlices };
  for (let i = 0; i < entryCount; i++)
    if (filter.passesInAnyLane(i)) spreadOverBins(profile, i, whole, add);

  for (let index = lanes.length - 1; index > 0; index--) {
    const outer = bins[lanes.findIndex(({ parts }) => parts.includes(lanes[index]))];
    bins[index].forEach((weight, i) => (outer[i] += weight));
  }
  return bins;
}

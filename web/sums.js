// The samples that pass the filters, summed over the call tree. Every view takes its numbers here.

import { KIND, ROLE } from "./profile.js";
/** @import { Label, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** A table of amounts. The columns that a profile has no use for are empty. */
export class Amounts {
  /**
   * @param {number} count
   * @param {{ hasWaiting: boolean, hasBase: boolean }} shape
   */
  constructor(count, shape) {
    this.shape = shape;
    this.samples = new Float64Array(count);
    this.weight = new Float64Array(count);
    this.waiting = new Float64Array(shape.hasWaiting ? count : 0);
    this.baseSamples = new Float64Array(shape.hasBase ? count : 0);
    this.baseWeight = new Float64Array(shape.hasBase ? count : 0);
  }

  get columns() {
    return [this.samples, this.weight, this.waiting, this.baseSamples, this.baseWeight];
  }

  /** @param {number} row */
  has(row) {
    return this.samples[row] > 0 || (this.shape.hasBase && this.baseSamples[row] > 0);
  }

  /** @type {(row: number, source: Amounts, sourceRow: number) => void} */
  add(row, source, sourceRow) {
    this.samples[row] += source.samples[sourceRow];
    this.weight[row] += source.weight[sourceRow];
    if (this.shape.hasWaiting) this.waiting[row] += source.waiting[sourceRow];
    if (this.shape.hasBase) {
      this.baseSamples[row] += source.baseSamples[sourceRow];
      this.baseWeight[row] += source.baseWeight[sourceRow];
    }
  }

  /** @type {(rows: number[]) => Amount} */
  sum(rows) {
    const amount = { samples: 0, weight: 0, waiting: 0, baseSamples: 0, baseWeight: 0 };
    for (const row of rows) {
      amount.samples += this.samples[row];
      amount.weight += this.weight[row];
      if (this.shape.hasWaiting) amount.waiting += this.waiting[row];
      if (this.shape.hasBase) {
        amount.baseSamples += this.baseSamples[row];
        amount.baseWeight += this.baseWeight[row];
      }
    }
    return amount;
  }

  /** @param {number} row */
  at(row) {
    return this.sum([row]);
  }
}

/**
 * @typedef {object} Amount
 * @property {number} samples
 * @property {number} weight
 * @property {number} waiting the part of the weight that was spent off the CPU
 * @property {number} baseSamples in the earlier profile of a comparison
 * @property {number} baseWeight
 *
 * @typedef {{ label: Label, self: Amount, total: Amount }} FunctionRow
 * @typedef {{ label: Label, amount: Amount }} Share
 */

/** @type {(amount: Amount) => number} */
export const changeOf = (amount) => amount.weight - amount.baseWeight;

/**
 * Whether chance could have made the change: three standard errors, as in opreport --diff.
 * @param {Amount} amount
 */
export function isWithinError(amount) {
  const variance =
    amount.weight ** 2 / Math.max(amount.samples, 1) +
    amount.baseWeight ** 2 / Math.max(amount.baseSamples, 1);
  return Math.abs(changeOf(amount)) <= 3 * Math.sqrt(variance);
}

/** @type {(state: State) => string} */
export const filterKey = (state) =>
  [state.event, state.from, state.to, state.process, state.thread, state.activity].join();

/** @type {(profile: Profile, state: State) => boolean[]} */
function chooseContexts({ contexts, threads }, state) {
  return contexts.map(
    ({ event, thread, isWaiting }) =>
      event === state.event &&
      (state.thread < 0 || thread === state.thread) &&
      (state.process < 0 || threads[thread].process === state.process) &&
      (state.activity === "all" || isWaiting === (state.activity === "waiting")),
  );
}

export class Sums {
  /**
   * @param {Profile} profile
   * @param {State} state
   */
  constructor(profile, state) {
    const shape = { hasWaiting: profile.events[state.event].isWall, hasBase: !!profile.base };
    this.profile = profile;
    this.key = filterKey(state);
    this.event = profile.events[state.event];
    this.self = new Amounts(profile.nodeCount, shape);
    this.total = new Amounts(profile.nodeCount, shape);
    this.spotWeights = new Float64Array(profile.spots.length + 1);
    this.kindWeights = new Float64Array(Object.keys(KIND).length);
    /** @type {FunctionRow[] | null} */
    this.functionRows = null;

    this.#addEntries(state);
    const { parent } = profile.nodes;
    this.total.columns.forEach((column, index) => {
      column.set(this.self.columns[index]);
      for (let node = column.length - 1; node > 0; node--) column[parent[node]] += column[node];
    });
    this.whole = this.total.at(0);
  }

  /** @param {State} state */
  #addEntries(state) {
    const { contexts, entries, entryCount, labels, nodes } = this.profile;
    const isChosen = chooseContexts(this.profile, state);
    const [from, to] = state.to > state.from ? [state.from, state.to] : [0, Infinity];
    const kinds = Uint8Array.from(labels, ({ kind }) => kind);
    const self = this.self;

    for (let i = 0; i < entryCount; i++) {
      if (!isChosen[entries.context[i]]) continue;
      const first = entries.slice[i];
      const length = entries.moreSlices[i] + 1;
      if (first >= to || first + length <= from) continue;

      // A long sleep is one entry, of which a range takes its part.
      let samples = entries.samples[i];
      let weight = entries.weight[i];
      if (first < from || first + length > to) {
        const upTo = Math.round((samples * Math.min(to - first, length)) / length);
        const taken = upTo - Math.round((samples * Math.max(from - first, 0)) / length);
        weight *= taken / samples;
        samples = taken;
      }

      const node = entries.node[i];
      const { isBase, isWaiting } = contexts[entries.context[i]];
      (isBase ? self.baseSamples : self.samples)[node] += samples;
      (isBase ? self.baseWeight : self.weight)[node] += weight;
      if (isBase) continue;
      if (isWaiting) self.waiting[node] += weight;
      this.spotWeights[entries.spot[i]] += weight;
      this.kindWeights[isWaiting ? KIND.waiting : kinds[nodes.host[node]]] += weight;
    }
  }

  /**
   * Sums the totals of nodes by key, leaving out those whose key is -1. A sample counts once for a
   * key, however often recursion puts it on the stack.
   * @type {(keyCount: number, keyOf: (node: number) => number) => Amounts}
   */
  totalsBy(keyCount, keyOf) {
    const { end } = this.profile.nodes;
    const sums = new Amounts(keyCount, this.total.shape);
    const coveredUntil = new Int32Array(keyCount);
    for (let node = 1; node < end.length; node = this.total.has(node) ? node + 1 : end[node]) {
      const key = keyOf(node);
      if (key < 0 || node < coveredUntil[key]) continue;
      sums.add(key, this.total, node);
      coveredUntil[key] = end[node];
    }
    return sums;
  }

  /** As in opreport, a function's own samples include those of what was inlined into it. */
  get functions() {
    if (this.functionRows) return this.functionRows;
    const { labels, nodes } = this.profile;
    const totals = this.totalsBy(labels.length, (node) => nodes.label[node]);
    const selves = new Amounts(labels.length, this.self.shape);
    for (let node = 1; node < nodes.host.length; node++)
      if (this.self.has(node)) selves.add(nodes.host[node], this.self, node);

    return (this.functionRows = labels
      .filter(({ id, role }) => role === ROLE.function && totals.has(id))
      .map((label) => ({ label, self: selves.at(label.id), total: totals.at(label.id) })));
  }

  /** @type {(keyOf: (node: number) => number) => Share[]} */
  #shares(keyOf) {
    const { labels } = this.profile;
    const totals = this.totalsBy(labels.length, keyOf);
    return labels
      .filter(({ id }) => totals.has(id))
      .map((label) => ({ label, amount: totals.at(label.id) }))
      .sort((a, b) => b.amount.weight - a.amount.weight);
  }

  /** @param {number} id */
  callersOf(id) {
    const { label, host, parent } = this.profile.nodes;
    return this.#shares((node) => (label[node] === id ? host[parent[node]] : -1));
  }

  /** @param {number} id */
  calleesOf(id) {
    const { label, host, parent } = this.profile.nodes;
    return this.#shares((node) =>
      host[parent[node]] === id && label[node] === host[node] ? label[node] : -1,
    );
  }
}

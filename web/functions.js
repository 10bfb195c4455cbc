// Amounts by function, whatever called it. As in opreport, a function's own samples include those of
// what was inlined into it, and a sample counts once however often recursion repeats a frame.

import { ROLE } from "./profile.js";
import { noAmount } from "./sums.js";
/** @import { Label } from "./profile.js" */
/** @import { Amount, Share, Sums } from "./sums.js" */

/** @typedef {{ label: Label, self: Amount, total: Amount }} FunctionRow */

/** Sums the totals of nodes by label. They must be added in preorder. */
class Totals {
  /** @param {Sums} sums */
  constructor(sums) {
    this.sums = sums;
    this.amounts = sums.profile.labels.map(noAmount);
    this.coveredUntil = new Int32Array(this.amounts.length);
  }

  /** @type {(id: number, node: number) => void} */
  add(id, node) {
    if (node < this.coveredUntil[id]) return;
    this.sums.addTotal(this.amounts[id], node);
    this.coveredUntil[id] = this.sums.profile.nodes.end[node];
  }
}

/** @type {(sums: Sums, amounts: Amount[]) => Share[]} */
const sharesOf = ({ profile }, amounts) =>
  profile.labels
    .filter(({ id }) => amounts[id].samples + amounts[id].baseSamples > 0)
    .map((label) => ({ label, amount: amounts[label.id] }));

/** @type {WeakMap<Sums, Amount[]>} */
const knownSelves = new WeakMap();

/** @param {Sums} sums */
function selvesOf(sums) {
  const { labels, nodes } = sums.profile;
  const selves = knownSelves.get(sums) ?? labels.map(noAmount);
  if (!knownSelves.has(sums))
    sums.forEachSampled((node) => sums.addSelf(selves[nodes.host[node]], node));
  knownSelves.set(sums, selves);
  return selves;
}

/** @type {(sums: Sums) => Share[]} */
export const sampledFunctions = (sums) => sharesOf(sums, selvesOf(sums));

/** @type {(sums: Sums) => FunctionRow[]} */
export function allFunctions(sums) {
  const { label, end } = sums.profile.nodes;
  const totals = new Totals(sums);
  for (let node = 1; node < end.length; ) {
    if (sums.hasAny(node, end[node])) totals.add(label[node], node++);
    else node = end[node];
  }

  const selves = selvesOf(sums);
  return sharesOf(sums, totals.amounts)
    .filter((share) => share.label.role === ROLE.function)
    .map((share) => ({ label: share.label, self: selves[share.label.id], total: share.amount }));
}

/** @type {(sums: Sums, id: number) => { self: Amount, total: Amount, callers: Share[], callees: Share[] }} */
export function describeFunction(sums, id) {
  const { label, host, parent, end } = sums.profile.nodes;
  const [own, callers, callees] = [new Totals(sums), new Totals(sums), new Totals(sums)];
  const called = [];
  for (let node = label.indexOf(id); node >= 0; node = label.indexOf(id, node + 1)) {
    own.add(id, node);
    callers.add(host[parent[node]], node);
    for (let inner = node + 1; inner < end[node]; ) {
      const isInlined = label[inner] !== host[inner];
      if (!isInlined) called.push(inner);
      inner = isInlined ? inner + 1 : end[inner];
    }
  }
  for (const node of Int32Array.from(called).sort()) callees.add(label[node], node);

  return {
    self: selvesOf(sums)[id],
    total: own.amounts[id],
    callers: sharesOf(sums, callers.amounts),
    callees: sharesOf(sums, callees.amounts),
  };
}

// The boxes of a flame graph. A call tree can have millions of nodes and a screen shows thousands,
// so a box finds its children only when they are first wanted.

import { ROLE } from "./profile.js";
import { changeOf, noAmount } from "./sums.js";
/** @import { Label } from "./profile.js" */
/** @import { State } from "./state.js" */
/** @import { Amount, Sums } from "./sums.js" */

/**
 * A box stands for some nodes, and its amount is the sum over their sources. Top down, each node is
 * its own source. Inverted, the source is the node where the samples were taken, further in.
 * @typedef {object} Box
 * @property {Label} label
 * @property {Box | null} parent
 * @property {number} depth
 * @property {Amount} amount
 * @property {number} size what its width stands for
 * @property {number[]} nodes
 * @property {number[]} sources
 * @property {Box[] | null} children use FlameTree.childrenOf()
 *
 * @typedef {(node: number, source: number) => void} Visitor
 */

export class FlameTree {
  /**
   * @param {Sums} sums
   * @param {State} state
   */
  constructor(sums, { inverted, inlined, collapsed, before }) {
    this.sums = sums;
    this.isInverted = inverted;
    this.hasInlined = inlined;
    this.isCollapsed = collapsed;
    this.isBefore = before;
    this.groupOfLabel = new Int32Array(sums.profile.labels.length).fill(-1);
    this.root = this.#makeBox(0, null, sums.whole, [0], [0]);
  }

  /** @type {(id: number, parent: Box | null, amount: Amount, nodes: number[], sources: number[]) => Box} */
  #makeBox(id, parent, amount, nodes, sources) {
    const label = this.sums.profile.labels[id];
    const size = this.isBefore ? amount.baseWeight : amount.weight;
    const depth = parent ? parent.depth + 1 : 0;
    return { label, parent, depth, amount, size, nodes, sources, children: null };
  }

  /** @param {number} node */
  #isHidden(node) {
    const { label, host, parent } = this.sums.profile.nodes;
    const shown = this.hasInlined ? label : host;
    if (label[node] !== shown[node]) return true;
    return this.isCollapsed && node !== 0 && label[node] === shown[parent[node]];
  }

  /** @type {(box: Box, visit: Visitor) => void} */
  #visitCallees(box, visit) {
    const { end } = this.sums.profile.nodes;
    for (const caller of box.nodes) {
      for (let node = caller + 1; node < end[caller]; ) {
        const isHidden = this.#isHidden(node);
        if (!isHidden && this.sums.hasAny(node, end[node])) visit(node, node);
        node = isHidden ? node + 1 : end[node];
      }
    }
  }

  /** @type {(box: Box, visit: Visitor) => void} */
  #visitCallers(box, visit) {
    const { parent } = this.sums.profile.nodes;
    /** @type {Visitor} */
    const visitShown = (node, source) => {
      while (this.#isHidden(node)) node = parent[node];
      if (node !== 0) visit(node, source);
    };
    if (box.parent) box.nodes.forEach((node, i) => visitShown(parent[node], box.sources[i]));
    else this.sums.forEachSampled((node) => visitShown(node, node));
  }

  /** @param {number[]} sources */
  #sum(sources) {
    const amount = noAmount();
    for (const source of sources) {
      if (this.isInverted) this.sums.addSelf(amount, source);
      else this.sums.addTotal(amount, source);
    }
    return amount;
  }

  /** What the colours of a comparison are scaled to. */
  largestChange() {
    let largest = 0;
    for (let node = 0; node < this.sums.profile.nodeCount; node++)
      largest = Math.max(largest, Math.abs(changeOf(this.sums.addTotal(noAmount(), node))));
    return largest;
  }

  /**
   * The widest first.
   * @type {(box: Box) => Box[]}
   */
  childrenOf(box) {
    if (box.children) return box.children;
    const { label } = this.sums.profile.nodes;
    /** @type {{ id: number, nodes: number[], sources: number[] }[]} */
    const groups = [];
    /** @type {Visitor} */
    const visit = (node, source) => {
      const id = label[node];
      if (this.groupOfLabel[id] < 0)
        this.groupOfLabel[id] = groups.push({ id, nodes: [], sources: [] }) - 1;
      groups[this.groupOfLabel[id]].nodes.push(node);
      groups[this.groupOfLabel[id]].sources.push(source);
    };
    if (this.isInverted) this.#visitCallers(box, visit);
    else this.#visitCallees(box, visit);

    return (box.children = groups
      .map(({ id, nodes, sources }) => {
        this.groupOfLabel[id] = -1;
        return this.#makeBox(id, box, this.#sum(sources), nodes, sources);
      })
      .filter(({ size }) => size > 0)
      .sort((a, b) => b.size - a.size || a.label.id - b.label.id));
  }

  /**
   * The box at a path, or the last on the way there that the filters have left.
   * @param {string} path
   */
  find(path) {
    let box = this.root;
    for (const id of path.split(".")) {
      const child = this.childrenOf(box).find(({ label }) => String(label.id) === id);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * The function whose machine code a box is, or -1 if it is none or several.
   * @param {Box} box
   */
  functionOf(box) {
    const { host } = this.sums.profile.nodes;
    const id = host[box.nodes[0]];
    return box.label.role !== ROLE.group && box.nodes.every((node) => host[node] === id) ? id : -1;
  }
}

/** @param {Box} box */
export function pathOf(box) {
  const ids = [];
  for (let at = box; at.parent; at = at.parent) ids.push(at.label.id);
  return ids.reverse().join(".");
}

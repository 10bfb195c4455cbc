// The flame graph.

import { BoxCanvas, ROW_HEIGHT } from "./box_canvas.js";
import { byId, div } from "./dom.js";
import { pathOf } from "./flame_tree.js";
import { formatChange, formatPercent, plural } from "./format.js";
import { keyOf } from "./label_keys.js";
import { amountLine, frameHeading } from "./phrases.js";
import { ROLE } from "./profile.js";
import { changeOf } from "./sums.js";
/** @import { App } from "./app.js" */
/** @import { Look, Placed } from "./box_canvas.js" */
/** @import { Box } from "./flame_tree.js" */

const NARROWEST_BOX = 1;
const CALLERS_KEPT_IN_VIEW = 3;

export class FlameView {
  #scroller = byId("flame");
  /** @type {BoxCanvas<Box>} */
  #boxes;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.focus = this.tree.root;
    this.#boxes = new BoxCanvas(app, this.#scroller, {
      layOut: (width, depthMax) => this.#layOut(width, depthMax),
      lookOf: (box) => this.#lookOf(box),
      describe: (box) => this.#describe(box),
      announce: (box) => this.#announce(box),
      activate: (box) => this.#zoomTo(box),
      first: () => this.focus,
    });
    this.#scroller.addEventListener("keydown", ({ key }) => {
      if (key === "Backspace" && this.focus.parent) this.#zoomTo(this.focus.parent);
    });
  }

  get tree() {
    return this.app.flameTree;
  }

  draw() {
    const { state } = this.app;
    this.#boxes.forget();
    if (state.view !== "flame") return;

    // A box that was clicked is in view, so it stays under the pointer.
    const focus = this.tree.find(state.zoom);
    const { scrollTop, clientHeight } = this.#scroller;
    const y = focus.depth * ROW_HEIGHT;
    const isInView = y + ROW_HEIGHT > scrollTop && y < scrollTop + clientHeight;
    const stays = isInView || pathOf(focus) === pathOf(this.focus);
    this.focus = focus;
    this.#boxes.paint(stays ? scrollTop : Math.max(0, y - CALLERS_KEPT_IN_VIEW * ROW_HEIGHT));
  }

  /** @type {(width: number, depthMax: number) => Placed<Box>[][]} */
  #layOut(width, depthMax) {
    /** @type {Placed<Box>[][]} */
    const rows = [];
    for (let /** @type {Box | null} */ box = this.focus; box; box = box.parent)
      rows[box.depth] = [{ box, x: 0, width }];

    const scale = width / this.focus.size;
    for (let depth = this.focus.depth; depth < depthMax && rows[depth]; depth++) {
      /** @type {Placed<Box>[]} */
      const row = [];
      for (let { box: parent, x } of rows[depth]) {
        const children = parent ? this.tree.childrenOf(parent) : [];
        const end = x + scale * children.reduce((sum, { size }) => sum + size, 0);
        for (const box of children) {
          if (box.size * scale < NARROWEST_BOX) break;
          row.push({ box, x, width: box.size * scale });
          x += box.size * scale;
        }
        if (end - x >= NARROWEST_BOX) row.push({ box: null, x, width: end - x });
      }
      if (row.length > 0) rows.push(row);
    }
    return rows;
  }

  /** @type {(box: Box) => Look} */
  #lookOf({ amount, depth, label, size }) {
    const { palette, profile, sums } = this.app;
    const isFaded = depth < this.focus.depth;
    if (!profile.base) {
      const figure = () => formatPercent(size, this.tree.root.size);
      return { isFaded, figure, waiting: amount.waiting / (amount.weight || 1) };
    }
    if (label.isUncompared)
      return { isFaded, figure: () => "not compared", waiting: 0, paint: palette.muted };
    const figure = () => formatChange(changeOf(amount), sums.event);
    return {
      isFaded,
      figure,
      waiting: 0,
      paint: palette.ofChange(amount, this.tree.largestChange),
    };
  }

  /** @param {Box} box */
  #describeSelf(box) {
    const { sums } = this.app;
    if (this.tree.isInverted || sums.profile.base || box.label.role === ROLE.group) return [];
    const { bare, withInlined } = this.tree.selfOf(box);
    const inlined = formatPercent(withInlined.weight - bare.weight, sums.whole.weight);
    return [
      amountLine("Self", withInlined, sums),
      bare.samples < withInlined.samples &&
        div("quiet", `Self includes the ${inlined} in functions that were inlined into it`),
    ];
  }

  /** @param {Box} box */
  #describe(box) {
    const { sums } = this.app;
    const { amount, label } = box;
    const waiting = formatPercent(amount.waiting, amount.weight);
    return [
      ...frameHeading(label),
      amountLine(label.isUncompared ? "Self" : "Total", amount, sums, label),
      ...this.#describeSelf(box),
      sums.event.isWall && div("quiet", `${waiting} of this was spent waiting`),
    ];
  }

  /** @param {Box} box */
  #announce({ amount, label }) {
    const share = formatPercent(amount.weight, this.app.sums.whole.weight);
    return `${label.name}: ${share}, ${plural(amount.samples, "sample")}`;
  }

  /** @param {Box} box */
  #zoomTo(box) {
    this.app.change({ zoom: pathOf(box), selected: keyOf(box.label) });
  }
}

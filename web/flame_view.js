// The flame graph: a canvas as tall as the window, which stays put while a spacer scrolls.

import { byId, div, fill, surface } from "./dom.js";
import { FlameTree, pathOf } from "./flame_tree.js";
import { formatChange, formatPercent, plural } from "./format.js";
import { splitScopes } from "./names.js";
import { WAITING_MARK } from "./palette.js";
import { amountLine, imageTag, nameTag } from "./phrases.js";
import { KIND, ROLE, shortName } from "./profile.js";
import { changeOf } from "./sums.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
/** @import { App } from "./app.js" */
/** @import { Box } from "./flame_tree.js" */

const ROW_HEIGHT = 19;
const TEXT_INSET = 5;
const NARROWEST_BOX = 1;
const CALLERS_KEPT_IN_VIEW = 3;
const ROWS_AHEAD = 30; // laid out below those in view

/** @typedef {{ box: Box | null, x: number, width: number }} Placed No box means many narrow ones. */

/**
 * Drops the outer scopes of a name, and then its end.
 * @type {(context: CanvasRenderingContext2D, name: string, room: number) => string}
 */
function fitName(context, name, room) {
  const parts = splitScopes(name);
  while (parts.length > 1 && context.measureText(parts.join("")).width > room) parts.shift();
  const text = parts.join("");
  let fitted = text.slice(0, room / 3);
  for (let length = fitted.length; length > 1; fitted = `${text.slice(0, length)}…`) {
    const { width } = context.measureText(fitted);
    if (width <= room) return fitted;
    length = Math.min(length - 1, Math.floor((length * room) / width));
  }
  return "";
}

/**
 * The user's own frames keep their colour, so that they stand out above a wait.
 * @type {(box: Box) => boolean}
 */
const isWait = ({ label: { kind }, amount }) =>
  (kind === KIND.library || kind === KIND.kernel) && amount.waiting > amount.weight / 2;

export class FlameView {
  #scroller = byId("flame");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  #treeKey = "";
  /** @type {Placed[][]} */
  #rows = [];
  /** @type {Box | null} under the pointer, or where the arrow keys have led */
  #cursor = null;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.tree = new FlameTree(app.sums, app.state);
    this.focus = this.tree.root;
    this.largestChange = 0;

    this.#scroller.addEventListener("scroll", () => this.#paint());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("click", (event) => this.#zoomTo(this.#boxAt(event)));
    this.#canvas.addEventListener("mousemove", (event) => {
      this.#point(this.#boxAt(event), event.clientX, event.clientY);
    });
    this.#canvas.addEventListener("mouseleave", () => this.#point(null, 0, 0));
    this.#scroller.addEventListener("blur", () => this.#point(null, 0, 0));
  }

  draw() {
    const { state, sums } = this.app;
    this.#point(null, 0, 0);
    if (state.view !== "flame") return;

    const key = [sums.key, state.inverted, state.inlined, state.collapsed, state.before].join();
    if (key !== this.#treeKey) {
      this.#treeKey = key;
      this.tree = new FlameTree(sums, state);
      this.largestChange = sums.profile.base ? this.tree.largestChange() : 0;
    }

    const focus = this.tree.find(state.zoom);
    const hasMoved = pathOf(focus) !== pathOf(this.focus);
    this.focus = focus;
    const top = Math.max(0, focus.depth - CALLERS_KEPT_IN_VIEW) * ROW_HEIGHT;
    this.#paint(hasMoved ? top : this.#scroller.scrollTop);
  }

  /** @type {(width: number, depthMax: number) => void} */
  #layOut(width, depthMax) {
    this.#rows = [];
    for (let /** @type {Box | null} */ box = this.focus; box; box = box.parent)
      this.#rows[box.depth] = [{ box, x: 0, width }];

    const scale = width / this.focus.size;
    for (let depth = this.focus.depth; depth < depthMax && this.#rows[depth]; depth++) {
      /** @type {Placed[]} */
      const row = [];
      for (let { box: parent, x } of this.#rows[depth]) {
        const children = parent ? this.tree.childrenOf(parent) : [];
        const end = x + scale * children.reduce((sum, { size }) => sum + size, 0);
        for (const box of children) {
          if (box.size * scale < NARROWEST_BOX) break;
          row.push({ box, x, width: box.size * scale });
          x += box.size * scale;
        }
        if (end - x >= NARROWEST_BOX) row.push({ box: null, x, width: end - x });
      }
      if (row.length > 0) this.#rows.push(row);
    }
  }

  /** @param {Box | null} box */
  #paintOf(box) {
    const { matches, palette, profile } = this.app;
    if (!box) return palette.muted;
    if (matches) return matches.labels[box.label.id] ? palette.match : palette.plain;
    if (profile.base) return palette.ofChange(box.amount, this.largestChange);
    return palette.ofLabel(box.label, isWait(box) ? KIND.waiting : box.label.kind);
  }

  /** @type {(context: CanvasRenderingContext2D, placed: Placed, y: number) => void} */
  #paintBox(context, { box, x, width }, y) {
    const { fill, ink } = this.#paintOf(box);
    const drawn = width - Math.min(1, width / 4);
    context.globalAlpha = box && box.depth < this.focus.depth ? 0.55 : 1;
    context.fillStyle = fill;
    if (width < 8) return context.fillRect(x, y, drawn, ROW_HEIGHT - 1);
    context.beginPath();
    context.roundRect(x, y, drawn, ROW_HEIGHT - 1, 3);
    context.fill();
    if (box && box.amount.waiting > 0 && !isWait(box) && !this.app.profile.base) {
      context.fillStyle = WAITING_MARK;
      context.fillRect(x + 1, y + ROW_HEIGHT - 3, ((drawn - 2) * box.amount.waiting) / box.size, 2);
    }
    if (!box || width < 26) return;

    context.fillStyle = ink;
    const name = fitName(context, shortName(box.label), drawn - TEXT_INSET - 2);
    context.fillText(name, x + TEXT_INSET, y + ROW_HEIGHT / 2);
    if (width > 150 && context.measureText(name).width < width - 70) {
      const { event, profile } = this.app.sums;
      const share = profile.base
        ? formatChange(changeOf(box.amount), event)
        : formatPercent(box.size, this.tree.root.size);
      context.globalAlpha *= 0.62;
      context.fillText(
        share,
        x + drawn - TEXT_INSET - context.measureText(share).width,
        y + ROW_HEIGHT / 2,
      );
    }
  }

  #paint(top = this.#scroller.scrollTop) {
    const height = this.#scroller.clientHeight;
    const width = this.#canvas.clientWidth;
    const bottomRow = Math.ceil((top + height) / ROW_HEIGHT);
    this.#layOut(width, bottomRow + ROWS_AHEAD);
    const least = Math.max(0, this.focus.depth - CALLERS_KEPT_IN_VIEW) * ROW_HEIGHT + height;
    byId("flame-extent").style.height = `${Math.max(this.#rows.length * ROW_HEIGHT, least)}px`;

    const context = surface(this.#canvas, width, height);
    if (top !== this.#scroller.scrollTop) this.#scroller.scrollTop = top;
    top = this.#scroller.scrollTop;
    context.font = `500 11.5px ${getComputedStyle(this.#canvas).fontFamily}`;
    context.textRendering = "optimizeSpeed"; // no ligatures, which would turn 0x1 into 0×1
    context.textBaseline = "middle";
    for (let depth = Math.floor(top / ROW_HEIGHT); depth < bottomRow; depth++) {
      for (const placed of this.#rows[depth] ?? [])
        this.#paintBox(context, placed, depth * ROW_HEIGHT - top);
    }
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top } = this.#canvas.getBoundingClientRect();
    const row = this.#rows[Math.floor((clientY - top + this.#scroller.scrollTop) / ROW_HEIGHT)];
    return (
      row?.find(({ x, width }) => clientX - left >= x && clientX - left < x + width)?.box ?? null
    );
  }

  /** @param {Box} box */
  #describe(box) {
    const { sums } = this.app;
    const own = { ...box.amount };
    const children = this.tree.isInverted ? [] : this.tree.childrenOf(box);
    for (const { amount } of children) {
      own.samples -= amount.samples;
      own.blocks -= amount.blocks;
      own.weight -= amount.weight;
    }
    const hasSelf = !this.tree.isInverted && !sums.profile.base && box.label.role !== ROLE.group;
    const waiting = formatPercent(box.amount.waiting, box.amount.weight);
    return [
      div("heading", nameTag(box.label), imageTag(box.label)),
      shortName(box.label) !== box.label.name && div("signature", box.label.name),
      amountLine("Total", box.amount, sums),
      hasSelf && amountLine("Self", own, sums),
      sums.event.isWall && div("quiet", `${waiting} of this was spent waiting`),
    ];
  }

  /** @type {(box: Box | null, clientX: number, clientY: number) => void} */
  #point(box, clientX, clientY) {
    const placed = box && this.#rows[box.depth]?.find((other) => other.box === box);
    const outline = byId("flame-cursor");
    this.#cursor = box;
    outline.hidden = !placed;
    this.#canvas.style.cursor = box ? "pointer" : "";
    if (!box) return hideTooltip();

    if (placed) {
      outline.style.translate = `${placed.x}px ${box.depth * ROW_HEIGHT}px`;
      outline.style.width = `${Math.max(placed.width - 1, 1)}px`;
    }
    showTooltip(clientX, clientY, this.#describe(box));
  }

  /** @param {Box | null} box */
  #zoomTo(box) {
    if (box) this.app.change({ zoom: pathOf(box), selected: this.tree.functionOf(box) });
  }

  /** @param {Box} box */
  #moveTo(box) {
    const y = box.depth * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.#scroller;
    this.#paint(Math.max(Math.min(scrollTop, y), y + ROW_HEIGHT - clientHeight));

    const { left, top } = this.#canvas.getBoundingClientRect();
    const x = this.#rows[box.depth]?.find((placed) => placed.box === box)?.x ?? 0;
    this.#point(box, left + x, top + y + ROW_HEIGHT / 2 - this.#scroller.scrollTop);

    const { amount, label } = box;
    const share = formatPercent(amount.weight, this.app.sums.whole.weight);
    fill(byId("announcement"), `${label.name}: ${share}, ${plural(amount.samples, "sample")}`);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const box = this.#cursor ?? this.focus;
    const row = (this.#rows[box.depth] ?? []).flatMap((placed) => placed.box ?? []);
    const below = (this.#rows[box.depth + 1] ?? []).find((placed) => placed.box?.parent === box);
    const moves = new Map([
      ["ArrowUp", box.parent],
      ["ArrowDown", below?.box],
      ["ArrowLeft", row[row.indexOf(box) - 1]],
      ["ArrowRight", row[row.indexOf(box) + 1]],
    ]);

    if (moves.has(event.key)) this.#moveTo(moves.get(event.key) ?? box);
    else if (event.key === "Enter") this.#zoomTo(box);
    else if (event.key === "Backspace") this.#zoomTo(this.focus.parent);
    else return;
    event.preventDefault();
  }
}

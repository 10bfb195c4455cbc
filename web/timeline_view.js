// The timeline. Dragging over it chooses a range, and a lane's name chooses its process or thread.

import { byId, div, element, fill, span, surface } from "./dom.js";
import { formatCount, formatMoment, formatWeight } from "./format.js";
import { binLanes, KIND_COUNT, weighLanes } from "./lanes.js";
import { drawLiveBytes, liveBytesLane } from "./live_bytes.js";
import { kindColour } from "./palette.js";
import { isHeap, isTime, KIND } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Lane } from "./lanes.js" */

const LANES_AT_FIRST = 24; // under one parent; as many more come with each request
const BAR_WIDTH = 4;
const TICK_SPACING = 90;
const FEW_THREADS = 12; // all of so few are shown at first
const DRAG_THRESHOLD = 3;

/**
 * The shortest round length of time that is no less than `leastNs`.
 * @param {number} leastNs
 */
function roundStep(leastNs) {
  const unit = [86400e9, 3600e9, 60e9].find((ns) => leastNs > ns / 2) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(leastNs / unit, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= leastNs) ?? 10);
}

export class TimelineView {
  #tracks = byId("tracks");
  #lanesKey = "";
  /** @type {{ lane: Lane, row: HTMLElement, canvas: HTMLCanvasElement }[]} */
  #shown = [];
  /** @type {Map<Lane, number>} how many of a lane's parts are shown, if the user has said */
  #opened = new Map();
  /** @type {ReturnType<typeof weighLanes>[]} for each event */
  #scales = [];

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    byId("timeline").hidden = app.profile.sliceCount === 0;
    this.#tracks.addEventListener("pointerdown", (event) => this.#drag(event));
    this.#tracks.addEventListener("keydown", (event) => this.#onKey(event));
  }

  draw() {
    const { profile, state } = this.app;
    if (profile.sliceCount === 0) return;
    const key = [state.event, state.activity, state.internals, innerWidth, devicePixelRatio].join();
    if (key !== this.#lanesKey) this.#drawLanes();
    this.#lanesKey = key;

    const chosen = new Set(this.app.laneAt(state.lane).threads);
    for (const { lane, row } of this.#shown) {
      const isChosen = state.lane !== "" && lane.key === state.lane;
      row.classList.toggle("left-out", !lane.threads.every((thread) => chosen.has(thread)));
      row.querySelector(".choose")?.setAttribute("aria-pressed", String(isChosen));
    }
    this.#drawRange(state.from, state.to);
  }

  /** @type {(lane: Lane, depth: number, isOpenAtFirst: boolean) => HTMLElement[]} */
  #rowsFor(lane, depth, isOpenAtFirst) {
    const { app } = this;
    const scale = (this.#scales[app.state.event] ??= weighLanes(app.profile, app.state.event));
    const parts = scale.partsOf(lane);
    const count = this.#opened.get(lane) ?? (isOpenAtFirst ? LANES_AT_FIRST : 0);
    /** @type {(wanted: number) => () => void} */
    const open = (wanted) => () => {
      this.#opened.set(lane, wanted);
      this.#lanesKey = "";
      app.show(app.state);
    };
    const choose = () => app.change({ lane: lane.key === app.state.lane ? "" : lane.key });

    const { key } = lane;
    const toggle = element("button", {
      class: "toggle",
      "data-key": `toggle ${key}`,
      "aria-label": `Parts of ${lane.name}`,
      "aria-expanded": count > 0,
      disabled: parts.length === 0,
      click: open(count > 0 ? 0 : LANES_AT_FIRST),
    });
    const name = element(
      "button",
      {
        class: "choose",
        "data-key": `choose ${key}`,
        title: `Show only ${lane.name}`,
        click: choose,
      },
      span("name", lane.name),
      span("id", lane.note),
      span("figure", formatWeight(scale.weightOf(lane), app.sums.event)),
    );
    const canvas = element("canvas");
    const row = div("lane", div("label", toggle, name), canvas);
    row.style.setProperty("--depth", String(depth));
    this.#shown.push({ lane, row, canvas });

    const isFew = app.profile.threads.length <= FEW_THREADS;
    const rows = parts.slice(0, count).flatMap((part) => this.#rowsFor(part, depth + 1, isFew));
    if (count > 0 && parts.length > count) {
      const more = `${formatCount(parts.length - count)} more…`;
      rows.push(element("button", { class: "more", click: open(count + LANES_AT_FIRST) }, more));
    }
    return [row, ...rows];
  }

  #drawLanes() {
    const { profile, state, sums } = this.app;
    this.#shown = [];
    const [whole, ...parts] = this.#rowsFor(this.app.laneAt(""), 0, true);
    const live = isHeap(sums.event) ? liveBytesLane(profile.liveBytes) : null;
    fill(byId("lanes"), live?.row, whole, parts);

    // A bar that stands for only a sample or two shows more noise than shape.
    const width = this.#tracks.clientWidth;
    const steady = isTime(sums.event) ? (4 * sums.event.period) / profile.sliceNs : 1;
    const binSlices = Math.ceil(
      Math.max((profile.sliceCount * BAR_WIDTH) / width, Math.min(steady, profile.sliceCount / 40)),
    );
    const lanes = this.#shown.map(({ lane }) => lane);
    binLanes(profile, state, lanes, binSlices).forEach((bins, index) => {
      const context = surface(this.#shown[index].canvas, width, index === 0 ? 40 : 18);
      const oneThread = isTime(sums.event) ? binSlices * profile.sliceNs : 0;
      const step = (width * binSlices) / profile.sliceCount;
      drawBars(context, bins, step, index === 0 ? 40 : 18, oneThread);
    });
    if (live) drawLiveBytes(live.canvas, profile.liveBytes, width);
    this.#drawAxis(width);
  }

  /** @param {number} width */
  #drawAxis(width) {
    const { sliceCount, sliceNs } = this.app.profile;
    const lengthNs = sliceCount * sliceNs;
    const stepNs = roundStep(Math.max((lengthNs * TICK_SPACING) / width, sliceNs));
    const ticks = [];
    for (let ns = 0; ns < lengthNs * (1 - 50 / width); ns += stepNs) {
      const style = `left:${(100 * ns) / lengthNs}%`;
      ticks.push(element("span", { style }, formatMoment(ns, stepNs)));
    }
    fill(byId("axis"), ticks);
  }

  /** @type {(from: number, to: number) => void} */
  #drawRange(from, to) {
    const { sliceCount } = this.app.profile;
    const range = byId("range");
    range.hidden = to <= from;
    range.style.left = `${(100 * from) / sliceCount}%`;
    range.style.width = `${(100 * (to - from)) / sliceCount}%`;
  }

  /** @param {PointerEvent} press */
  #drag(press) {
    if (press.button !== 0) return;
    const { sliceCount } = this.app.profile;
    const { left, width } = this.#tracks.getBoundingClientRect();
    /** @type {(x: number) => number} */
    const sliceAt = (x) => Math.max(0, Math.min((x - left) / width, 1)) * sliceCount;
    /** @param {PointerEvent} event */
    const rangeTo = ({ clientX }) => {
      const ends = [sliceAt(press.clientX), sliceAt(clientX)];
      if (Math.abs(clientX - press.clientX) < DRAG_THRESHOLD) return { from: 0, to: 0 };
      return { from: Math.floor(Math.min(...ends)), to: Math.ceil(Math.max(...ends)) };
    };

    this.#tracks.setPointerCapture(press.pointerId);
    this.#tracks.onpointermove = (event) => this.#drawRange(rangeTo(event).from, rangeTo(event).to);
    this.#tracks.onpointerup = (event) => this.app.change(rangeTo(event));
    this.#tracks.onlostpointercapture = () => {
      this.#tracks.onpointermove = this.#tracks.onpointerup = null;
      this.#drawRange(this.app.state.from, this.app.state.to);
    };
  }

  /**
   * The arrows move the range, and with Shift its end.
   * @param {KeyboardEvent} event
   */
  #onKey(event) {
    const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
    if (Math.abs(direction) !== 1 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { sliceCount } = this.app.profile;
    const { from, to } = this.app.state;
    const step = Math.ceil(sliceCount / 40);
    if (to <= from) return this.app.change({ from: 0, to: 4 * step });

    const shift = Math.max(-from, Math.min(direction * step, sliceCount - to));
    if (event.shiftKey) this.app.change({ to: Math.max(to + direction * step, from + 1) }, false);
    else this.app.change({ from: from + shift, to: to + shift }, false);
  }
}

/**
 * Stacks the kinds of each bin. The lane's height stands for its tallest bin, or `least` if more.
 * @type {(context: CanvasRenderingContext2D, bins: Float64Array, step: number, height: number, least: number) => void}
 */
function drawBars(context, bins, step, height, least) {
  const heights = new Float64Array(bins.length / KIND_COUNT);
  bins.forEach((weight, i) => (heights[Math.floor(i / KIND_COUNT)] += weight));
  const scale = height / Math.max(least, ...heights);

  heights.fill(0);
  for (let kind = 0; kind < KIND_COUNT; kind++) {
    context.fillStyle = kindColour(kind);
    context.globalAlpha = kind === KIND.waiting ? 0.3 : 1;
    heights.forEach((below, bin) => {
      const tall = bins[bin * KIND_COUNT + kind] * scale;
      const [x, next] = [Math.round(bin * step), Math.round((bin + 1) * step)];
      context.fillRect(x, height - below - tall, next - x - 1, tall);
      heights[bin] += tall;
    });
  }
}

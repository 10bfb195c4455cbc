// All that surrounds the views: the header, the tabs and switches, the legend, and the keys.

import { VIEWS } from "./app.js";
import { byId, element, fill, span, swatch } from "./dom.js";
import {
  formatMoment,
  formatNumber,
  formatPercent,
  formatTime,
  formatWeight,
  plural,
} from "./format.js";
import { GREW, kindColour, KINDS, SHRANK } from "./palette.js";
import { beforeAndAfter, changeTag } from "./phrases.js";
import { activitiesOf, KIND, ROLE } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { State } from "./state.js" */

const SWITCHES = /** @type {const} */ (["inverted", "inlined", "internals", "collapsed", "before"]);

export class Controls {
  #search = /** @type {HTMLInputElement} */ (byId("search"));
  #event = /** @type {HTMLSelectElement} */ (byId("event"));
  #help = /** @type {HTMLDialogElement} */ (byId("help"));

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.#drawHeader();
    for (const view of VIEWS) byId(`${view}-tab`).onclick = () => app.change({ view });
    byId("trust").onclick = () => app.change({ view: "summary" });
    for (const name of SWITCHES)
      byId(name).onclick = () => {
        const zoom = name === "before" ? app.state.zoom : "";
        app.change({ [name]: !app.state[name], zoom });
      };
    byId("theme").onclick = () =>
      app.change({ theme: app.palette.isDark ? "light" : "dark" }, false);
    byId("show-help").onclick = () => this.#help.showModal();

    this.#event.onchange = () => app.change({ event: this.#event.selectedIndex });
    this.#search.oninput = () => app.change({ search: this.#search.value }, !app.state.search);
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  #drawHeader() {
    const { base, caveats, contexts, events, labels, recording } = this.app.profile;
    const earlier = base && (base.target === recording.target ? "an earlier run" : base.target);
    fill(byId("target"), recording.target, earlier && span("quiet", ` compared with ${earlier}`));
    byId("target").title = recording.target;
    const facts = [
      recording.wallNs && formatTime(recording.wallNs),
      plural(recording.samples, "sample"),
    ];
    fill(byId("facts"), facts.filter(Boolean).join(" · "));

    const isShared = (/** @type {string} */ name) =>
      events.filter((e) => e.name === name).length > 1;
    const names = events.map(({ name, period }) => (isShared(name) ? `${name}:${period}` : name));
    fill(
      this.#event,
      names.map((name) => element("option", {}, name)),
    );
    this.#event.disabled = events.length === 1;

    const recordings = base ? [recording, base] : [recording];
    const warnings = recordings.flatMap((each) => each.warnings);
    const concerns = [
      caveats.length > 0 && plural(caveats.length, "caveat"),
      warnings.length > 0 && plural(warnings.length, "warning"),
    ].filter(Boolean);
    byId("trust").className = concerns.length > 0 ? "worrying" : "sound";
    fill(byId("trust"), concerns.join(", ") || "Sound profile");

    byId("no-stacks").hidden = recording.hasStacks;
    byId("inlined").hidden = !labels.some(({ role }) => role === ROLE.inlined);
    byId("runtime").hidden = contexts.every(({ internals }) => internals === undefined);
    byId("collapsed").hidden = !recording.hasStacks;
    byId("before").hidden = !base;
    document.body.classList.toggle("compared", !!base);
  }

  draw() {
    const { matches, state, sums } = this.app;
    document.body.dataset.view = state.view;
    for (const view of VIEWS) {
      byId(`${view}-tab`).setAttribute("aria-selected", String(view === state.view));
      byId(view).hidden = view !== state.view;
    }
    for (const name of SWITCHES) byId(name).setAttribute("aria-pressed", String(state[name]));

    this.#event.selectedIndex = state.event;
    if (this.#search.value !== state.search) this.#search.value = state.search;
    const share = matches && formatPercent(matches.amount.weight, sums.whole.weight);
    fill(byId("matched"), share && `${share} matched`);
    this.#drawActivities();
    this.#drawFilters();
    this.#drawLegend();
  }

  #drawActivities() {
    const { profile, state } = this.app;
    const activities = activitiesOf(profile, state.event);
    const buttons = ["", ...activities].map((activity) => {
      const click = () => this.app.change({ activity });
      const attributes = {
        "data-key": activity || "all",
        "aria-pressed": activity === state.activity,
      };
      return element("button", { ...attributes, click }, activity || "all");
    });
    fill(byId("activity"), buttons);
    byId("activity").hidden = activities.length < 2;
  }

  #drawFilters() {
    const { profile, state, sums } = this.app;
    /** @type {(text: string, changes: Partial<State>) => HTMLElement} */
    const chip = (text, changes) =>
      element(
        "button",
        { class: "chip", title: "Clear", click: () => this.app.change(changes) },
        text,
      );
    /** @type {(slice: number) => string} */
    const at = (slice) => formatMoment(slice * profile.sliceNs, profile.sliceNs);
    const lane = this.app.laneAt(state.lane);
    fill(
      byId("filters"),
      state.to > state.from && chip(`${at(state.from)} – ${at(state.to)}`, { from: 0, to: 0 }),
      state.lane && chip(`${lane.name} ${lane.note}`, { lane: "" }),
      state.view === "flame" && state.zoom && chip("Zoomed", { zoom: "" }),
    );

    const { event, whole } = sums;
    fill(
      byId("shown"),
      profile.base
        ? [changeTag(whole, sums), ` · ${beforeAndAfter(whole, sums)}`]
        : `${formatNumber(whole, event)} · ${formatWeight(whole.weight, event)}`,
    );
  }

  #drawLegend() {
    const { palette, profile, sums } = this.app;
    /** @type {(colour: string, name: string, figure?: string) => HTMLElement} */
    const key = (colour, name, figure) =>
      span("key", swatch("dot", colour), name, span("figure", figure));
    const changes = [
      key(GREW, "More"),
      key(SHRANK, "Less"),
      key(palette.plain.fill, "Within error"),
    ];
    const kinds = KINDS.map(({ name }, kind) => {
      const weight = sums.kindWeights[kind];
      if (kind === KIND.waiting && !sums.event.isWall) name = "Idle";
      return weight > 0 && key(kindColour(kind), name, formatPercent(weight, sums.whole.weight));
    });
    fill(byId("legend"), profile.base ? changes : kinds);
  }

  /** Undoes one thing, the most passing first. */
  #escape() {
    const { state } = this.app;
    if (state.search) this.app.change({ search: "" });
    else if (state.zoom || state.selected >= 0) this.app.change({ zoom: "", selected: -1 });
    else this.app.change({ from: 0, to: 0, lane: "", activity: "" });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { profile, state } = this.app;
    if (event.altKey || event.ctrlKey || event.metaKey || this.#help.open) return;
    if (event.target === this.#search) {
      if (event.key === "Escape" && state.search) this.#escape();
      if (event.key === "Escape" || event.key === "Enter") byId(state.view).focus();
      return;
    }
    if (event.target instanceof HTMLSelectElement) return;

    const key = event.key.toLowerCase();
    const button = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (key === "escape") this.#escape();
    else if (key === "e") this.app.change({ event: (state.event + 1) % profile.events.length });
    else if (button === this.#search) this.#search.select();
    else if (button instanceof HTMLElement && button.offsetParent) button.click();
    else return;

    event.preventDefault();
    if (this.app.state.view !== state.view) {
      const view = byId(this.app.state.view);
      /** @type {HTMLElement} */ (view.querySelector('[tabindex="0"]') ?? view).focus();
    }
  }
}

// The side panel: the selected function with its callers and callees, or else the hottest functions.

import { distinguish } from "./distinctions.js";
import { byId, div, element, fill, span, swatch } from "./dom.js";
import { Filter } from "./filter.js";
import {
  formatCount,
  formatFigure,
  formatMargin,
  formatNumber,
  formatPercent,
  formatWeight,
} from "./format.js";
import { frameActions } from "./frame_menu.js";
import { describeArcs, describeFunction, sampledFunctions, totalOf } from "./functions.js";
import { keyOf } from "./label_keys.js";
import { changeColour, kindColour } from "./palette.js";
import { beforeAndAfter, changeTag, nameTag } from "./phrases.js";
import { eventTitle, isHeap, KIND, ROLE, shortName, TRUNCATED } from "./profile.js";
import { changeOf, Sums } from "./sums.js";
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Label } from "./profile.js" */
/** @import { Amount, Share } from "./sums.js" */

const HOTTEST_AT_FIRST = 40;
const NEIGHBOURS_AT_FIRST = 8;

export class DetailsView {
  #key = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  draw() {
    const { selected, state, sums } = this.app;
    const key = [sums.key, state.selected, state.view === "source"].join();
    if (state.view === "summary" || key === this.#key) return;
    this.#key = key;

    fill(byId("details"), selected ? this.#function(selected) : this.#hottest());
    byId("details").scrollTop = 0;
  }

  /** @param {Amount} amount */
  #sizeOf(amount) {
    return this.app.profile.base ? Math.abs(changeOf(amount)) : amount.weight;
  }

  /** @type {(id: string, title: string, shares: Share[], none: string, limit?: number) => HTMLElement} */
  #list(id, title, shares, none, limit = NEIGHBOURS_AT_FIRST) {
    const { profile, sums } = this.app;
    shares.sort((a, b) => this.#sizeOf(b.amount) - this.#sizeOf(a.amount));
    const listed = shares.slice(0, limit);
    const distinctions = distinguish(listed.map(({ label }) => label));
    const rows = listed.map(({ label, amount }) => {
      const isCompared = profile.base && !label.isUncompared;
      const colour = isCompared
        ? changeColour(amount)
        : kindColour(profile.base ? KIND.other : label.kind);
      const click = () => this.app.change({ selected: keyOf(label) });
      return element(
        "button",
        { class: "share", "data-key": id, disabled: label.role === ROLE.group, click },
        swatch("bar", colour, this.#sizeOf(amount) / this.#sizeOf(shares[0].amount) || 0),
        nameTag(label, distinctions.get(label)),
        profile.base
          ? changeTag(amount, sums, label)
          : [
              span("weight", formatFigure(amount.weight, sums.event)),
              span("figure", formatPercent(amount.weight, sums.whole.weight)),
            ],
      );
    });

    const rest = shares.length - rows.length;
    const click = () => {
      const longer = this.#list(id, title, shares, none, limit * 8);
      byId(id).replaceWith(longer);
      longer.querySelectorAll("button")[limit].focus();
    };
    return element(
      "section",
      { id },
      element("h3", {}, title),
      rows,
      shares.length === 0 && div("quiet", none),
      rest > 0 && element("button", { class: "more", click }, `${formatCount(rest)} more…`),
    );
  }

  #hottest() {
    const { profile, sums } = this.app;
    const shares = sampledFunctions(sums).filter(({ amount }) => this.#sizeOf(amount) > 0);
    const title = profile.base ? "Largest changes, self" : "Hottest functions, self";
    return [this.#list("hottest", title, shares, "No samples pass the filters.", HOTTEST_AT_FIRST)];
  }

  /** @type {(title: string, amount: Amount, label: Label) => HTMLElement} */
  #card(title, amount, label) {
    const { profile, sums } = this.app;
    const { event, whole } = sums;
    const heading = element("h3", {}, title);
    if (profile.base)
      return div(
        "card",
        heading,
        div("big", changeTag(amount, sums, label)),
        beforeAndAfter(amount, sums, label),
      );

    const margin = span("margin", formatMargin(amount, whole, event));
    return div(
      "card",
      heading,
      div("big", formatPercent(amount.weight, whole.weight), margin),
      `${formatWeight(amount.weight, event)} · ${formatNumber(amount, event)}`,
    );
  }

  /**
   * A function's total in each of a heap's events.
   * @param {Label} label
   */
  #heapFigures(label) {
    const { lane, profile, state } = this.app;
    const rows = profile.events.filter(isHeap).map((event) => {
      const sums = new Sums(
        new Filter(profile, { ...state, event: eventTitle(profile, event) }, lane),
      );
      const total = totalOf(sums, label.id);
      const figure = span("figure", formatWeight(total.weight, event));
      return div(
        "share",
        span("name", event.name),
        span("weight", formatNumber(total, event)),
        figure,
      );
    });
    return element("section", { id: "heap-figures" }, element("h3", {}, "Heap, total"), rows);
  }

  /** @type {(label: Label, row: ReturnType<typeof describeFunction>) => Child[]} */
  #neighbours(label, row) {
    const { profile, sums } = this.app;
    const { hasStacks } = sums.event.quality;
    const isInlined = label.role === ROLE.inlined;
    const hasArcs = !hasStacks && !isInlined && profile.arcs.length > 0;
    const { callers, callees } = hasArcs ? describeArcs(sums, label.id) : row;
    const functions = callers.filter(
      ({ label: { role, name } }) => role !== ROLE.group || name === TRUNCATED,
    );
    const hasCalls = hasStacks || hasArcs;
    return [
      !hasCalls && div("quiet", "For its callers and callees, record with operf -g."),
      (hasCalls || isInlined) &&
        this.#list(
          "callers",
          isInlined ? "Inlined into" : "Callers",
          functions,
          "None was sampled.",
        ),
      hasCalls && this.#list("callees", "Callees", callees, "None was sampled."),
      row.inlined.length > 0 && this.#list("inlined-calls", "Inlined into it", row.inlined, ""),
    ];
  }

  /** @param {Label} label */
  #function(label) {
    const { app } = this;
    const { event } = app.sums;
    const row = describeFunction(app.sums, label.id);
    const close = () => app.change({ selected: "" });
    const heading = [
      div(
        "heading",
        element("h2", {}, nameTag(label)),
        element("button", { class: "icon", "aria-label": "Deselect", click: close }, "×"),
      ),
      shortName(label) !== label.name && div("signature", label.name),
      label.image && div("path", label.image),
      label.origin && div("path", label.origin),
    ];
    if (row.total.samples + row.total.baseSamples === 0 && app.profile.arcs.length === 0)
      return [...heading, div("quiet", "None of its samples pass the filters.")];

    const inlined = row.inlined.length > 0 ? " Self includes what was inlined into it." : "";
    const { hasStacks } = event.quality;
    return [
      ...heading,
      div(
        "cards",
        this.#card("Self", row.self, label),
        hasStacks && this.#card("Total", row.total, label),
      ),
      div("note", `${hasStacks ? "Summed over all its callers." : ""}${inlined}`),
      div("actions", frameActions(app, label)),
      isHeap(event) && !app.profile.base && this.#heapFigures(label),
      ...this.#neighbours(label, row),
    ];
  }
}

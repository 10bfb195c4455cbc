// The side panel: the selected function with its callers and callees, or else the hottest functions.

import { byId, div, element, fill, span, swatch } from "./dom.js";
import { formatCount, formatMargin, formatNumber, formatPercent, formatWeight } from "./format.js";
import { describeFunction, sampledFunctions } from "./functions.js";
import { changeColour, kindColour } from "./palette.js";
import { beforeAndAfter, changeTag, nameTag } from "./phrases.js";
import { ROLE, shortName } from "./profile.js";
import { changeOf } from "./sums.js";
/** @import { App } from "./app.js" */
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
    const { profile, state, sums } = this.app;
    const key = [sums.key, state.selected, state.view === "source"].join();
    if (state.view === "summary" || key === this.#key) return;
    this.#key = key;

    const label = profile.labels[state.selected];
    fill(byId("details"), label ? this.#function(label) : this.#hottest());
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
    const rows = shares.slice(0, limit).map(({ label, amount }) => {
      const colour = profile.base ? changeColour(amount) : kindColour(label.kind);
      const click = () => this.app.change({ selected: label.id });
      return element(
        "button",
        { class: "share", "data-key": id, disabled: label.role !== ROLE.function, click },
        swatch("bar", colour, this.#sizeOf(amount) / this.#sizeOf(shares[0].amount) || 0),
        nameTag(label),
        profile.base
          ? changeTag(amount, sums)
          : span("figure", formatPercent(amount.weight, sums.whole.weight)),
      );
    });

    const rest = shares.length - rows.length;
    const click = () => byId(id).replaceWith(this.#list(id, title, shares, none, limit * 8));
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

  /** @type {(title: string, amount: Amount) => HTMLElement} */
  #card(title, amount) {
    const { profile, sums } = this.app;
    const { event, whole } = sums;
    const heading = element("h3", {}, title);
    if (profile.base)
      return div(
        "card",
        heading,
        div("big", changeTag(amount, sums)),
        beforeAndAfter(amount, sums),
      );

    const margin = span("margin", formatMargin(amount, whole, event));
    return div(
      "card",
      heading,
      div("big", formatPercent(amount.weight, whole.weight), margin),
      `${formatWeight(amount.weight, event)} · ${formatNumber(amount, event)}`,
    );
  }

  /** @param {Label} label */
  #function(label) {
    const { app } = this;
    const { hasStacks } = app.profile.recording;
    const row = describeFunction(app.sums, label.id);
    const close = () => app.change({ selected: -1 });
    const heading = [
      div(
        "heading",
        element("h2", {}, nameTag(label)),
        element("button", { class: "icon", "aria-label": "Deselect", click: close }, "×"),
      ),
      shortName(label) !== label.name && div("signature", label.name),
      div("path", label.image),
    ];
    if (row.total.samples + row.total.baseSamples === 0)
      return [...heading, div("quiet", "None of its samples pass the filters.")];

    const hasListing = app.profile.listings.some((listing) => listing.label === label.id);
    const click = () => app.change({ view: "source" });
    const callers = row.callers.filter(
      (caller) => caller.label.role !== ROLE.group || caller.label.name === "[truncated]",
    );
    return [
      ...heading,
      div("cards", this.#card("Self", row.self), hasStacks && this.#card("Total", row.total)),
      hasListing &&
        app.state.view !== "source" &&
        element("button", { class: "action", click }, "Source and assembly"),
      !hasStacks && div("quiet", "For its callers and callees, record with operf -g."),
      hasStacks && this.#list("callers", "Callers", callers, "It is the outermost frame."),
      hasStacks && this.#list("callees", "Callees", row.callees, "None was sampled."),
    ];
  }
}

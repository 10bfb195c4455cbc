// The side panel: the selected function with its callers and callees, or else the hottest functions.

import { byId, div, element, fill, span, swatch } from "./dom.js";
import { formatMargin, formatPercent, formatWeight, plural } from "./format.js";
import { GREW, kindColour, SHRANK } from "./palette.js";
import { beforeAndAfter, changeTag, nameTag } from "./phrases.js";
import { ROLE, shortName } from "./profile.js";
import { changeOf } from "./sums.js";
/** @import { App } from "./app.js" */
/** @import { Label } from "./profile.js" */
/** @import { Amount, Share } from "./sums.js" */

const SHARES_MAX = 40;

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

  /** @type {(id: string, title: string, shares: Share[], none: string) => HTMLElement} */
  #list(id, title, shares, none) {
    const { profile, sums } = this.app;
    shares.sort((a, b) => this.#sizeOf(b.amount) - this.#sizeOf(a.amount));
    const rows = shares.slice(0, SHARES_MAX).map(({ label, amount }) => {
      const colour = !profile.base ? kindColour(label.kind) : changeOf(amount) > 0 ? GREW : SHRANK;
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
    const end = shares.length === 0 ? none : rest > 0 && `and ${plural(rest, "other")}`;
    return element("section", { id }, element("h3", {}, title), rows, end && div("quiet", end));
  }

  #hottest() {
    const { profile, sums } = this.app;
    const shares = sums.functions
      .map(({ label, self }) => ({ label, amount: self }))
      .filter(({ amount }) => this.#sizeOf(amount) > 0);
    const title = profile.base ? "Largest changes, self" : "Hottest functions, self";
    return [this.#list("hottest", title, shares, "No samples pass the filters.")];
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

    const margin = span("margin", formatMargin(amount.samples, whole.samples));
    return div(
      "card",
      heading,
      div("big", formatPercent(amount.weight, whole.weight), margin),
      `${formatWeight(amount.weight, event)} · ${plural(amount.samples, "sample")}`,
    );
  }

  /** @param {Label} label */
  #function(label) {
    const { app } = this;
    const { hasStacks } = app.profile.recording;
    const row = app.sums.functions.find((other) => other.label === label);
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
    if (!row) return [...heading, div("quiet", "None of its samples pass the filters.")];

    const hasListing = app.profile.listings.some((listing) => listing.label === label.id);
    const click = () => app.change({ view: "source" });
    const callers = app.sums
      .callersOf(label.id)
      .filter((caller) => caller.label.role !== ROLE.group || caller.label.name === "[truncated]");
    return [
      ...heading,
      div("cards", this.#card("Self", row.self), hasStacks && this.#card("Total", row.total)),
      hasListing &&
        app.state.view !== "source" &&
        element("button", { class: "action", click }, "Source and assembly"),
      !hasStacks && div("quiet", "For its callers and callees, record with operf -g."),
      hasStacks && this.#list("callers", "Callers", callers, "It is the outermost frame."),
      hasStacks &&
        this.#list("callees", "Callees", app.sums.calleesOf(label.id), "None was sampled."),
    ];
  }
}

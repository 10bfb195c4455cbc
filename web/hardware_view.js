// What the CPU's counters and branch records say: the top-down analysis, and the taken branches.

import { distinguish } from "./distinctions.js";
import { byId, div, element, fill, span, swatch } from "./dom.js";
import { formatCount, formatPercent } from "./format.js";
import { keyOf } from "./label_keys.js";
import { baseName } from "./names.js";
import { TOPDOWN_COLOURS } from "./palette.js";
import { nameTag } from "./phrases.js";
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Analysis, BranchEnd, Branches, Topdown } from "./head.js" */

/** @type {(share: number | null) => string} */
const formatShare = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);

/** @type {(id: string, titles: string[], rows: HTMLElement[]) => HTMLElement} */
function plainTable(id, titles, rows) {
  const headings = titles.map((title) => element("th", {}, title));
  const head = element("thead", {}, element("tr", {}, headings));
  return element("table", { class: id }, head, element("tbody", {}, rows));
}

/** @type {(topdown: Topdown) => { part: number, name: string, colour: string }[]} */
const firstLevelOf = ({ parts, total }) =>
  [...parts.keys()]
    .filter((part) => parts[part].isFirstLevel)
    .map((part, i) => ({ part, name: parts[part].name, colour: TOPDOWN_COLOURS[i] }))
    .filter(({ part }) => total.shares[part] !== null);

/** @type {(topdown: Topdown, analysis: Analysis) => HTMLElement} */
const slotsBar = (topdown, { shares }) =>
  div(
    "slots",
    firstLevelOf(topdown).map(({ part, colour }) =>
      element("i", { style: `flex:${shares[part] ?? 0};background:${colour}` }),
    ),
  );

/**
 * A card for each part of the first level, with its halves.
 * @param {Topdown} topdown
 */
function partCards(topdown) {
  const { parts, total } = topdown;
  return firstLevelOf(topdown).map(({ part, name, colour }) => {
    const halves = [part + 1, part + 2].filter(
      (half) => parts[half] && total.shares[half] !== null,
    );
    return div(
      "panel",
      element("h3", {}, swatch("dot", colour), name),
      div("big", formatShare(total.shares[part])),
      halves.map((half) => div("quiet", `${parts[half].name} ${formatShare(total.shares[half])}`)),
    );
  });
}

export class HardwareView {
  #isDrawn = false;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  draw() {
    const { branches, topdown } = this.app.profile;
    if (this.app.state.view !== "hardware" || this.#isDrawn) return;
    this.#isDrawn = true;
    fill(
      byId("hardware"),
      div("note", "These figures are of the whole profile: the filters do not apply here."),
      topdown.flatMap((each) => this.#topdown(each)),
      branches && this.#branches(branches),
    );
  }

  /** @type {(id: number, ...cells: (Child | Child[])[]) => HTMLElement} */
  #row(id, ...cells) {
    const selected = keyOf(this.app.profile.labels[id]);
    const click = () => this.app.change({ selected, view: "source" });
    const keydown = (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && click();
    const row = cells.map((cell) => element("td", {}, cell));
    return element("tr", { tabindex: 0, click, keydown }, row);
  }

  /** @param {Topdown} topdown */
  #topdown(topdown) {
    const { labels } = this.app.profile;
    const { parts, pmu, rows, total, warning } = topdown;
    const columns = firstLevelOf(topdown);
    const distinctions = distinguish(rows.map(({ label }) => labels[label]));
    const body = rows.map((row) => {
      const mark = row.isBlended ? "*" : row.isRough ? "~" : "";
      return this.#row(
        row.label,
        nameTag(labels[row.label], distinctions.get(labels[row.label])),
        formatPercent(row.percent, 100),
        ...columns.map(({ part }) => span(mark && "quiet", mark + formatShare(row.shares[part]))),
        slotsBar(topdown, row),
        parts[row.bottleneck].name,
      );
    });
    const titles = ["Function", "Slots", ...columns.map(({ name }) => name), "", "Look at"];
    return [
      element("h2", {}, `Top-down, as shares of all slots${pmu && ` of ${pmu}`}`),
      div("events", partCards(topdown)),
      warning && div("note", warning),
      div("note", parts[total.bottleneck].advice),
      plainTable("topdown", titles, body),
      rows.some(({ isBlended }) => isBlended) &&
        div(
          "note",
          "* Blended with other code: this CPU's counts cover all since the last sample.",
        ),
      rows.some(({ isRough }) => isRough) && div("note", "~ From few samples, and so rough."),
    ];
  }

  /** @param {Branches} branches */
  #branches({ missPercent, rows, taken }) {
    /** @type {(end: BranchEnd) => HTMLElement} */
    const endTag = (end) => {
      const label = this.app.profile.labels[end.label];
      return nameTag(label, `${end.line || baseName(label.image)} 0x${end.address}`);
    };
    const body = rows.map((row) =>
      this.#row(
        row.from.label,
        endTag(row.from),
        endTag(row.to),
        formatPercent(row.taken, taken),
        formatCount(row.taken),
        formatShare(row.missPercent === null ? null : row.missPercent / 100),
      ),
    );
    const missed =
      missPercent === null
        ? "this CPU does not say which were mispredicted"
        : `${formatPercent(missPercent, 100)} were mispredicted`;
    return [
      element("h2", {}, "Branches"),
      div("note", `${formatCount(taken)} taken branches were recorded; ${missed}.`),
      plainTable("branches", ["From", "To", "Share", "Taken", "Mispredicted"], body),
    ];
  }
}

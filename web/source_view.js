// Source beside assembly, with the heat of each line and instruction.

import { byId, div, element, fill, span } from "./dom.js";
import { formatPercent } from "./format.js";
import { highlightAssembly, highlightSource } from "./highlight.js";
import { shortName } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Listing } from "./profile.js" */

/** @typedef {{ weights: number[], whole: number }} Heat */

/** @type {(heat: Heat, index: number, line: number, place: string, code: (Node | string)[]) => HTMLElement} */
function codeRow({ weights, whole }, index, line, place, code) {
  const weight = weights[index] ?? 0;
  return element(
    "div",
    { class: "code-row", "data-line": line, "data-weight": weight },
    span("heat", weight > 0 && formatPercent(weight, whole)),
    span("place", place),
    element("code", {}, code),
  );
}

/** @type {(listing: Listing, heat: Heat) => HTMLElement[]} */
function sourceRows({ files }, heat) {
  let index = -1;
  return files.flatMap(({ path, lines }) => [
    div("file", path),
    ...lines.flatMap(([number, text], i) => {
      const row = codeRow(heat, ++index, index, String(number), highlightSource(text));
      return i > 0 && number > lines[i - 1][0] + 1 ? [div("gap"), row] : [row];
    }),
  ]);
}

/** @type {(listing: Listing, name: string, heat: Heat) => HTMLElement[]} */
function assemblyRows({ instructions }, name, heat) {
  return instructions.flatMap(([address, text, line, followsGap], index) => {
    const brief = text.replace(/@@\w+/, "").replace(`<${name}+`, "<+");
    const row = codeRow(heat, index, line, address, highlightAssembly(brief));
    return followsGap ? [div("gap"), row] : [row];
  });
}

/** @type {(pane: HTMLElement, row: Element | undefined) => void} */
function centre(pane, row) {
  pane.scrollTop = row instanceof HTMLElement ? row.offsetTop - pane.clientHeight / 2 : 0;
}

/** @type {(row: Element) => number} */
const weightOfRow = (row) => Number(row.getAttribute("data-weight"));

/** @type {(rows: Iterable<Element>) => Element | undefined} */
const hottestRow = (rows) => [...rows].sort((a, b) => weightOfRow(b) - weightOfRow(a))[0];

/** @type {(pane: HTMLElement, rows: HTMLElement[], absence: string) => void} */
function drawPane(pane, rows, absence) {
  fill(pane, absence && div("absence", absence), div("rows", rows));
  const hottest = hottestRow(rows);
  for (const row of rows.filter(weightOfRow))
    row.style.setProperty(
      "--heat",
      String(Math.sqrt(weightOfRow(row) / weightOfRow(hottest ?? row))),
    );
  centre(pane, hottest);
}

export class SourceView {
  #panes = [byId("source-lines"), byId("instructions")];
  #chooser = /** @type {HTMLSelectElement} */ (byId("listing"));
  #key = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.#chooser.onchange = () => app.change({ selected: Number(this.#chooser.value) });
    this.#panes.forEach((pane, index) => {
      const other = this.#panes[1 - index];
      pane.addEventListener("mouseover", (event) => this.#link(event));
      pane.addEventListener("click", (event) => {
        const twin = hottestRow(this.#link(event).filter((row) => other.contains(row)));
        if (twin) centre(other, twin);
      });
    });
  }

  /**
   * Marks a line and its instructions, and returns them.
   * @param {MouseEvent} event
   */
  #link({ target }) {
    const line =
      target instanceof Element && target.closest(".code-row")?.getAttribute("data-line");
    const source = byId("source");
    for (const row of source.querySelectorAll(".linked")) row.classList.remove("linked");
    const rows = line && line !== "-1" ? [...source.querySelectorAll(`[data-line="${line}"]`)] : [];
    for (const row of rows) row.classList.add("linked");
    return rows;
  }

  draw() {
    const { profile, state, sums } = this.app;
    const key = [sums.key, state.selected].join();
    if (state.view !== "source") this.#key = ""; // a hidden pane forgets where it was scrolled to
    if (state.view !== "source" || key === this.#key) return;
    this.#key = key;

    const ranked = profile.listings.map((listing) => {
      /** @type {number[][]} */
      const [lines, instructions] = [[], []];
      return { listing, weight: 0, lines, instructions };
    });
    profile.spots.forEach(([listing, instruction, line], index) => {
      const [item, weight] = [ranked[listing], sums.spotWeights[index + 1]];
      item.weight += weight;
      if (line >= 0) item.lines[line] = (item.lines[line] ?? 0) + weight;
      if (instruction >= 0)
        item.instructions[instruction] = (item.instructions[instruction] ?? 0) + weight;
    });
    ranked.sort((a, b) => b.weight - a.weight);

    const shown =
      state.selected >= 0
        ? ranked.find(({ listing }) => listing.label === state.selected)
        : (ranked.find(({ listing }) => !listing.noSource || !listing.noAssembly) ?? ranked[0]);
    const whole = sums.whole.weight;
    const options = ranked.map(({ listing: { label }, weight }) => {
      const name = shortName(profile.labels[label]).slice(0, 100);
      return element("option", { value: label }, `${formatPercent(weight, whole)} · ${name}`);
    });
    fill(this.#chooser, !shown && element("option", { value: -1 }, "Choose a function"), options);
    this.#chooser.value = String(shown?.listing.label ?? -1);

    if (!shown) {
      const absence =
        "This page holds the code of only the functions with the most samples of their own. " +
        "Choose one above, or see any other with opannotate.";
      drawPane(this.#panes[0], [], absence);
      return drawPane(this.#panes[1], [], "");
    }
    const { listing } = shown;
    const lines = sourceRows(listing, { weights: shown.lines, whole });
    const { name } = profile.labels[listing.label];
    const instructions = assemblyRows(listing, name, { weights: shown.instructions, whole });
    drawPane(this.#panes[0], lines, listing.noSource && `No source: ${listing.noSource}`);
    drawPane(
      this.#panes[1],
      instructions,
      listing.noAssembly && `No assembly: ${listing.noAssembly}`,
    );
  }
}

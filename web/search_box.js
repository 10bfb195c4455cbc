// The search box, and what it says of its matches.

import { byId, fill } from "./dom.js";
import { formatPercent } from "./format.js";
/** @import { App } from "./app.js" */

const TYPING_PAUSE_MS = 1000;

export class SearchBox {
  #input = /** @type {HTMLInputElement} */ (byId("search"));
  #lastTypedMs = 0;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.#input.oninput = (event) => this.#onInput(event.timeStamp);
    this.#input.onblur = () => app.endGesture();
  }

  /**
   * Typing on, or correcting at once, is the same search. Anything else starts another, which Back
   * undoes by itself.
   * @param {number} nowMs
   */
  #onInput(nowMs) {
    const { app } = this;
    const [before, search] = [app.state.search, this.#input.value];
    const isCorrection =
      before.slice(0, -1) === search && nowMs - this.#lastTypedMs < TYPING_PAUSE_MS;
    if (!search.startsWith(before) && !isCorrection) app.endGesture();
    this.#lastTypedMs = nowMs;
    app.change({ search }, "typing a search");
  }

  draw() {
    const { matches, search, state, sums } = this.app;
    if (this.#input.value !== state.search) this.#input.value = state.search;
    this.#input.setAttribute("aria-invalid", String(search.problem !== ""));
    byId("matched").setAttribute("aria-busy", String(search.isPending));
    const share = matches && `${formatPercent(matches.amount.weight, sums.whole.weight)} matched`;
    fill(byId("matched"), search.isPending ? "…" : share);
    fill(byId("search-problem"), search.problem);
  }
}

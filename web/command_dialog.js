// The dialog that gives the command line for what the page shows.

import { commandFor } from "./command.js";
import { byId, element, fill } from "./dom.js";
import { formatClock, formatDay, formatRange } from "./moments.js";
/** @import { App } from "./app.js" */

export class CommandDialog {
  #dialog = /** @type {HTMLDialogElement} */ (byId("command"));

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    byId("show-command").onclick = () => {
      this.#dialog.showModal();
      this.draw();
    };
    byId("copy-command").onclick = async () => {
      getSelection()?.selectAllChildren(byId("command-line"));
      await navigator.clipboard?.writeText(byId("command-line").textContent ?? "");
    };
  }

  draw() {
    if (!this.#dialog.open) return;
    const { profile, sums } = this.app;
    const { from, hasRange, to } = sums.filter;
    const { line, differences } = commandFor(this.app);
    const range =
      hasRange && `${formatRange(profile, from, to, formatClock)} (${formatDay(profile)})`;
    const notes = [...(range ? [`The range is ${range}.`] : []), ...differences];
    fill(byId("command-line"), line);
    fill(
      byId("command-notes"),
      notes.map((note) => element("p", {}, note)),
    );
  }
}

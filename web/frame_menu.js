// What can be done with one frame, as buttons for the side panel and as the menu of a right click.

import { byId, element, fill } from "./dom.js";
import { selectsPaths } from "./filter.js";
import { keyOf } from "./label_keys.js";
import { nameTag } from "./phrases.js";
import { ROLE } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Label } from "./profile.js" */

/** @type {(app: App, label: Label) => HTMLElement[]} */
export function frameActions(app, label) {
  /** @type {(text: string, title: string, click: () => void) => HTMLElement} */
  const action = (text, title, click) =>
    element("button", { class: "action", "data-key": text, title, click }, text);
  const paths = [
    action("Focus", "Keep only the samples with a function of this name on their stack (F)", () =>
      app.selectPaths("focus", label),
    ),
    action("Ignore", "Leave out the samples with a function of this name on their stack (X)", () =>
      app.selectPaths("ignore", label),
    ),
  ];
  const source = action("Source", "Show its source and assembly", () =>
    app.change({ view: "source", selected: keyOf(label) }),
  );
  return [...(selectsPaths(label) ? paths : []), ...(app.state.view === "source" ? [] : [source])];
}

/**
 * Returns whether the frame has a menu.
 * @type {(app: App, label: Label, event: MouseEvent) => boolean}
 */
export function showFrameMenu(app, label, event) {
  if (label.role === ROLE.group) return false;
  event.preventDefault();
  const menu = /** @type {HTMLDialogElement} */ (byId("frame-menu"));
  fill(menu, nameTag(label), frameActions(app, label));
  menu.showModal();
  const left = Math.min(event.clientX, innerWidth - menu.offsetWidth);
  const top = Math.min(event.clientY, innerHeight - menu.offsetHeight);
  menu.style.translate = `${left}px ${top}px`;
  return true;
}

/** Any click closes the menu, before its button acts, since the page is inert while it is open. */
export function prepareFrameMenu() {
  const menu = /** @type {HTMLDialogElement} */ (byId("frame-menu"));
  menu.addEventListener("click", () => menu.close(), { capture: true });
}

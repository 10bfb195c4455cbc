// The tabs, the switches, and a chip for each filter.

import { usableFrames, VIEWS } from "./app.js";
import { byId, element, fill, span } from "./dom.js";
import { prepareFrameMenu } from "./frame_menu.js";
import { laneTitle } from "./lanes.js";
import { formatClock, formatRange } from "./moments.js";
import { shortenCompiled } from "./names.js";
import { activitiesOf, eventTitles, framesOf, ROLE, shortName } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

const SWITCHES = /** @type {const} */ (["inverted", "inlined", "collapsed", "before"]);

/** In the order of their buttons. */
const FRAMES_EXPLAINED = {
  mixed: "The language's frames among the native ones, without the runtime's own (V)",
  language: "Only the language's frames (V)",
  native: "Only native frames (V)",
  all: "Every frame, with the runtime's internals (V)",
};

/**
 * Whether several functions have a name. Paths are chosen by name, as --focus and --ignore do.
 * @type {(profile: Profile, name: string) => boolean}
 */
function isShared({ labels }, name) {
  const roles = labels.filter((label) => label.name === name).map(({ role }) => role);
  return new Set(roles).size < roles.length;
}

export class Controls {
  #event = /** @type {HTMLSelectElement} */ (byId("event"));

  /** @param {App} app */
  constructor(app) {
    const { profile } = app;
    this.app = app;
    for (const view of Object.keys(VIEWS)) byId(`${view}-tab`).onclick = () => app.change({ view });
    byId("trust").onclick = () => app.change({ view: "summary" });
    for (const name of SWITCHES)
      byId(name).onclick = () => {
        const zoom = name === "before" ? app.state.zoom : "";
        app.change({ [name]: !app.state[name], zoom });
      };
    byId("theme").onclick = () => app.setTheme(app.palette.isDark ? "light" : "dark");
    byId("show-help").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
    prepareFrameMenu();

    const titles = eventTitles(profile);
    fill(
      this.#event,
      titles.map((title) => element("option", { value: title }, title)),
    );
    this.#event.disabled = titles.length === 1;
    this.#event.onchange = () => app.change({ event: this.#event.value });
    byId("inlined").hidden = !profile.labels.some(({ role }) => role === ROLE.inlined);
    byId("before").hidden = !profile.base;
  }

  draw() {
    const { profile, state, sums } = this.app;
    document.body.dataset.view = state.view;
    for (const [view, isOffered] of Object.entries(VIEWS)) {
      byId(`${view}-tab`).setAttribute("aria-selected", String(view === state.view));
      byId(`${view}-tab`).hidden = !isOffered(profile, sums.event);
      byId(view).hidden = view !== state.view;
    }
    for (const name of SWITCHES) byId(name).setAttribute("aria-pressed", String(state[name]));
    byId("collapsed").hidden = !sums.event.quality.hasStacks;
    this.#event.selectedIndex = sums.filter.event;

    const activities = activitiesOf(profile, sums.filter.event);
    const offered = framesOf(profile);
    const frames = Object.entries(FRAMES_EXPLAINED).filter(([name]) => offered.includes(name));
    this.#drawChoice(
      "activity",
      (activities.length > 1 ? ["", ...activities] : []).map((activity) => [activity, ""]),
    );
    this.#drawChoice("frames", frames);
    const mixed = byId("frames").querySelector('[data-key="mixed"]');
    if (mixed instanceof HTMLButtonElement && !usableFrames(profile, state).includes("mixed")) {
      mixed.disabled = true;
      mixed.title = "Mixed frames lack a function that is focused on or ignored";
    }
    this.#drawChips();
  }

  /** @type {(field: "activity" | "frames", choices: [value: string, title: string][]) => void} */
  #drawChoice(field, choices) {
    const { app } = this;
    const buttons = choices.map(([value, title]) => {
      const click = () =>
        app.change({ [field]: value, zoom: field === "frames" ? "" : app.state.zoom });
      const attributes = { "data-key": value || "all", "aria-pressed": value === app.state[field] };
      return element("button", { ...attributes, title: title || false, click }, value || "all");
    });
    fill(byId(field), buttons);
    byId(field).hidden = choices.length < 2;
  }

  #drawChips() {
    const { lane, profile, state, sums } = this.app;
    const { from, hasRange, to } = sums.filter;
    /** @type {(text: string, title: string, changes: Partial<State>) => HTMLElement} */
    const chip = (text, title, changes) => {
      const click = () => this.app.change(changes);
      const attributes = {
        class: "chip",
        "data-key": text,
        title: `${title}\nClick to clear`,
        click,
      };
      return element("button", attributes, span("name", text));
    };
    /** @type {(how: "focus" | "ignore", verb: string) => HTMLElement[]} */
    const pathChips = (how, verb) =>
      state[how].map((name) => {
        const words = isShared(profile, name) ? `${verb} any` : verb;
        return chip(`${words} ${shortenCompiled(name)}`, `${words} ${name}`, {
          [how]: state[how].filter((other) => other !== name),
        });
      });

    fill(
      byId("filters"),
      hasRange &&
        chip(formatRange(profile, from, to), formatRange(profile, from, to, formatClock), {
          from: 0,
          to: 0,
        }),
      state.lane && chip(laneTitle(lane), lane.command || laneTitle(lane), { lane: "" }),
      pathChips("focus", "Only"),
      pathChips("ignore", "Not"),
    );

    // The filters may have left only a caller of the frame that was zoomed to.
    const label = this.app.zoomed?.label;
    fill(byId("zoomed"), label && chip(`Zoomed to ${shortName(label)}`, label.name, { zoom: "" }));
  }
}

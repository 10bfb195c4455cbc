// Holds the state, derives from it what the views share, and has them draw it.

import { findLanes } from "./lanes.js";
import { Palette } from "./palette.js";
import { activitiesOf, ROLE } from "./profile.js";
import { findMatches } from "./search.js";
import { readState, writeState } from "./state.js";
import { filterKey, Sums } from "./sums.js";
/** @import { Lane } from "./lanes.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Matches } from "./search.js" */
/** @import { State } from "./state.js" */

export const VIEWS = ["flame", "functions", "source", "summary"];

/**
 * A URL may come from another page, or from a slip of the hand.
 * @type {(app: App, state: State) => State}
 */
function fitToProfile({ profile, lanes }, state) {
  const event = state.event < profile.events.length ? state.event : 0;
  return {
    ...state,
    view: VIEWS.includes(state.view) ? state.view : VIEWS[0],
    event,
    to: Math.min(state.to, profile.sliceCount),
    lane: !profile.base && lanes.has(state.lane) ? state.lane : "",
    activity: activitiesOf(profile, event).includes(state.activity) ? state.activity : "",
    selected: profile.labels[state.selected]?.role === ROLE.function ? state.selected : -1,
    before: state.before && !!profile.base,
  };
}

export class App {
  #darkScheme = matchMedia("(prefers-color-scheme: dark)");
  #searchKey = "";

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.lanes = findLanes(profile);
    /** @type {State} */
    this.state = fitToProfile(this, readState());
    this.sums = new Sums(profile, this.state, this.laneAt(this.state.lane));
    this.palette = new Palette(false);
    /** @type {Matches | null} */
    this.matches = null;
    /** @type {{ draw(): void }[]} */
    this.views = [];

    addEventListener("popstate", () => this.show(readState()));
    addEventListener("resize", () => this.show(this.state));
    this.#darkScheme.addEventListener("change", () => this.show(this.state));
  }

  /** @param {string} key */
  laneAt(key) {
    return /** @type {Lane} */ (this.lanes.get(key));
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} isNewStep whether Back undoes it by itself
   */
  change(changes, isNewStep = true) {
    this.show({ ...this.state, ...changes });
    writeState(this.state, isNewStep);
  }

  /** @param {State} wanted */
  show(wanted) {
    const state = (this.state = fitToProfile(this, wanted));
    if (filterKey(state) !== this.sums.key)
      this.sums = new Sums(this.profile, state, this.laneAt(state.lane));

    const hasInlined = state.inlined && state.view === "flame";
    const searchKey = [this.sums.key, hasInlined, state.search].join();
    if (searchKey !== this.#searchKey)
      this.matches = state.search ? findMatches(this.sums, state.search, hasInlined) : null;
    this.#searchKey = searchKey;

    const isDark = state.theme ? state.theme === "dark" : this.#darkScheme.matches;
    if (isDark !== this.palette.isDark) this.palette = new Palette(isDark);
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    for (const view of this.views) view.draw();
  }
}

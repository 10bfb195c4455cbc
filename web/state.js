// All that the user has chosen. It lives in the URL, so links, reloading and Back all work.

const DEFAULTS = {
  view: "flame",
  event: 0,
  from: 0, // a range of time slices; none if `to` is no later
  to: 0,
  lane: "", // the key of one
  activity: "", // or only one of those in profile.js
  search: "",
  selected: -1, // a label
  zoom: "", // the labels from the root to a box, joined by dots
  inverted: false,
  inlined: true,
  internals: false, // whether stacks with language frames also show their runtime's own
  collapsed: false, // whether a function that calls itself is one frame
  before: false, // in a comparison, whether widths are the earlier profile's
  sort: "self",
  ascending: false,
  theme: "", // the system's
};

/** @typedef {typeof DEFAULTS} State */

/** Whatever a URL says, each field gets a value of its own type. */
export function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const fields = Object.entries(DEFAULTS).map(([name, usual]) => {
    const text = given.get(name);
    if (text === null || typeof usual === "string") return [name, text ?? usual];
    if (typeof usual === "boolean") return [name, text === "true"];
    return [name, /^\d{1,9}$/.test(text) ? Number(text) : usual];
  });
  return /** @type {State} */ (Object.fromEntries(fields));
}

/**
 * @param {State} state
 * @param {boolean} isNewStep otherwise it replaces the latest step of the history
 */
export function writeState(state, isNewStep) {
  const usual = new Map(Object.entries(DEFAULTS));
  const changed = Object.entries(state).filter(([name, value]) => value !== usual.get(name));
  const query = new URLSearchParams(changed.map(([name, value]) => [name, String(value)]));
  if (String(query) === location.hash.slice(1)) return;
  history[isNewStep ? "pushState" : "replaceState"](null, "", `#${query}`);
}

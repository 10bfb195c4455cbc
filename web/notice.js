// The notice above the views, which says why they may not show what the user expects.

import { element } from "./dom.js";
import { isHeap, ROLE } from "./profile.js";
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/** @typedef {(app: App) => Child[] | false} Notice It is false where it does not apply. */

/** @type {(text: string) => HTMLElement} */
const code = (text) => element("code", {}, text);

/** @type {Notice} */
function ofEmptiness({ state, sums: { event, whole } }) {
  if (whole.samples + whole.baseSamples > 0) return false;
  if (event.samples === 0) return [`There are no samples of ${event.name}.`];
  const lacksFrames = state.focus.length > 0 && ["language", "native"].includes(state.frames);
  return [
    "No samples pass the filters.",
    lacksFrames && ` The focus may be on a function that ${state.frames} frames do not include.`,
  ];
}

/** @type {Notice} */
const ofHeapRange = ({ sums: { event, filter } }) =>
  isHeap(event) &&
  filter.hasRange && [
    `This is the part of ${event.name} that was allocated in the range. For all that was live at `,
    "a moment, run opview with ",
    code("--until"),
    ".",
  ];

/** @type {Notice} */
function ofUnseenMatches({ matches }) {
  const unseen = matches?.unseen ?? [];
  if (unseen.length === 0) return false;
  return unseen.some(({ isInternal, role }) => isInternal && role === ROLE.function)
    ? ["The search also matches some of a runtime's internals, which count in full only under All."]
    : ["The search also matches inlined functions that are not being shown, and do not count."];
}

/** @type {Notice} */
function ofMissingStacks({ profile, sums: { event } }) {
  if (event.quality.hasStacks || event.samples === 0) return false;
  if (profile.arcs.length > 0)
    return [
      "This session has OProfile's call graph, which keeps who called whom but not whole stacks. ",
      "So functions are grouped by process and image. Select one for its callers and callees.",
    ];
  return [
    `The samples of ${event.name} have no stacks, so functions are grouped by process and image. `,
    "To see who calls them, record with ",
    code("operf -g"),
    ".",
  ];
}

/** @type {Notice} */
const ofUncompared = ({ profile }) =>
  profile.labels.some(({ isUncompared }) => isUncompared) && [
    "Inlined functions are not compared, or inverted, as the earlier build is gone or has no ",
    "lines. To keep a build, run ",
    code("oparchive"),
    " before replacing it.",
  ];

/**
 * Only the most pressing is shown.
 * @type {(app: App) => Child[]}
 */
export function noticeFor(app) {
  const notices = [ofHeapRange, ofEmptiness, ofUnseenMatches, ofMissingStacks, ofUncompared];
  return notices.map((notice) => notice(app)).find(Boolean) || [];
}

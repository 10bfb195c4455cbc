// What was recorded, and how far to trust it. The filters do not apply here.

import { byId, div, element, fill } from "./dom.js";
import { formatCount, formatTime, formatWeight, plural } from "./format.js";
import { isHeap, isTime } from "./profile.js";
import { checksOf } from "./trust.js";
/** @import { Profile, ProfileEvent, Recording } from "./profile.js" */
/** @import { Check } from "./trust.js" */

/** @param {ProfileEvent} event */
function describeEvent(event) {
  if (isHeap(event)) return `${event.name}, sampled by bytes`;
  const modes = !event.hasUser ? "kernel" : event.hasKernel ? "user and kernel" : "user";
  const rate = `${formatWeight(event.period, event)}${isTime(event) ? "" : " events"}`;
  return `${event.name}${event.period ? `, sampled every ${rate}` : ""}, in ${modes} code`;
}

/** @type {(recording: Recording, events: ProfileEvent[]) => HTMLElement} */
function factList(recording, events) {
  const { architecture, cpu, cpuCount, cpuNs, host, kernel, runs, wallNs } = recording;
  const facts = [
    ["Target", recording.target + (runs > 1 ? `, and ${plural(runs - 1, "more recording")}` : "")],
    ["Started", recording.start.replace("T", " ")],
    [
      "Duration",
      wallNs && formatTime(wallNs) + (cpuNs ? `, using ${formatTime(cpuNs)} of CPU time` : ""),
    ],
    ...events.map((event) => ["Event", describeEvent(event)]),
    ["Samples", formatCount(recording.samples)],
    ["Stacks from", recording.hasStacks && recording.unwinder],
    ["Machine", [host, kernel && `Linux ${kernel}`, architecture].filter(Boolean).join(", ")],
    ["Processor", [cpu, cpuCount && plural(cpuCount, "CPU")].filter(Boolean).join(", ")],
    ["Recorded by", recording.writer],
    ...recording.notes.map((note) => ["Note", note]),
    ...recording.warnings.map((warning) => ["Warning", warning]),
  ];
  const items = facts.flatMap(([term, text]) =>
    text ? [element("dt", {}, String(term)), element("dd", {}, String(text))] : [],
  );
  return element("dl", { class: "panel" }, items);
}

/** @type {(what: string, remedy: string) => HTMLElement} */
const adviceItem = (what, remedy) => element("li", {}, what, div("quiet", `Remedy: ${remedy}`));

/** @param {Profile["caveats"]} caveats */
function caveatPanel(caveats) {
  if (caveats.length === 0) return div("panel check caveats sound", div("big", "No caveats"));
  const items = caveats.map(({ cause, remedy }) => adviceItem(cause, remedy));
  return div(
    "panel check caveats worrying",
    div("big", plural(caveats.length, "caveat")),
    element("ul", {}, items),
  );
}

/** @type {(check: Check, recording: Recording) => HTMLElement} */
function checkPanel({ id, title, figure, verdict, advice }, { worries }) {
  const isWorrying = worries.includes(id);
  const items = advice.map(({ what, remedy }) => adviceItem(what, remedy));
  return div(
    `panel check ${id} ${isWorrying ? "worrying" : "sound"}`,
    element("h3", {}, title),
    div("big", figure),
    div("verdict", verdict),
    items.length > 0 && element("ul", {}, items),
  );
}

/** @param {Profile} profile */
export function drawSummary({ recording, base, caveats, events }) {
  /** @type {(title: string, described: Recording, itsEvents: ProfileEvent[]) => HTMLElement[]} */
  const describe = (title, described, itsEvents) => [
    element("h2", {}, title),
    factList(described, itsEvents),
    div(
      "checks",
      checksOf(described).map((check) => checkPanel(check, described)),
    ),
  ];
  fill(
    byId("summary"),
    element("h2", {}, "How far to trust it"),
    caveatPanel(caveats),
    describe("The recording", recording, events),
    base && describe("The earlier recording", base, []),
  );
}

// What was recorded, and how far to trust it. The filters do not apply here.

import { byId, div, element, fill } from "./dom.js";
import { formatCount, formatNumber, formatTime, formatWeight, plural } from "./format.js";
import { eventTitle, isHeap } from "./profile.js";
import { checksOf } from "./trust.js";
/** @import { App } from "./app.js" */
/** @import { Head, ProfileEvent, Quality, Recording } from "./head.js" */
/** @import { Check } from "./trust.js" */

/** @param {ProfileEvent} event */
function describeEvent(event) {
  if (isHeap(event)) return `${event.name}, sampled by bytes`;
  const modes = !event.hasUser ? "kernel" : event.hasKernel ? "user and kernel" : "user";
  const rate = formatWeight(event.period, event);
  return `${event.name}${event.period ? `, sampled every ${rate}` : ""}, in ${modes} code`;
}

/** @type {(recording: Recording, event: ProfileEvent | null, quality?: Quality) => HTMLElement} */
function factList(recording, event, quality) {
  const { architecture, cpu, cpuCount, cpuNs, host, kernel, runs, wallNs } = recording;
  const facts = [
    ["Target", recording.target + (runs > 1 ? `, and ${plural(runs - 1, "more recording")}` : "")],
    ["Started", recording.start.replace("T", " ")],
    [
      "Duration",
      wallNs && formatTime(wallNs) + (cpuNs ? `, using ${formatTime(cpuNs)} of CPU time` : ""),
    ],
    ["Event", event && describeEvent(event)],
    ["Samples", formatCount(quality?.samples ?? 0)],
    ["Stacks from", quality?.hasStacks && recording.unwinder],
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

/** @param {ProfileEvent["caveats"]} caveats */
function caveatPanel(caveats) {
  if (caveats.length === 0) return div("panel check caveats sound", div("big", "No caveats"));
  const items = caveats.map(({ cause, remedy }) => adviceItem(cause, remedy));
  return div(
    "panel check caveats worrying",
    div("big", plural(caveats.length, "caveat")),
    element("ul", {}, items),
  );
}

/** @type {(check: Check, worries: string[]) => HTMLElement} */
function checkPanel({ id, title, figure, verdict, advice }, worries) {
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

/** @type {(app: App, event: ProfileEvent) => HTMLElement} */
function eventCard(app, event) {
  const title = eventTitle(app.profile, event);
  const attributes = {
    class: "panel",
    "data-key": title,
    "aria-pressed": event === app.sums.event,
    click: () => app.change({ event: title }),
  };
  const caveats = event.caveats.length > 0 ? ` · ${plural(event.caveats.length, "caveat")}` : "";
  return element(
    "button",
    attributes,
    element("h3", {}, title),
    div("big", formatWeight(event.weight, event)),
    div("quiet", formatNumber(event, event), caveats),
  );
}

/** @type {(head: Head, recording: Recording, quality?: Quality) => HTMLElement} */
const checkPanels = (head, recording, quality) =>
  div(
    "checks",
    checksOf(head, recording, quality).map((check) => checkPanel(check, quality?.worries ?? [])),
  );

export class SummaryView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
  }

  draw() {
    const { app } = this;
    const { profile } = app;
    if (app.state.view !== "summary") return;
    const { base, events, recording } = profile;
    const { event } = app.sums;
    const hasSeveral = events.length > 1;
    fill(
      byId("summary"),
      hasSeveral && [
        element("h2", {}, "Events"),
        div(
          "events",
          events.map((each) => eventCard(app, each)),
        ),
      ],
      element("h2", {}, `How far to trust ${hasSeveral ? eventTitle(profile, event) : "it"}`),
      caveatPanel(event.caveats),
      element("h2", {}, "The recording"),
      factList(recording, event, event.quality),
      checkPanels(profile, recording, event.quality),
      base && [
        element("h2", {}, "The earlier recording"),
        factList(base, null, event.baseQuality),
        checkPanels(profile, base, event.baseQuality),
      ],
    );
  }
}

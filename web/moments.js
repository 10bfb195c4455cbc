// Moments of the timeline, as people read them. Each is given in nanoseconds from its start.

import { element, span } from "./dom.js";
/** @import { Head } from "./head.js" */

const TICK_SPACING = 150;

/** @type {(stepNs: number) => number} */
const decimalsFor = (stepNs) => Math.max(0, 9 - Math.floor(Math.log10(stepNs)));

/**
 * How far a moment is into the recording, exact to `stepNs`. From ten minutes on, it has hours and
 * minutes.
 * @type {(head: Head, ns: number, stepNs?: number) => string}
 */
export function formatMoment({ clock, sliceNs }, ns, stepNs = sliceNs) {
  const offsetNs = ns + (clock.offsetNs ?? 0);
  const digits = decimalsFor(stepNs);
  if (offsetNs < 600e9 && stepNs < 60e9) return `${(offsetNs / 1e9).toFixed(digits)} s`;
  const minutes = String(Math.floor(offsetNs / 60e9) % 60).padStart(2, "0");
  const seconds = ((offsetNs % 60e9) / 1e9).toFixed(digits).replace(/^\d\b/, "0$&");
  return `+${Math.floor(offsetNs / 3600e9)}:${minutes}:${seconds}`;
}

/**
 * A moment in ISO 8601, in the zone that opview ran in, so that all who see the page read it alike.
 * @type {(head: Head, ns: number) => string}
 */
const localTime = ({ clock }, ns) =>
  new Date(
    (clock.seconds + clock.zoneSeconds) * 1e3 + (clock.nanoseconds + ns) / 1e6,
  ).toISOString();

/**
 * The time of day, exact to `stepNs`. In a timeline of a day or more, it has the date too.
 * @type {(head: Head, ns: number, stepNs?: number) => string}
 */
export function formatClock(head, ns, stepNs = head.sliceNs) {
  const [, date, time, fraction] = /(\d\d-\d\d)T(.*)\.(\d+)/.exec(localTime(head, ns)) ?? [];
  const digits = decimalsFor(stepNs);
  const day = head.clock.lengthNs >= 86400e9 ? `${date} ` : "";
  return `${day}${time}${digits > 0 ? `.${fraction.slice(0, digits)}` : ""}`;
}

/**
 * The day that the timeline starts on, and the zone of its clock times.
 * @param {Head} head
 */
export function formatDay(head) {
  const { zoneSeconds } = head.clock;
  const ahead = new Date(Math.abs(zoneSeconds) * 1e3).toISOString().slice(11, 16);
  const zone = zoneSeconds === 0 ? "UTC" : `UTC${zoneSeconds > 0 ? "+" : "−"}${ahead}`;
  const doubt = head.clock.isFromPerf ? ", perhaps by the file's date" : "";
  return `${localTime(head, 0).split("T")[0]}, ${zone}${doubt}`;
}

/**
 * The slices from `from` up to `to`, by `format`.
 * @type {(head: Head, from: number, to: number, format?: typeof formatMoment) => string}
 */
export const formatRange = (head, from, to, format = formatMoment) =>
  `${format(head, from * head.sliceNs)} – ${format(head, to * head.sliceNs)}`;

/**
 * The shortest round length of time that is no less than `leastNs`.
 * @param {number} leastNs
 */
function roundStep(leastNs) {
  const unit = [86400e9, 3600e9, 60e9].find((ns) => leastNs > ns / 2) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(leastNs / unit, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= leastNs) ?? 10);
}

/**
 * The ticks of an axis that has the slices from `from` up to `to` in `width` pixels.
 * @type {(head: Head, from: number, to: number, width: number, leastStepNs?: number) => HTMLElement[]}
 */
export function axisTicks(head, from, to, width, leastStepNs = head.sliceNs) {
  const [startNs, lengthNs] = [from * head.sliceNs, (to - from) * head.sliceNs];
  const stepNs = roundStep(Math.max((lengthNs * TICK_SPACING) / width, leastStepNs));
  const offsetNs = head.clock.offsetNs ?? 0;
  const ticks = [];
  let ns = Math.ceil((startNs + offsetNs) / stepNs) * stepNs - offsetNs;
  for (; ns < startNs + lengthNs * (1 - 110 / width); ns += stepNs) {
    const style = `left:${(width * (ns - startNs)) / lengthNs}px`;

    // A round offset is no round time of day, so that keeps its fraction.
    const clock = span("clock", formatClock(head, ns, stepNs < 60e9 ? 1e6 : 1e9));
    ticks.push(element("span", { class: "tick", style }, formatMoment(head, ns, stepNs), clock));
  }
  return ticks;
}

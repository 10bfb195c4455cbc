// Numbers, as people read them.

import { isHeap, isTime } from "./profile.js";
/** @import { ProfileEvent } from "./head.js" */

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {(value: number) => string} */
export const formatCount = (value) => grouped.format(value);

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(part: number, whole: number) => string} */
export const formatPercent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;

/** @type {(value: number, units: [number, string][]) => string} */
function withUnit(value, units) {
  const [size, unit] = units.find(([least]) => value >= least * 0.9995) ?? [1, ""];
  const scaled = value / size;
  const digits = size === 1 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
  return `${scaled.toFixed(digits)}${unit}`;
}

/** @param {number} ns */
export function formatTime(ns) {
  if (ns === 0) return "0 s";
  if (ns >= 7200e9) return withUnit(ns, [[3600e9, " h"]]);
  if (ns >= 600e9) return withUnit(ns, [[60e9, " min"]]);
  return withUnit(ns, [
    [1e9, " s"],
    [1e6, " ms"],
    [1e3, " µs"],
    [1, " ns"],
  ]);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes < 999.5) return `${formatCount(bytes)} B`;
  return withUnit(bytes, [
    [1e12, " TB"],
    [1e9, " GB"],
    [1e6, " MB"],
    [1e3, " kB"],
  ]);
}

/**
 * How many samples an amount has; or for a heap, how many blocks.
 * @type {(amount: { samples: number, blocks: number }, event: ProfileEvent) => string}
 */
export const formatNumber = ({ samples, blocks }, event) =>
  isHeap(event) ? plural(Math.round(blocks), "block") : plural(samples, "sample");

const COUNTED =
  /(?:^|[^a-z])(faults|cycles|instructions|switches|migrations|misses|branches|slots)(?:$|[/:])/i;

/**
 * What an event that is neither time nor bytes counts, in the plural.
 * @type {(event: ProfileEvent) => string}
 */
export const nounOf = ({ name }) => COUNTED.exec(name)?.[1].toLowerCase() ?? "events";

/**
 * A weight, without the noun of what was counted.
 * @type {(weight: number, event: ProfileEvent) => string}
 */
export function formatFigure(weight, event) {
  if (isTime(event)) return formatTime(weight);
  if (isHeap(event)) return formatBytes(weight);
  if (weight < 1e6) return formatCount(weight);
  return withUnit(weight, [
    [1e12, " T"],
    [1e9, " G"],
    [1e6, " M"],
  ]);
}

/** @type {(weight: number, event: ProfileEvent) => string} */
export function formatWeight(weight, event) {
  if (event.unit !== "events") return formatFigure(weight, event);
  const noun = nounOf(event);
  const agreeing = weight === 1 ? noun.replace(/(?<=ch|ss)es$|s$/, "") : noun;
  return `${formatFigure(weight, event)} ${agreeing}`;
}

/** @type {(change: number, event: ProfileEvent) => string} */
export const formatChange = (change, event) =>
  (change > 0 ? "+" : change < 0 ? "−" : "") + formatWeight(Math.abs(change), event);

/**
 * The 95% margin of error of a share of the weight, in percentage points. Two samples are added on
 * either side (Agresti and Coull), or a share near 0% or 100% would claim to be exact. A heap's
 * samples bring their own variance.
 * @typedef {{ samples: number, weight: number, variance: number }} Sampled
 * @type {(part: Sampled, whole: Sampled, event: ProfileEvent) => string}
 */
export function formatMargin(part, whole, event) {
  if (isHeap(event)) {
    const own = part.weight / (whole.weight || 1);
    const variance = part.variance * (1 - own) ** 2 + (whole.variance - part.variance) * own ** 2;
    return `±${((196 * Math.sqrt(Math.max(variance, 0))) / (whole.weight || 1)).toFixed(2)}`;
  }
  const mean = whole.weight / whole.samples || 1;
  const share = (part.weight + 2 * mean) / (whole.weight + 4 * mean);
  const chance = Math.sqrt(1 / (part.samples + 2) + 1 / (whole.samples - part.samples + 2));
  return `±${(196 * share * (1 - share) * chance).toFixed(2)}`;
}

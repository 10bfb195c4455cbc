// The colours of code, for the canvases and the marks that refer to them.

import { KIND, ROLE } from "./profile.js";
import { changeOf, isWithinError } from "./sums.js";
/** @import { Label } from "./profile.js" */
/** @import { Amount } from "./sums.js" */

/** In the order of KIND. Names spread over a range of hues, so that neighbours can be told apart. */
export const KINDS = [
  { name: "Program", hue: 31, spread: 20, saturation: 96 },
  { name: "Library", hue: 203, spread: 18, saturation: 82 },
  { name: "Kernel", hue: 347, spread: 14, saturation: 86 },
  { name: "JIT", hue: 148, spread: 30, saturation: 56 },
  { name: "Language", hue: 96, spread: 22, saturation: 60 },
  { name: "Language library", hue: 172, spread: 14, saturation: 42 },
  { name: "Other", hue: 220, spread: 0, saturation: 14 },
  { name: "Waiting", hue: 254, spread: 10, saturation: 52 },
];

/** @type {(hue: number, saturation: number, lightness: number, alpha?: number) => string} */
const hsl = (hue, saturation, lightness, alpha = 1) =>
  `hsl(${hue} ${saturation}% ${lightness}% / ${alpha})`;

export const WAITING_MARK = hsl(254, 70, 56);
export const MATCH_MARK = hsl(292, 80, 62);
export const GREW = hsl(6, 86, 62);
export const SHRANK = hsl(208, 86, 58);

/** For the parts of the first level of a top-down analysis, in their order. */
export const TOPDOWN_COLOURS = [148, 347, 42, 208, 220].map((hue) =>
  hsl(hue, hue === 220 ? 14 : 70, 56),
);

/** @type {(kind: number) => string} */
export const kindColour = (kind) =>
  hsl(KINDS[kind].hue, KINDS[kind].saturation, kind === KIND.waiting ? 70 : 60);

/** @type {(amount: Amount) => string} */
export const changeColour = (amount) =>
  isWithinError(amount) ? kindColour(KIND.other) : changeOf(amount) > 0 ? GREW : SHRANK;

/**
 * A number between -0.5 and 0.5 that depends only on the name.
 * @param {string} name
 */
function scatter(name) {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 60); i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 3;
  return (hash % 64) / 63 - 0.5;
}

/** @typedef {{ fill: string, ink: string }} Paint */

export class Palette {
  /** @param {boolean} isDark */
  constructor(isDark) {
    this.isDark = isDark;
    this.ink = "#16181d";
    this.plain = isDark ? { fill: "#2b313d", ink: "#d5dae3" } : { fill: "#e2e6ed", ink: "#2a303b" };
    this.muted = isDark ? { fill: "#222731", ink: "#8b94a5" } : { fill: "#edf0f4", ink: "#687182" };
    this.match = { fill: hsl(292, 88, isDark ? 72 : 76), ink: this.ink };
  }

  /** @type {(label: Label, kind?: number) => Paint} */
  ofLabel(label, kind = label.kind) {
    if (label.kind === KIND.other) return this.plain;
    const { hue, spread, saturation } = KINDS[kind];
    const shift = scatter(label.name);
    const lightness =
      (this.isDark ? 63 : 70) +
      (kind === KIND.waiting ? 10 : kind === KIND.kernel ? 6 : 0) +
      (label.role === ROLE.inlined ? 11 : 0) +
      shift * 4;
    const fill = hsl(hue + shift * spread, saturation * (this.isDark ? 0.9 : 1), lightness);
    return { fill, ink: this.ink };
  }

  /**
   * For a cell of the heat map, whose `part` of the hottest is from 0 to 1.
   * @type {(part: number, isMatch: boolean) => string}
   */
  ofHeat(part, isMatch) {
    const hue = isMatch ? 292 : this.isDark ? 18 + 22 * part : 44 - 46 * part;
    const saturation = (isMatch ? 62 : 92) * (this.isDark ? 0.4 + 0.6 * part : 1);
    return hsl(hue, saturation, this.isDark ? 17 + 47 * part : 93 - 47 * part);
  }

  /** @type {(amount: Amount, largest: number) => Paint} */
  ofChange(amount, largest) {
    if (isWithinError(amount)) return this.plain;
    const change = changeOf(amount);
    const strength = 0.18 + 0.82 * Math.sqrt(Math.min(Math.abs(change) / largest, 1));
    const fill = hsl(change > 0 ? 6 : 208, this.isDark ? 62 : 86, this.isDark ? 50 : 66, strength);
    return { fill, ink: this.isDark ? "#fff" : this.ink };
  }
}

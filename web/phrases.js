// Labels and amounts, as several views show them.

import { div, span, swatch } from "./dom.js";
import { baseName, formatChange, formatPercent, formatWeight, plural } from "./format.js";
import { kindColour } from "./palette.js";
import { ROLE, shortName } from "./profile.js";
import { changeOf, isWithinError } from "./sums.js";
/** @import { Label } from "./profile.js" */
/** @import { Amount, Sums } from "./sums.js" */

/** @type {(label: Label) => HTMLElement} */
export function nameTag(label) {
  const tag = span("name", swatch("dot", kindColour(label.kind)), shortName(label));
  tag.title = label.name;
  return tag;
}

/** @type {(label: Label) => HTMLElement} */
export function imageTag(label) {
  const tag = span("image", label.role === ROLE.inlined ? "inlined" : baseName(label.image));
  tag.title = label.image;
  return tag;
}

/** @type {(amount: Amount, sums: Sums) => HTMLElement} */
export function changeTag(amount, { event }) {
  const change = changeOf(amount);
  const verdict = isWithinError(amount) ? "unsure" : change > 0 ? "grew" : "shrank";
  const tag = span(`change ${verdict}`, formatChange(change, event));
  if (verdict === "unsure") tag.title = "Within the margin of error";
  return tag;
}

/** @type {(amount: Amount, sums: Sums) => string} */
export const beforeAndAfter = (amount, { event }) =>
  `${formatWeight(amount.baseWeight, event)} → ${formatWeight(amount.weight, event)}`;

/**
 * One line of a tooltip.
 * @type {(title: string, amount: Amount, sums: Sums) => HTMLElement}
 */
export function amountLine(title, amount, sums) {
  const figures = sums.profile.base
    ? [
        changeTag(amount, sums),
        span("", beforeAndAfter(amount, sums)),
        span("quiet", isWithinError(amount) ? "within error" : ""),
      ]
    : [
        span("strong", formatPercent(amount.weight, sums.whole.weight)),
        span("", formatWeight(amount.weight, sums.event)),
        span("quiet", plural(amount.samples, "sample")),
      ];
  return div("amount", span("quiet", title), figures);
}

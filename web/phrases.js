// Labels and amounts, as several views show them.

import { div, element, span, swatch } from "./dom.js";
import { formatChange, formatFigure, formatNumber, formatPercent, formatWeight } from "./format.js";
import { baseName, splitScopes } from "./names.js";
import { kindColour } from "./palette.js";
import { ROLE, shortName } from "./profile.js";
import { changeOf, isWithinError } from "./sums.js";
/** @import { Child } from "./dom.js" */
/** @import { Label } from "./profile.js" */
/** @import { Amount, Sums } from "./sums.js" */

/**
 * Where room is short, the scope gives way first. `distinction` is from distinctions.js.
 * @type {(label: Label, distinction?: string) => HTMLElement}
 */
export function nameTag(label, distinction) {
  const parts = splitScopes(shortName(label));
  const [scope, last] = [parts.slice(0, -1).join(""), parts.at(-1)];
  const dot = swatch("dot", kindColour(label.kind));
  const tag = span(
    "name scoped",
    dot,
    scope && span("scope", element("bdi", {}, scope)),
    span("last", last),
    distinction && span("distinction", distinction),
    label.role === ROLE.inlined && element("i", { class: "inlined", "aria-label": "inlined" }),
  );
  tag.title = label.name;
  return tag;
}

/** @type {(label: Label) => HTMLElement} */
export function imageTag(label) {
  const tag = span("image", baseName(label.image));
  tag.title = label.image;
  return tag;
}

/**
 * The top of a tooltip.
 * @type {(label: Label) => Child[]}
 */
export const frameHeading = (label) => [
  div("heading", nameTag(label), imageTag(label)),
  shortName(label) !== label.name && div("signature", label.name),
  label.origin && div("path", label.origin),
];

/** @type {(amount: Amount, sums: Sums, label?: Label) => HTMLElement} */
export function changeTag(amount, { event }, label) {
  if (label?.isUncompared) return span("change unsure", "not compared");
  const change = changeOf(amount);
  const verdict = isWithinError(amount) ? "unsure" : change > 0 ? "grew" : "shrank";
  const tag = span(`change ${verdict}`, formatChange(change, event));
  if (verdict === "unsure")
    tag.title = "Within the margin of error, or of the samples that are missing";
  return tag;
}

/** @type {(amount: Amount, sums: Sums, label?: Label) => string} */
export function beforeAndAfter(amount, { event }, label) {
  if (label?.isUncompared) return `now ${formatWeight(amount.weight, event)}`;
  const scaled = event.terms?.baseScale === 1 ? "" : " (scaled)";
  return `${formatFigure(amount.baseWeight, event)}${scaled} → ${formatWeight(amount.weight, event)}`;
}

/**
 * One line of a tooltip.
 * @type {(title: string, amount: Amount, sums: Sums, label?: Label) => HTMLElement}
 */
export function amountLine(title, amount, sums, label) {
  const figures = sums.profile.base
    ? [
        changeTag(amount, sums, label),
        span("", beforeAndAfter(amount, sums, label)),
        span("quiet", !label?.isUncompared && isWithinError(amount) ? "within error" : ""),
      ]
    : [
        span("strong", formatPercent(amount.weight, sums.whole.weight)),
        span("", formatWeight(amount.weight, sums.event)),
        span("quiet", formatNumber(amount, sums.event)),
      ];
  return div("amount", span("quiet", title), figures);
}

// Labels and amounts, as several views show them.

import { div, element, span, swatch } from "./dom.js";
import { formatChange, formatNumber, formatPercent, formatWeight } from "./format.js";
import { baseName, splitScopes } from "./names.js";
import { kindColour } from "./palette.js";
import { ROLE, shortName } from "./profile.js";
import { changeOf, isWithinError } from "./sums.js";
/** @import { Label } from "./profile.js" */
/** @import { Amount, Sums } from "./sums.js" */

/**
 * Where room is short, the scope gives way first.
 * @type {(label: Label) => HTMLElement}
 */
export function nameTag(label) {
  const parts = splitScopes(shortName(label));
  const [scope, last] = [parts.slice(0, -1).join(""), parts.at(-1)];
  const dot = swatch("dot", kindColour(label.kind));
  const tag = span(
    "name scoped",
    dot,
    scope && span("scope", element("bdi", {}, scope)),
    span("last", last),
  );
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
  if (verdict === "unsure")
    tag.title = "Within the margin of error, or of the samples that are missing";
  return tag;
}

/** @type {(amount: Amount, sums: Sums) => string} */
export function beforeAndAfter(amount, { event }) {
  const scaled = event.terms?.baseScale === 1 ? "" : " (scaled)";
  return `${formatWeight(amount.baseWeight, event)}${scaled} → ${formatWeight(amount.weight, event)}`;
}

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
        span("quiet", formatNumber(amount, sums.event)),
      ];
  return div("amount", span("quiet", title), figures);
}

// The one tooltip, which follows the pointer.

import { byId, fill } from "./dom.js";
/** @import { Child } from "./dom.js" */

const POINTER_GAP = 14;

/** @type {(x: number, y: number, ...content: (Child | Child[])[]) => void} */
export function showTooltip(x, y, ...content) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.max(0, Math.min(x + POINTER_GAP, innerWidth - width - POINTER_GAP));
  const fitsBelow = y + height + 2 * POINTER_GAP < innerHeight;
  const top = fitsBelow ? y + POINTER_GAP : Math.max(0, y - POINTER_GAP - height);
  tooltip.style.translate = `${left}px ${top}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

// The curve of a heap's live bytes over time. It is of all processes, whatever is chosen.

import { div, element, span, surface } from "./dom.js";
import { formatBytes } from "./format.js";
import { kindColour } from "./palette.js";
import { KIND } from "./profile.js";

const HEIGHT = 48;

/** @param {number[]} liveBytes */
export function liveBytesLane(liveBytes) {
  const canvas = element("canvas");
  const highest = `up to ${formatBytes(Math.max(0, ...liveBytes))}`;
  const label = div("label", span("name", "Live bytes"), span("figure", highest));
  const row = element("div", { class: "lane", id: "live-bytes" }, label, canvas);
  row.title = "Of all running processes. The bars below show when the chosen bytes were allocated.";
  return { row, canvas };
}

/** @type {(canvas: HTMLCanvasElement, liveBytes: number[], width: number) => void} */
export function drawLiveBytes(canvas, liveBytes, width) {
  const context = surface(canvas, width, HEIGHT);
  const step = width / liveBytes.length;
  const scale = (HEIGHT - 2) / Math.max(1, ...liveBytes);
  context.beginPath();
  context.moveTo(0, HEIGHT);
  liveBytes.forEach((bytes, i) => {
    context.lineTo(i * step, HEIGHT - bytes * scale);
    context.lineTo((i + 1) * step, HEIGHT - bytes * scale);
  });
  context.lineTo(width, HEIGHT);
  context.fillStyle = kindColour(KIND.library);
  context.fill();
}

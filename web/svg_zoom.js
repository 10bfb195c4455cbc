// Zoom and search for the flame graph that opexport writes as SVG.

import { isExpression, matchExpression, textMatcher } from "./matching.js";
import { fitName, shortenCompiled, shortenGenerated } from "./names.js";

const PADDING = 4;
const CHARACTER_WIDTH = 6.7;
const SLACK = 0.005; // for the rounding of coordinates

const boxes = [...document.querySelectorAll("g")].map((group) => {
  const [title, rect, text] = group.children;
  return {
    group,
    rect,
    text,
    name: (title.textContent ?? "").replace(/( \[inlined\])? \([^(]*$/, ""),
    kind: group.getAttribute("class"), // see class_of() in src/export/svg.c
    label: text.textContent,
    x: Number(rect.getAttribute("x")),
    y: Number(rect.getAttribute("y")),
    width: Number(rect.getAttribute("width")),
  };
});
/** @typedef {(typeof boxes)[number]} Box */

const root = boxes[0];
const searchLink = /** @type {Element} */ (document.getElementById("search"));

/** @type {(outer: Box, inner: Box) => boolean} */
const holds = (outer, inner) =>
  outer.y <= inner.y &&
  outer.x <= inner.x + SLACK &&
  outer.x + outer.width >= inner.x + inner.width - SLACK;

/** @param {Box} box */
function shownName({ name, kind }) {
  if (kind === "generated") return shortenGenerated(name);
  return kind === null ? shortenCompiled(name) : name;
}

/** @type {(box: Box, width: number) => string} */
function fit(box, width) {
  /** @type {(text: string) => number} */
  const widthOf = (text) => text.length * CHARACTER_WIDTH;
  const room = width - 2 * PADDING;
  return widthOf(box.name) <= room ? box.name : fitName(shownName(box), room, widthOf);
}

/** @param {Box} focus */
function zoomTo(focus) {
  const scale = root.width / focus.width;
  for (const box of boxes) {
    const isCaller = holds(box, focus);
    const x = isCaller ? root.x : root.x + (box.x - focus.x) * scale;
    const width = isCaller ? root.width : box.width * scale;
    box.group.style.display = isCaller || holds(focus, box) ? "" : "none";
    box.group.style.opacity = isCaller && box !== focus ? "0.5" : "";
    box.rect.setAttribute("x", String(x));
    box.rect.setAttribute("width", String(width));
    box.text.setAttribute("x", String(x + PADDING));
    box.text.textContent = focus === root ? box.label : fit(box, width);
  }
}

/** @param {string} wanted */
async function findMatches(wanted) {
  const functions = wanted === "" ? [] : boxes.filter(({ kind }) => kind !== "thread");
  if (isExpression(wanted)) {
    const isMatch = await matchExpression(wanted, functions.map(shownName));
    return functions.filter((_, index) => isMatch[index]);
  }
  const matches = textMatcher(wanted);
  return functions.filter((box) => matches(box.name, () => shownName(box)));
}

/** @param {Box[]} matches */
function shareOf(matches) {
  let covered = 0;
  let end = 0;
  for (const { x, width } of matches.sort((a, b) => a.x - b.x)) {
    covered += Math.max(0, x + width - Math.max(x, end));
    end = Math.max(end, x + width);
  }
  return `${((100 * covered) / root.width).toFixed(1)}%`;
}

/** @param {string} wanted */
function search(wanted) {
  for (const { group } of boxes) group.classList.remove("match");
  searchLink.textContent = "…";
  findMatches(wanted).then(
    (matches) => {
      for (const { group } of matches) group.classList.add("match");
      searchLink.textContent = wanted
        ? `“${wanted}”: ${shareOf(matches)} in the frames drawn`
        : "Search";
    },
    (error) => (searchLink.textContent = error.message),
  );
}

for (const box of boxes) box.group.addEventListener("click", () => zoomTo(box));
searchLink.addEventListener("click", () =>
  search(prompt("Search for text, or a /regular expression/") ?? ""),
);
addEventListener("keydown", (event) => event.key === "Escape" && zoomTo(root));
search("");

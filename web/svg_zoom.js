// Zoom and search for the flame graph that opexport writes as SVG.

const PADDING = 4;
const CHARACTER_WIDTH = 6.7;
const SLACK = 0.005; // for the rounding of coordinates

const boxes = [...document.querySelectorAll("g")].map((group) => {
  const [title, rect, text] = group.children;
  return {
    group,
    rect,
    text,
    name: (title.textContent ?? "").replace(/ \([^(]*$/, ""),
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

/** @type {(name: string, width: number) => string} */
function fit(name, width) {
  const room = Math.floor((width - 2 * PADDING) / CHARACTER_WIDTH);
  if (room < 4) return "";
  return name.length <= room ? name : `${name.slice(0, room - 1)}…`;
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
    box.text.textContent = focus === root ? box.label : fit(box.name, width);
  }
}

/** @param {string} wanted */
function search(wanted) {
  const matches = boxes.filter(({ group, name }) =>
    group.classList.toggle("match", wanted !== "" && name.toLowerCase().includes(wanted)),
  );
  let covered = 0;
  let end = 0;
  for (const { x, width } of matches.sort((a, b) => a.x - b.x)) {
    covered += Math.max(0, x + width - Math.max(x, end));
    end = Math.max(end, x + width);
  }
  const share = ((100 * covered) / root.width).toFixed(1);
  searchLink.textContent = wanted === "" ? "Search" : `“${wanted}”: ${share}% in the frames drawn`;
}

for (const box of boxes) box.group.addEventListener("click", () => zoomTo(box));
searchLink.addEventListener("click", () => search((prompt("Search for") ?? "").toLowerCase()));
addEventListener("keydown", (event) => event.key === "Escape" && zoomTo(root));
search("");

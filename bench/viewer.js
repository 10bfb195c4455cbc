// viewer.js CHROMIUM PAGE: loads and uses the page once, and prints the times in ms as JSON.

import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const [executablePath, path] = process.argv.slice(2);
const browser = await puppeteer.launch({ executablePath, args: ["--no-sandbox"] });
const page = await browser.newPage();
await page.setViewport({ width: 1440, height: 900 });

// A user's browser is already running, with its fonts and its painter loaded.
await page.goto(import.meta.url);
await page.screenshot();

// A task that is queued from an animation frame runs once that frame has been painted.
await page.evaluateOnNewDocument(() => {
  /** @type {(start: number) => void} */
  const measureFrom = (start) =>
    void requestAnimationFrame(() => setTimeout(() => performance.measure("painted", { start })));
  addEventListener("pointerup", ({ timeStamp }) => measureFrom(timeStamp), { capture: true });
  const changes = { subtree: true, attributeFilter: ["data-ready"] };
  new MutationObserver(() => measureFrom(0)).observe(document, changes);
});

/** @type {(action: () => Promise<unknown>) => Promise<number>} */
async function time(action) {
  await page.evaluate(() => performance.clearMeasures());
  await action();
  const measure = await page.waitForFunction(() => performance.getEntriesByName("painted")[0]);
  return measure.evaluate(({ duration }) => duration);
}

/** @type {(selector: string, x: number, y: number) => Promise<void>} */
async function pointAt(selector, x, y) {
  const { left, top } = await page.$eval(selector, (node) => node.getBoundingClientRect().toJSON());
  await page.mouse.move(left + x, top + y);
}

/**
 * Going down the left edge, each click is on the widest frame that is some rows further in.
 * @param {number} step
 */
async function zoom(step) {
  await pointAt("#flame", 20, 66 + 114 * step);
  const before = await page.evaluate(() => location.href);
  const taken = await time(() => page.mouse.down().then(() => page.mouse.up()));
  if ((await page.evaluate(() => location.href)) === before) throw new Error("it did not zoom");
  return taken;
}

async function chooseRange() {
  await pointAt("#tracks", 100, 10);
  await page.mouse.down();
  await pointAt("#tracks", 900, 10);
  return time(() => page.mouse.up());
}

const drawn = await time(() => page.goto(pathToFileURL(path).href));
const zooms = [await zoom(1), await zoom(2), await zoom(3)];
await page.keyboard.press("Escape");
const inverted = await time(() => page.click("#inverted"));
await page.click("#inverted");
const range = await chooseRange();
const chart = await time(() => page.click("#chart-tab"));
const heatMap = await time(() => page.click("#heat-map-tab"));
console.log(JSON.stringify({ drawn, zoom: Math.max(...zooms), inverted, range, chart, heatMap }));
await browser.close();

// browser.js chrome|firefox PROGRAM lets browser.py drive a page. Each line of input names a method of
// Puppeteer's Page and its arguments; each line of output has its result, what the page has done
// wrong since the line before, and what it has requested since it was last left.

import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

const [kind, executablePath] = process.argv.slice(2);
const args = kind === "chrome" ? ["--no-sandbox"] : []; // which root cannot do without
const browser = await puppeteer.launch({ browser: kind, executablePath, args, timeout: 120000 });
const [page] = await browser.pages();
const faults = [];
let requests = [];
page.on("pageerror", (error) => faults.push(`${error}\n${error.stack}`));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("request", (request) => requests.push(request.url()));

// Puppeteer also sets the screen's orientation, which Firefox 140 cannot do. The size is still set.
async function resize(size) {
  await page.setViewport(size).catch((error) => {
    if (!error.message.includes("setScreenOrientationOverride")) throw error;
  });
  await page.waitForFunction(`innerWidth === ${size.width} && innerHeight === ${size.height}`);
}

async function call(path, args) {
  if (path[0] === "setViewport") return resize(...args);
  if (path[0] === "goto") requests = [];
  const owner = path.slice(0, -1).reduce((object, name) => object[name], page);
  const result = await owner[path.at(-1)](...args);
  return path[0] === "evaluate" ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await call(...JSON.parse(line)).catch((error) => void faults.push(error.message));
  console.log(JSON.stringify({ result: result ?? null, faults: faults.splice(0), requests }));
}
await browser.close();

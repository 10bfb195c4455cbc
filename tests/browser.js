// Lets browser.py drive a page in Chromium. Each line of input names a method of Playwright's Page
// and its arguments; each line of output has its result, and what the page has done wrong so far.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2] });
let page, faults, requests;

async function open(options) {
  await page?.close();
  page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  page.setDefaultTimeout(15000);
  [faults, requests] = [[], []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));
  page.on("dialog", (dialog) => dialog.accept(options.answer));
}

async function call(path, args) {
  if (path[0] === "open") return open(...args);
  const owner = path.slice(0, -1).reduce((object, name) => object[name], page);
  const result = await owner[path.at(-1)](...args);
  return /^(goto|goBack|goForward|reload|screenshot|waitFor)/.test(path[0]) ? null : result;
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await call(...JSON.parse(line)).catch((error) => void faults.push(error.message));
  console.log(JSON.stringify({ result: result ?? null, faults: faults.splice(0), requests }));
}
await browser.close();

// @ts-check
// Drives reports in headless Chromium. Usage: node check.mjs CHROMIUM INDEX.HTML...
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page */
async function checkIndexLink(page) {
  const link = page.locator("td a").last();
  if ((await link.count()) === 0) return;
  await link.click();
  assert.ok(await page.locator(`${await link.getAttribute("href")} .tiles`).isVisible(), "a link unfolds its run");
}

/** @param {Page} page @param {string} selector @returns {Promise<string>} */
async function tipOver(page, selector) {
  const target = page.locator(`${selector}:visible`).first();
  await target.scrollIntoViewIfNeeded();
  // Scrolling hides the tip, and its event comes with the next frame.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  await target.hover({ position: { x: 3, y: 3 } });
  assert.ok(await page.locator("#tip").isVisible(), `hovering over ${selector} shows a tip`);
  return page.locator("#tip").innerText();
}

/** @param {Page} page */
async function checkHover(page) {
  const first = await tipOver(page, ".plot");
  assert.match(first, /: \d/);
  await page.locator(".plot:visible").first().press("ArrowRight");
  assert.notEqual(await page.locator("#tip").innerText(), first, "an arrow key moves to the next value");
  assert.match(await tipOver(page, ".cells"), /^\d+% requested$/);
  await page.mouse.move(1, 1);
  assert.ok(await page.locator("#tip").isHidden(), "the tip goes with the pointer");
}

/** @param {Page} page */
async function checkSorting(page) {
  const table = page.locator("table:visible", { hasText: "Per attempt" }).first();
  const counts = async () => (await table.locator("td:nth-child(2)").allInnerTexts()).map((n) => +n.replaceAll(",", ""));
  const ascending = (await counts()).sort((a, b) => a - b);
  assert.ok(ascending[0] < ascending[ascending.length - 1], "the table has figures to sort");
  for (const wanted of [ascending, [...ascending].reverse()]) {
    await table.getByRole("button", { name: "Count" }).click();
    assert.deepEqual(await counts(), wanted);
  }
}

/** @param {Page} page */
async function checkTheme(page) {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const before = await background();
  await page.locator("#theme").click();
  assert.notEqual(await background(), before, "the button switches the theme");
}

/** @param {import("playwright-core").Browser} browser @param {string} file @param {number} width */
async function check(browser, file, width) {
  const page = await browser.newPage({ viewport: { width, height: 900 }, colorScheme: width < 500 ? "dark" : "light" });
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  page.on("request", (request) => request.url() === url || faults.push(`request: ${request.url()}`));
  await page.goto(url);
  for (const step of [checkIndexLink, checkHover, checkSorting, checkTheme]) await step(page);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, "nothing overflows the page");
  assert.equal(await page.locator("img, marquee").count(), 0, "no name became an element");
  assert.deepEqual(faults, []);
  await page.close();
  console.log(`${file} works at ${width} px`);
}

const [executablePath, ...files] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
try {
  for (const file of files) for (const width of [1280, 375]) await check(browser, file, width);
} finally {
  await browser.close();
}

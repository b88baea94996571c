// @ts-check
// Drives reports in headless Chromium. Usage: node check.mjs CHROMIUM FOLDER_OF_REPORTS
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { particular } from "./particular.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page */
async function checkIndexLink(page) {
  const link = page.locator("#index td a").last();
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
  await page.keyboard.press("Escape");
  assert.ok(await page.locator("#tip").isHidden(), "Escape hides the tip");
  assert.match(await tipOver(page, ".cells"), /^\d+% requested$/);
  await page.mouse.move(1, 1);
  assert.ok(await page.locator("#tip").isHidden(), "the tip goes with the pointer");
}

/** @param {Page} page */
async function checkSorting(page) {
  const table = page.locator("table:visible", { hasText: /Per attempt/ }).first();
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
  const after = await background();
  assert.notEqual(after, before, "the button switches the theme");
  await page.reload();
  assert.equal(await background(), after, "the theme outlasts a reload");
}

/** @param {Page} page */
async function checkExplanations(page) {
  const unexplained = page.locator(":is(h3, .tiles dt):not(:has(a.term))", { hasNotText: "Reproduce this run" });
  assert.deepEqual(await unexplained.allTextContents(), [], "each figure links to its explanation");
  const link = page.locator("a.term:visible").first();
  await link.click();
  assert.ok(await page.locator(`${await link.getAttribute("href")} dd`).isVisible());
}

/** @param {Page} page */
async function checkNothingOverflows(page) {
  const faults = await page.evaluate(() => {
    for (const section of [...document.querySelectorAll("details")].slice(0, 12)) section.open = true;
    const boxes = [document.documentElement, ...document.querySelectorAll(".scroll")];
    return boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent?.slice(0, 80));
  });
  assert.deepEqual(faults, [], "every table fits, as does the page");
}

/** @type {Record<string, ((page: Page) => Promise<void>)[]>} */
const checksOf = Object.fromEntries(Object.entries(particular).map(([name, check]) => [name, [check]]));
for (const name of ["single", "comparison", "sweep", "markup"]) {
  checksOf[name] = [...(checksOf[name] ?? []), checkIndexLink, checkHover, checkSorting, checkTheme];
}
checksOf.kinds = [checkIndexLink];

/** @param {import("playwright-core").Browser} browser @param {string} file @param {((page: Page) => Promise<void>)[]} steps @param {number} width */
async function check(browser, file, steps, width) {
  const page = await browser.newPage({ viewport: { width, height: 900 }, colorScheme: width < 500 ? "dark" : "light" });
  page.setDefaultTimeout(15_000);
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  page.on("console", (message) => faults.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => faults.push(`error: ${error.message}`));
  page.on("request", (request) => request.url().split("#")[0] === url || faults.push(`request: ${request.url()}`));
  await page.goto(url);
  for (const step of [...steps, checkExplanations, checkNothingOverflows]) await step(page);
  assert.equal(await page.locator("img, marquee").count(), 0, "no name became an element");
  assert.deepEqual(faults, []);
  await page.close();
  console.log(`${file} works at ${width} px`);
}

const [executablePath, folder] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
try {
  for (const [name, steps] of Object.entries(checksOf)) {
    for (const width of [1280, 375]) {
      await check(browser, `${folder}/${name}/index.html`, steps, width).catch((error) => {
        console.error(`${name} fails at ${width} px:`, error.stack);
        process.exitCode = 1;
      });
    }
  }
} finally {
  await browser.close();
}

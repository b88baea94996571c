// @ts-check
// What single kinds of report have to show. Each check is named after the folder of its report, which browser.sh fills.
import assert from "node:assert/strict";

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page @param {string} title */
const figure = (page, title) => page.locator("figure", { has: page.locator("h3", { hasText: title }) }).first();

/** @param {Page} page */
async function warningsLeadToTheirRuns(page) {
  const notices = page.locator("main > .notices > ul > li");
  assert.match(await notices.first().innerText(), /still queued.*likewise in 1\d\d more runs/s, "what changes a figure comes first");
  assert.equal(await notices.count(), 2, "repeats are folded");
  await notices.first().locator("summary").click();
  const link = notices.first().getByRole("link", { name: /early=57$/ });
  await link.click();
  const own = page.locator(`${await link.getAttribute("href")} .notices`);
  assert.match(await own.innerText(), /57 earlier pods/, "a section shows its own warnings");
  const counts = page.locator("#index tbody tr td:last-child");
  assert.deepEqual([await counts.first().textContent(), await counts.last().textContent()], ["1", "2"], "so does a row");
}

/** @param {Page} page */
async function theIndexCanBeFilteredAndReturnedTo(page) {
  await page.getByRole("searchbox").fill("early=17 passed");
  assert.equal(await page.locator("#index tbody tr:visible").count(), 3);
  assert.equal(await page.locator(".run:visible").count(), 3);
  await page.locator("#index tbody tr:visible a").last().click();
  await page.locator(".run[open]:visible .facts").last().scrollIntoViewIfNeeded();
  await page.locator(".run[open]:visible .back").last().click();
  const top = await page.locator("#index").evaluate((index) => index.getBoundingClientRect().top);
  assert.ok(top > -5 && top < 800, `the index is at ${top}`);
}

/** @type {Record<string, (page: Page) => Promise<void>>} */
export const particular = {
  async many(page) {
    await warningsLeadToTheirRuns(page);
    await theIndexCanBeFilteredAndReturnedTo(page);
  },

  async merged(page) {
    const titles = await page.locator(".run h2").allTextContents();
    assert.deepEqual(titles.map((title) => title.split(" ").at(-1)), ["(nodes=30)", "(nodes=40)"]);
  },

  async sides(page) {
    const notes = await page.locator(".run > .note").allTextContents();
    const seeds = notes.map((note) => note.match(/the seed (\d+)/)?.[1]);
    assert.ok(seeds.length === 2 && seeds[0] && seeds[0] === seeds[1], `the sides show the seeds ${seeds}`);
  },

  async sweep(page) {
    assert.equal(await page.locator(".plot s").count(), 0, "runs that all leave four pods unbound have not failed");
  },

  async unbound(page) {
    const hover = (await figure(page, "Latency p99").locator(".plot").getAttribute("data-hover")) ?? "";
    assert.deepEqual(hover.split("\n").map((line) => line.includes("never bound")), [true, false]);
  },

  async comparison(page) {
    const table = page.locator("table", { hasText: "95% interval" });
    await table.getByRole("button", { name: "95% interval" }).click();
    const cells = await table.locator("td:has(.interval)").allTextContents();
    const lows = cells.map((text) => parseFloat(text)).filter((low) => !isNaN(low));
    assert.ok(new Set(lows.filter((low) => low < 0)).size > 1, `there is something to sort in ${cells}`);
    assert.deepEqual(lows, [...lows].sort((a, b) => a - b));
  },

  async failed(page) {
    const chart = figure(page, "Latency p99");
    assert.deepEqual(await chart.locator(".plot b").allTextContents(), ["3", "17", "45", "90"]);
    assert.equal(await chart.locator(".plot s").count(), 1, "the failed run is a cross");
    assert.equal(await chart.locator('polyline[stroke-width="8"]').count(), 3, "and is no dot");
    assert.match((await chart.locator(".plot").getAttribute("data-hover")) ?? "", /^[\d.]+\t3\t.*\(gate failed\)\n/);
  },

  async unfinished(page) {
    const chart = figure(page, "Latency p99");
    assert.equal(await chart.locator(".marker").count(), 1);
    assert.equal(await chart.locator('polyline[stroke-width="8"]').count(), 2);
  },

  async trend(page) {
    const chart = figure(page, "Trend: Latency p99");
    assert.deepEqual(await chart.locator(".plot b").allTextContents(), ["#1", "#2", "#3"]);
    assert.match(await chart.locator(".note").innerText(), /From #1 to #3: \+[6-9]\.\d%.*At #3: another workload, delay from/s);
    assert.equal(await chart.locator(".marker").count(), 1);
    const rise = await chart.locator('polyline[stroke-width="2"]').evaluate((line) => line.getBoundingClientRect().height);
    assert.ok(rise > 80, `the drift is ${rise} px high`);
  },

  async outage(page) {
    const band = figure(page, "Throughput, per second").locator(".failing");
    const [start, width] = await band.evaluate(({ style }) => [parseFloat(style.left), parseFloat(style.width)]);
    assert.ok(Math.abs(width / start - 1.5) < 0.15, "the outage lasts from 10 s to 25 s");
    const row = await figure(page, "Extenders (").locator("tbody td").allTextContents();
    assert.match(row[4], /^\d\.\d+ ms$/, "p50 is that of the answered calls");
  },

  async long(page) {
    const ticks = await figure(page, "Backlog").locator(".plot b").allTextContents();
    assert.deepEqual(ticks, ["0", "5 h", "10 h", "15 h", "20 h"]);
  },

  async real(page) {
    const text = (await page.locator("main").textContent()) ?? "";
    assert.ok(text.includes("First bind, with the programs' start-up") && text.includes("Queue wait, per attempt"));
  },

  async single(page) {
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await figure(page, "Reproduce").evaluate((block) => [...(block.previousElementSibling?.querySelectorAll("button") ?? [])].at(-1)?.focus());
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Copied" }).waitFor();
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "schedbench run builtin:quickstart --seed 1");
  },

  async bench(page) {
    assert.ok(await figure(page, "Decision time, mean").locator(".plot").isVisible());
    await page.locator("td a").first().click();
    assert.ok(await figure(page, "Decision time histogram").locator("polygon").isVisible());
    assert.match(await figure(page, "Plugins' share").innerText(), /Tier/);
  },
};

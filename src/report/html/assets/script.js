// The conveniences of the HTML report: tips on hovering, sortable tables, the index's filter, the Copy
// button and the theme switch. The page shows everything without them.
// @ts-check
"use strict";

const THEME_KEY = "schedbench-theme";
const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
const cursor = Object.assign(document.createElement("span"), { className: "cursor" });

/** @param {{text: string, series?: string}[]} lines @param {number} x @param {number} y */
function showTip(lines, x, y) {
  tip.replaceChildren(...lines.map(({ text, series }) => {
    const line = Object.assign(document.createElement("div"), { textContent: text });
    if (series) line.className = series;
    return line;
  }));
  tip.hidden = false;
  const left = x + 14 + tip.offsetWidth < innerWidth ? x + 14 : x - 14 - tip.offsetWidth;
  tip.style.left = `${Math.max(4, left)}px`;
  tip.style.top = `${Math.max(4, y - tip.offsetHeight - 10)}px`;
}

function hideTip() {
  tip.hidden = true;
  cursor.remove();
}

/**
 * Returns a row for each x of a chart: its place in percent, its label, then each series' value.
 * @param {HTMLElement} plot @returns {string[][]}
 */
function hoverRows(plot) {
  return (plot.dataset.hover ?? "").split("\n").map((line) => line.split("\t"));
}

/** @param {HTMLElement} plot @param {number} percent @param {number} y */
function hoverPlot(plot, percent, y) {
  const rows = hoverRows(plot);
  const box = plot.getBoundingClientRect();
  /** @param {string[]} row */
  const distance = (row) => Math.abs(+row[0] - percent);
  /** @param {string[][]} candidates */
  const nearest = (candidates) => candidates.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const row = nearest(rows);
  const lines = [...(plot.previousElementSibling?.children ?? [])].map((entry, index) => {
    // Series that are sampled at different places each show their nearest value, if one is close.
    const own = nearest(rows.filter((other) => other[index + 2] !== "–"));
    const value = Math.abs(+own[0] - +row[0]) < 1.5 ? own[index + 2] : "–";
    return { text: `${entry.textContent}: ${value}`, series: entry.className };
  });
  cursor.style.left = `${row[0]}%`;
  plot.append(cursor);
  showTip([{ text: row[1] }, ...lines], box.left + (box.width * +row[0]) / 100, y);
}

/** @param {HTMLElement} grid @param {PointerEvent} event */
function hoverCells(grid, event) {
  const box = grid.getBoundingClientRect();
  const columns = +grid.style.getPropertyValue("--columns");
  const size = box.width / columns;
  const row = Math.floor((event.clientY - box.top) / size);
  const column = Math.floor((event.clientX - box.left) / size);
  const percent = (grid.dataset.cells ?? "").split(",")[row * columns + column];
  if (percent === undefined) hideTip();
  else showTip([{ text: `${percent}% requested` }], event.clientX, event.clientY);
}

/** @param {PointerEvent} event */
function hover(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches(".plot")) {
    const box = target.getBoundingClientRect();
    hoverPlot(target, ((event.clientX - box.left) / box.width) * 100, event.clientY);
  } else if (target.matches(".cells")) hoverCells(target, event);
  else hideTip();
}

/** @param {KeyboardEvent} event */
function stepThroughPlot(event) {
  if (event.key === "Escape") hideTip();
  const plot = /** @type {HTMLElement} */ (event.target);
  if (!plot.matches(".plot") || !["ArrowLeft", "ArrowRight"].includes(event.key)) return;
  const places = hoverRows(plot).map((row) => +row[0]);
  const now = cursor.parentElement === plot ? parseFloat(cursor.style.left) : -1;
  const next = event.key === "ArrowRight"
    ? places.find((place) => place > now)
    : places.reverse().find((place) => place < now);
  hoverPlot(plot, next ?? now, plot.getBoundingClientRect().top + 40);
  event.preventDefault();
}

/** @param {HTMLTableCellElement} heading */
function sortBy(heading) {
  const body = /** @type {HTMLTableElement} */ (heading.closest("table")).tBodies[0];
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement?.children ?? []) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  /** @param {HTMLTableCellElement} cell */
  const figure = (cell) => parseFloat((cell.dataset.value ?? cell.dataset.sort ?? "").replace("inf", "Infinity"));
  const hasFigures = [...body.rows].some((row) => !isNaN(figure(row.cells[heading.cellIndex])));
  body.append(...[...body.rows].sort((first, second) => {
    const [a, b] = [first.cells[heading.cellIndex], second.cells[heading.cellIndex]];
    if (!hasFigures) return direction * (a.textContent ?? "").localeCompare(b.textContent ?? "", "en", { numeric: true });
    // Figures without a value go last either way.
    return +isNaN(figure(a)) - +isNaN(figure(b)) || direction * (figure(a) - figure(b)) || 0;
  }));
}

/** Opens the folded section that a link points to or into. @param {string} hash */
function unfold(hash) {
  const section = document.getElementById(hash.slice(1))?.closest("details");
  if (!section) return;
  section.open = true;
  section.hidden = false;
}

/** Adds a box above a long index, which hides the rows and the sections that lack one of its words. */
function addFilter() {
  const MIN_ROWS = 8;
  const rows = [...document.querySelectorAll("#index tbody tr")];
  if (rows.length < MIN_ROWS) return;
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter by name or status" });
  box.setAttribute("aria-label", "Filter the runs");
  const count = Object.assign(document.createElement("output"), { className: "note" });
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.querySelectorAll("td:not([data-value])")].map((cell) => cell.textContent).join(" ").toLowerCase();
      const isHidden = !words.every((word) => text.includes(word));
      row.toggleAttribute("hidden", isHidden);
      document.getElementById(row.querySelector("a")?.hash.slice(1) ?? "")?.toggleAttribute("hidden", isHidden);
    }
    count.value = `${rows.filter((row) => !row.hasAttribute("hidden")).length} of ${rows.length}`;
  });
  document.querySelector("#index figcaption")?.append(box, count);
}

/** @param {HTMLElement} button */
async function copyCommand(button) {
  const command = /** @type {HTMLElement} */ (button.previousElementSibling);
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP may not use the clipboard.
    getSelection()?.selectAllChildren(command);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/**
 * Gives each cell its column's name, which the style sheet shows above the cell on a phone.
 * @param {HTMLTableElement} table
 */
function labelCells(table) {
  const [headings, ...rows] = table.rows;
  for (const row of rows) {
    for (const cell of [...row.cells].slice(1)) cell.dataset.label = headings.cells[cell.cellIndex].textContent ?? "";
  }
  table.classList.add("labelled");
}

function switchTheme() {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
}

/** Some CI systems show the page in a frame that has no storage. @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The theme then lasts only until the next reload.
  }
}

addEventListener("pointermove", hover);
addEventListener("pointerdown", hover);
addEventListener("scroll", hideTip);
addEventListener("focusout", (event) => event.target === cursor.parentElement && hideTip());
addEventListener("keydown", stepThroughPlot);
addEventListener("hashchange", () => unfold(location.hash));
addEventListener("click", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("th button")) sortBy(/** @type {HTMLTableCellElement} */ (target.parentElement));
  else if (target instanceof HTMLAnchorElement) unfold(target.hash);
  else if (target.id === "theme") switchTheme();
  else if (target.matches(".copy")) copyCommand(target);
});
withStorage((storage) => (document.documentElement.style.colorScheme = storage.getItem(THEME_KEY) ?? ""));
for (const button of document.querySelectorAll("#theme, .copy")) button.removeAttribute("hidden");
addFilter();
unfold(location.hash);
// A table of up to three columns fits a phone as it is.
for (const table of document.querySelectorAll("table")) if (table.rows[0].cells.length > 3) labelCells(table);

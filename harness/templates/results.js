// The grid, the dialog of a cell, and the address that holds the state of both.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const cellId = (cell) => cell.key.join("/");
const colorClass = (cell) => (cell.newBug ? "new" : cell.status);
// A cell's key is [case, variant, stack, runner].
const stackOf = (cell) => cell.key[2];
const runnerOf = (cell) => cell.key[3];
const cellsById = new Map(data.cells.map((cell) => [cellId(cell), cell]));

const busyRunners = new Set(data.cells.filter((cell) => cell.status !== "skip").map(runnerOf));
const searchTests = createSearch(data);

const MARKS = { pass: "✓", fail: "✗", error: "?", skip: "·" };
const GLYPHS = { B: "●", C: "○", b: "✗", c: "✗", x: "✗", f: "✗", e: "?", n: "?", s: "·" };
const NIGHT_STATUS = { "●": "pass", "○": "pass", "✗": "fail", "?": "error" };
// A larger table takes a browser seconds to lay out, so it is shown a part at a time.
const PAGE_CELLS = 2500;
const PAGE_COLUMNS = 50;
const FILTERS = {
  all: () => true,
  applies: (cell) => cell.word !== "skipped",
  attention: (cell) => cell.status === "fail" || cell.status === "error",
  changed: (cell) => "was" in cell,
  moved: (cell) => cell.moved?.length > 0,
  reproduced: (cell) => cell.word === "BUG",
};
// The settings that decide how the grid looks, as the address holds them.
let view = null;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function drawGrids() {
  const tests = searchTests(byId("find").value);
  const show = byId("show").value;
  const matches = data.cells.filter((cell) => tests.every((test) => test(cell)));
  // The default hides skips, but not from a search that finds nothing else.
  const onlySkips = show === "applies" && tests.length && !matches.some(FILTERS.applies);
  const shown = onlySkips ? matches : matches.filter(FILTERS[show]);
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${data.cells.length.toLocaleString("en")} cells`;
  byId("strip-legend").hidden = !byId("strips").checked;
  const cellsByRunner = groupBy(shown, runnerOf);
  const grids = [...cellsByRunner].map(([runner, cells]) => createRunnerGrid(runner, cells, cellsByRunner.size === 1));
  byId("grids").replaceChildren(...grids);
  if (!shown.length) {
    const message = tests.length && matches.length ? "No cell matches both Find and Show." : "No cell matches.";
    byId("grids").append(createElement("p", {}, message));
  }
}

function createRunnerGrid(runner, cells, isOnlyRunner) {
  const isIdle = !busyRunners.has(runner);
  const heading = createElement("summary", {}, createElement("b", {}, `Runner ${runner}`), isIdle && ": not run");
  const container = createElement("div", {});
  const section = createElement("details", { class: "runner" }, heading, container);
  const drawOnceOpen = () => {
    if (section.open && !container.firstChild) drawPages(container, runner, cells);
  };
  const opensByDefault = isOnlyRunner || !isIdle;
  const setting = `toggled.${runner}`;
  section.open = view.has(setting) ? !opensByDefault : opensByDefault;
  section.addEventListener("toggle", () => {
    if (section.isConnected) rememberView({ [setting]: section.open !== opensByDefault });
    drawOnceOpen();
  });
  drawOnceOpen();
  return section;
}

function drawPages(container, runner, cells) {
  const cellsByRow = groupBy(cells, (cell) => cell.key.slice(0, 2).join("/"));
  const rows = [...cellsByRow.values()].map((row) => row[0]);
  const stacksWithCells = new Set(cells.map(stackOf));
  const stacks = [...new Set(data.cells.map(stackOf))].filter((stack) => stacksWithCells.has(stack));
  const width = Math.min(stacks.length, PAGE_COLUMNS);
  const height = Math.floor(PAGE_CELLS / width);
  const frame = createElement("div", { class: "scroll" });
  const rowPager = createPager("Rows", runner, rows.length, height);
  const stackPager = createPager("Stacks", runner, stacks.length, width);
  const pageOf = (items, pager, size) => items.slice(pager.selectedIndex * size, (pager.selectedIndex + 1) * size);
  const draw = () => {
    const table = createTable(runner, pageOf(rows, rowPager, height), pageOf(stacks, stackPager, width), new Set(cells));
    frame.replaceChildren(table);
  };
  const pagers = [rowPager, stackPager].filter((pager) => pager.length > 1);
  for (const pager of pagers) pager.addEventListener("change", draw);
  container.append(createElement("p", { class: "filters" }, ...pagers), frame);
  draw();
}

function createPager(name, runner, total, size) {
  const select = createElement("select", { "aria-label": name, autocomplete: "off" });
  const setting = `${name.toLowerCase()}.${runner}`;
  for (let first = 0; first < total; first += size) {
    select.append(createElement("option", {}, `${name} ${first + 1} to ${Math.min(first + size, total)} of ${total}`));
  }
  const remembered = parseInt(view.get(setting)) || 0;
  select.selectedIndex = Math.max(0, Math.min(remembered, select.length - 1));
  select.addEventListener("change", () => rememberView({ [setting]: select.selectedIndex }));
  return select;
}

function createTable(runner, rows, stacks, matches) {
  const headings = stacks.map((stack) => {
    const lines = data.stacks[stack].map((line) => createElement("span", {}, line));
    return createElement("th", { scope: "col", title: `--stack ${stack}` }, ...lines);
  });
  // Skips stay beside the matches, or a gap would not tell them from what was filtered out.
  const isVisible = (cell) => cell && (matches.has(cell) || cell.word === "skipped");
  const body = createElement("tbody", {});
  let caseAbove = null;
  for (const { key: [name, variant], simulated } of rows) {
    const link = createElement("a", { href: `#case/${name}`, tabindex: -1 }, name);
    const caseLabel = variant === "bug" || name !== caseAbove ? [link, simulated && " (simulated)"] : [];
    const heading = createElement("th", { scope: "row", class: caseLabel.length ? "" : "workaround" },
      createElement("span", {}, ...caseLabel, variant !== "bug" && ` + ${variant}`));
    const entries = stacks.map((stack) => {
      const cell = cellsById.get([name, variant, stack, runner].join("/"));
      return createElement("td", {}, isVisible(cell) && createCellButton(cell));
    });
    body.append(createElement("tr", {}, heading, ...entries));
    caseAbove = name;
  }
  body.querySelector("button")?.setAttribute("tabindex", 0);
  const corner = createElement("th", { scope: "col" }, "Case");
  const head = createElement("thead", {}, createElement("tr", {}, corner, ...headings));
  return createElement("table", { "aria-label": `Cases by stacks on ${runner}` }, head, body);
}

// Returns the sign that follows a cell's word, and what a screen reader says for it.
function changeSign(cell) {
  if (FILTERS.changed(cell)) return { sign: " Δ", spoken: ", changed" };
  if (FILTERS.moved(cell)) return { sign: " ≈", spoken: ", versions moved" };
  return { sign: "", spoken: "" };
}

function createCellButton(cell) {
  const { sign, spoken } = changeSign(cell);
  const word = cell.word === "skipped" ? "" : cell.word;
  const text = `${MARKS[cell.status]} ${word}${cell.newBug ? " (new)" : ""}${sign}`.trim();
  const attributes = {
    class: colorClass(cell) + (FILTERS.changed(cell) ? " changed" : ""),
    "aria-label": `${text}: ${cell.name}, ${cell.headline}${spoken}`,
    "data-cell": cellId(cell),
    tabindex: -1,
  };
  const button = createElement("button", attributes, text);
  if (byId("strips").checked) {
    const glyphs = [...cell.history].map((night) => GLYPHS[night] ?? " ");
    button.append(createElement("span", { class: "strip" }, glyphs.join("")));
  }
  return button;
}

function moveFocus(event) {
  const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  const tableCell = event.target.closest("td");
  if (!tableCell || !(event.key in steps) || event.altKey) return;
  event.preventDefault();
  const table = tableCell.closest("table");
  const [down, right] = steps[event.key];
  if (right) {
    // Sideways in reading order, so that every cell can be reached across gaps.
    const buttons = [...table.querySelectorAll("button")];
    buttons[buttons.indexOf(event.target) + right]?.focus();
    return;
  }
  for (let row = tableCell.parentElement.rowIndex + down; table.rows[row]; row += down) {
    const button = table.rows[row].cells[tableCell.cellIndex].querySelector("button");
    if (button) {
      button.focus();
      return;
    }
  }
}

// The grid is one tab stop, which is the cell that last had the focus.
function keepTabStop(event) {
  if (!event.target.dataset.cell) return;
  event.target.closest("table").querySelector('[tabindex="0"]').tabIndex = -1;
  event.target.tabIndex = 0;
}

// A browser takes a cell for visible even where the sticky headings cover it.
function keepInView(event) {
  const button = event.target;
  const frame = button.closest(".scroll");
  // Under the mouse, a cell must not move between the press and the release.
  if (!button.dataset.cell || !button.matches(":focus-visible")) return;
  const corner = frame.querySelector("th").getBoundingClientRect();
  frame.style.scrollPadding = `${Math.ceil(corner.height)}px 0 0 ${Math.ceil(corner.width)}px`;
  button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function historySection(cell) {
  const boxes = [...cell.history].map((night, index) => {
    const words = `${data.nights[index]}: ${data.meanings[night] ?? "unknown"}`;
    const glyph = GLYPHS[night] ?? "–";
    return createElement("li", { class: NIGHT_STATUS[glyph] ?? "skip", title: words, "aria-label": words }, glyph);
  });
  const last = cell.history.at(-1);
  const since = [...cell.history].findLastIndex((night) => night !== last) + 1;
  const before = since ? `; before that, ${data.meanings[cell.history[since - 1]]}` : "";
  return [
    createElement("h3", {}, boxes.length > 1 ? `Last ${boxes.length} nights, oldest first` : "This run alone"),
    createElement("ol", { class: "nights" }, ...boxes),
    createElement("p", { class: "quiet" }, `Since ${data.nights[since]}: ${data.meanings[last]}${before}.`),
  ];
}

function movedPins(cell) {
  if (!cell.moved) return ["One side has no pins to compare."];
  if (!cell.moved.length) return ["No pin changed."];
  return cell.moved.flatMap((pin) => [createElement("code", {}, pin), " "]);
}

function openCell(cell) {
  const dialog = byId("cell");
  const pins = data.environments[cell.pins];
  const command = (text) => text && createElement("pre", { class: "command" }, text);
  const sectionIfAny = (title, ...content) => content[0] ? [createElement("h3", {}, title), ...content] : [];
  const log = cell.log && createElement("pre", { tabindex: 0 }, cell.log);
  const movesTitle = cell.was ? `Changed: it was ${cell.was}` : "Other versions, same verdict";
  dialog.replaceChildren(
    createElement("div", { class: "row" }, createElement("h2", { id: "cell-name" }, cell.name), createButton("Close", () => dialog.close())),
    createElement("p", {}, createElement("a", { href: `#case/${cell.key[0]}` }, data.titles[cell.key[0]] ?? cell.key[0])),
    createElement("div", { class: `card ${colorClass(cell)}` },
      createElement("b", { class: "mark" }, cell.newBug ? `! A bug appeared: ${cell.headline}` : `${MARKS[cell.status]} ${cell.headline}`),
      createElement("p", { class: "said" }, cell.reason),
      createElement("p", { class: "quiet" }, cell.facts)),
    ...sectionIfAny(movesTitle, (cell.was || cell.moved) && createElement("p", { class: "pins" }, ...movedPins(cell))),
    ...historySection(cell),
    ...sectionIfAny("Matched lines", cell.matched && createElement("pre", {}, cell.matched)),
    ...sectionIfAny("Rerun, in your project", command(cell.rerun)),
    ...sectionIfAny("Find the release", command(cell.bisect)),
    ...sectionIfAny("End of the log", log, createElement("a", { href: `./${cell.logFile}` }, "Whole log")),
    ...sectionIfAny("Pins", pins && createElement("pre", { tabindex: 0 }, pins)),
  );
  dressUp(dialog);
  if (!dialog.open) dialog.showModal();
  if (log) log.scrollTop = log.scrollHeight;
}

// An address is #PLACE?VIEW, as in #cell/CASE/bug/STACK/cpu?find=keras.
const currentPlace = () => location.hash.slice(1).split("?")[0];
const addressOf = (target) => `#${target}${String(view) && "?"}${view}`;
const cellAt = (target) => target.startsWith("cell/") && cellsById.get(target.slice(5));

// A filter is no step in the history, or Back would undo it letter by letter.
function rememberView(settings) {
  const before = String(view);
  for (const [name, value] of Object.entries(settings)) {
    if (value === true) view.set(name, 1);
    else if (value) view.set(name, value);
    else view.delete(name);
  }
  if (String(view) !== before) history.replaceState(history.state, "", addressOf(currentPlace()));
}

function applyFilters() {
  const show = byId("show").value;
  // Other rows make other parts, so the chosen part no longer means the same.
  const parts = [...view.keys()].filter((name) => name.includes(".")).map((name) => [name, null]);
  rememberView({ ...Object.fromEntries(parts), find: byId("find").value, show: show !== "applies" && show, nights: byId("strips").checked });
  drawGrids();
}

function navigateTo(target) {
  if (target !== currentPlace()) history.pushState({ fromReport: true }, "", addressOf(target));
  syncWithAddress(true);
}

// Makes the page agree with its address. On Back and on a reload, the browser restores the scrolling.
function syncWithAddress(scroll) {
  const wanted = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  if (!view || String(wanted) !== String(view)) {
    view = wanted;
    byId("find").value = view.get("find") ?? "";
    byId("show").value = Object.hasOwn(FILTERS, view.get("show")) ? view.get("show") : "applies";
    byId("strips").checked = view.has("nights");
    drawGrids();
  }
  const cell = cellAt(currentPlace());
  if (cell) return openCell(cell);
  byId("cell").close();
  // A link to filters alone is a link to the grid.
  const target = currentPlace() || (String(view) && "grid");
  const section = target ? byId(target) : null;
  const folded = section?.closest("details");
  if (folded) folded.open = true;
  if (section && scroll) {
    focusOn(section);
    section.scrollIntoView();
  }
}

// An entry without a state was typed or came from a link elsewhere.
function onArrival() {
  const fresh = !history.state;
  if (fresh) history.replaceState({}, "");
  syncWithAddress(fresh);
}

// Closing undoes the step that opened the cell, so that Back does not open it again.
function leaveCell() {
  if (byId("cell").open || !cellAt(currentPlace())) return;
  if (history.state?.fromReport) history.back();
  else history.replaceState({}, "", addressOf(""));
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-cell]");
  const link = event.target.closest('a[href^="#"]');
  if (chosen) navigateTo(`cell/${chosen.dataset.cell}`);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // The link as it is would drop the filters.
  event.preventDefault();
  navigateTo(link.getAttribute("href").slice(1));
});
byId("grids").addEventListener("keydown", moveFocus);
byId("grids").addEventListener("focusin", keepTabStop);
byId("grids").addEventListener("focusin", keepInView);
byId("cell").addEventListener("close", leaveCell);
for (const id of ["find", "show", "strips"]) byId(id).addEventListener("input", applyFilters);
addEventListener("popstate", onArrival);
onArrival();

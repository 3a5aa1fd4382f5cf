"use strict";
// Text only ever goes into text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const address = (cell) => cell.key.join("/");
const tone = (cell) => (cell.newBug ? "new" : cell.status);
const cells = new Map(data.cells.map((cell) => [address(cell), cell]));

const MARKS = { pass: "✓", fail: "✗", error: "?", skip: "·" };
const GLYPHS = { B: "●", C: "○", b: "✗", c: "✗", x: "✗", f: "✗", e: "?", n: "?", s: "·" };
const NIGHT_STATUS = { "●": "pass", "○": "pass", "✗": "fail", "?": "error" };
// A larger table takes a browser seconds to lay out, so it is shown a part at a time.
const PAGE_CELLS = 2500, PAGE_COLUMNS = 50;
const FILTERS = {
  all: () => true,
  applies: (cell) => cell.word !== "skipped",
  attention: (cell) => cell.status === "fail" || cell.status === "error",
  changed: (cell) => "was" in cell,
  moved: (cell) => cell.moved?.length > 0,
  reproduced: (cell) => cell.word === "BUG",
};
// These words ask for a result. As text, "error" would find every bug that raises a ValueError.
const RESULTS = new Map([
  ...["clean", "broken", "flaky", "skipped", "not run"].map((word) => [word, (cell) => cell.word === word]),
  ...[["pass", "passed"], ["fail", "failed"], ["error", "errors", "no verdict"], ["skip"]].flatMap((words) =>
    words.map((word) => [word, (cell) => cell.status === words[0]])),
  ...["bug", "bugs", "reproduced"].map((word) => [word, FILTERS.reproduced]),
  ["changed", FILTERS.changed],
]);
const environments = data.environments.map((pins) => pins.toLowerCase().replaceAll("==", " "));
const packages = new Set(["python", ...environments.flatMap((pins) => pins.match(/^\S+/gm) ?? [])]);
// All that decides how the grid looks, as the address holds it.
let view = null;

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

function action(text, work) {
  const button = make("button", { class: "action", type: "button" }, text);
  button.addEventListener("click", () => work(button));
  return button;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function textOf(cell) {
  const [name, , stack, runner] = cell.key;
  const parts = [cell.name, stack, runner, data.titles[name], cell.word, cell.reason, cell.python && `python ${cell.python}`];
  return (cell.text ??= parts.join("\n").toLowerCase());
}

// A version is matched by whole numbers, so 2.1 finds 2.1.0 and not 2.11.3.
function hasVersion(words) {
  const start = /^\d/.test(words) ? "(?<![\\d.])" : "(?<![\\w.-])";
  const pattern = new RegExp(`${start}${words.replace(/\.\*?$/, "").replace(/[^\w ]/g, "\\$&")}(?!\\d)`);
  const installed = environments.map((pins) => pattern.test(pins));
  return (cell) => installed[cell.pins] || pattern.test(textOf(cell));
}

function hasText(text) {
  const installed = environments.map((pins) => `\n${pins}`.includes(`\n${text} `));
  return (cell) => installed[cell.pins] || textOf(cell).includes(text);
}

// One test for each word, quoted text, or package with its version.
function searchTests(query) {
  const words = query.toLowerCase().replace(/==?(?=\d)/g, " ").match(/"[^"]*"?|\b(?:not run|no verdict)\b|\S+/g) ?? [];
  const tests = [];
  while (words.length) {
    const word = words.shift();
    if (word.startsWith('"')) tests.push(hasText(word.replaceAll('"', "")));
    else if (RESULTS.has(word)) tests.push(RESULTS.get(word));
    else if (packages.has(word) && /^\d/.test(words[0])) tests.push(hasVersion(`${word} ${words.shift()}`));
    else tests.push(/^\d+\.\d/.test(word) ? hasVersion(word) : hasText(word));
  }
  return tests;
}

function drawGrids() {
  const tests = searchTests(byId("find").value), show = byId("show").value;
  const found = data.cells.filter((cell) => tests.every((test) => test(cell)));
  // The default hides skips, but not from a search that finds nothing else.
  const onlySkips = show === "applies" && tests.length && !found.some(FILTERS.applies);
  const shown = onlySkips ? found : found.filter(FILTERS[show]);
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${data.cells.length.toLocaleString("en")} cells`;
  byId("strip-legend").hidden = !byId("strips").checked;
  const runners = groupBy(shown, (cell) => cell.key[3]);
  byId("grids").replaceChildren(...[...runners].map(([runner, own]) => runnerGrid(runner, own, runners.size === 1)));
  const none = tests.length && found.length ? "No cell matches both Find and Show." : "No cell matches.";
  if (!shown.length) byId("grids").append(make("p", {}, none));
}

function runnerGrid(runner, own, alone) {
  const idle = own.every((cell) => cell.status === "skip");
  const heading = make("summary", {}, make("b", {}, `Runner ${runner}`), idle && ": not run");
  const holder = make("div", {});
  const section = make("details", { class: "runner" }, heading, holder);
  const draw = () => section.open && !holder.firstChild && drawPages(holder, runner, own);
  const usual = alone || !idle;
  section.open = usual !== view.has(`toggled.${runner}`);
  section.addEventListener("toggle", () => {
    if (section.isConnected) remember({ [`toggled.${runner}`]: section.open !== usual && 1 });
    draw();
  });
  draw();
  return section;
}

function drawPages(holder, runner, own) {
  const rows = [...groupBy(own, (cell) => cell.key.slice(0, 2).join("/")).values()].map((row) => row[0]);
  const wanted = new Set(own.map((cell) => cell.key[2]));
  const stacks = [...new Set(data.cells.map((cell) => cell.key[2]))].filter((stack) => wanted.has(stack));
  const width = Math.min(stacks.length, PAGE_COLUMNS), height = Math.floor(PAGE_CELLS / width);
  const frame = make("div", { class: "scroll" });
  const [rowPart, stackPart] = [pager("Rows", runner, rows.length, height), pager("Stacks", runner, stacks.length, width)];
  const part = (items, select, size) => items.slice(select.selectedIndex * size, (select.selectedIndex + 1) * size);
  const draw = () => frame.replaceChildren(table(runner, part(rows, rowPart, height), part(stacks, stackPart, width), new Set(own)));
  const pagers = [rowPart, stackPart].filter((select) => select.length > 1);
  for (const select of pagers) select.addEventListener("change", draw);
  holder.append(make("p", { class: "filters" }, ...pagers), frame);
  draw();
}

function pager(name, runner, total, size) {
  const select = make("select", { "aria-label": name, autocomplete: "off" }), key = `${name.toLowerCase()}.${runner}`;
  for (let first = 0; first < total; first += size) {
    select.append(make("option", {}, `${name} ${first + 1} to ${Math.min(first + size, total)} of ${total}`));
  }
  select.selectedIndex = Math.max(0, Math.min(parseInt(view.get(key)) || 0, select.length - 1));
  select.addEventListener("change", () => remember({ [key]: select.selectedIndex }));
  return select;
}

function table(runner, rows, stacks, matching) {
  const headings = stacks.map((stack) =>
    make("th", { scope: "col", title: `--stack ${stack}` }, ...data.stacks[stack].map((line) => make("span", {}, line))));
  const body = make("tbody", {});
  let above = null;
  for (const { key: [name, variant], simulated } of rows) {
    const link = make("a", { href: `#case/${name}`, tabindex: -1 }, name);
    const own = variant === "bug" || name !== above ? [link, simulated && " (simulated)"] : [];
    const heading = make("th", { scope: "row", class: own.length ? "" : "workaround" },
      make("span", {}, ...own, variant !== "bug" && ` + ${variant}`));
    const entries = stacks.map((stack) => cells.get([name, variant, stack, runner].join("/")));
    // Skips stay beside the matches, or a gap would not tell them from what was filtered out.
    const visible = (cell) => cell && (matching.has(cell) || cell.word === "skipped");
    body.append(make("tr", {}, heading, ...entries.map((cell) => make("td", {}, visible(cell) && entry(cell)))));
    above = name;
  }
  body.querySelector("button")?.setAttribute("tabindex", 0);
  const head = make("thead", {}, make("tr", {}, make("th", { scope: "col" }, "Case"), ...headings));
  return make("table", { "aria-label": `Cases by stacks on ${runner}` }, head, body);
}

function entry(cell) {
  const changed = FILTERS.changed(cell);
  const [sign, news] = changed ? [" Δ", ", changed"] : FILTERS.moved(cell) ? [" ≈", ", versions moved"] : ["", ""];
  const text = `${MARKS[cell.status]} ${cell.word === "skipped" ? "" : cell.word}${cell.newBug ? " (new)" : ""}${sign}`;
  const strip = byId("strips").checked && make("span", { class: "strip" }, [...cell.history].map((night) => GLYPHS[night] ?? " ").join(""));
  const attributes = {
    class: tone(cell) + (changed ? " changed" : ""),
    "aria-label": `${text.trim()}: ${cell.name}, ${cell.headline}${news}`,
    "data-cell": address(cell),
    tabindex: -1,
  };
  return make("button", attributes, text.trim(), strip);
}

function moveFocus(event) {
  const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  const spot = event.target.closest("td");
  if (!spot || !(event.key in steps) || event.altKey) return;
  event.preventDefault();
  const rows = spot.closest("table").rows, [down, right] = steps[event.key];
  const buttons = [...spot.closest("table").querySelectorAll("button")];
  // Sideways in reading order, so that every cell can be reached across gaps.
  let next = right && buttons[buttons.indexOf(event.target) + right];
  for (let row = spot.parentElement.rowIndex + down; down && !next && rows[row]; row += down) {
    next = rows[row].cells[spot.cellIndex].querySelector("button");
  }
  next?.focus?.();
}

// The grid is one tab stop, which is the cell that last had the focus.
function keepTabStop(event) {
  if (!event.target.dataset.cell) return;
  event.target.closest("table").querySelector('[tabindex="0"]').tabIndex = -1;
  event.target.tabIndex = 0;
}

// A browser takes a cell for visible even where the sticky headings cover it.
function keepInView(event) {
  const button = event.target, frame = button.closest(".scroll");
  // Under the mouse, a cell must not move between the press and the release.
  if (!button.dataset.cell || !button.matches(":focus-visible")) return;
  const corner = frame.querySelector("th").getBoundingClientRect();
  frame.style.scrollPadding = `${Math.ceil(corner.height)}px 0 0 ${Math.ceil(corner.width)}px`;
  button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function nights(cell) {
  const boxes = [...cell.history].map((night, index) => {
    const words = `${data.nights[index]}: ${data.meanings[night] ?? "unknown"}`, glyph = GLYPHS[night] ?? "–";
    return make("li", { class: NIGHT_STATUS[glyph] ?? "skip", title: words, "aria-label": words }, glyph);
  });
  const last = cell.history.at(-1);
  const since = [...cell.history].findLastIndex((night) => night !== last) + 1;
  const before = since ? `; before that, ${data.meanings[cell.history[since - 1]]}` : "";
  return [
    make("h3", {}, boxes.length > 1 ? `Last ${boxes.length} nights, oldest first` : "This run alone"),
    make("ol", { class: "nights" }, ...boxes),
    make("p", { class: "quiet" }, `Since ${data.nights[since]}: ${data.meanings[last]}${before}.`),
  ];
}

function openCell(cell) {
  const dialog = byId("cell"), pins = data.environments[cell.pins], command = make("pre", {}, cell.rerun);
  const part = (title, ...content) => content[0] ? [make("h3", {}, title), ...content] : [];
  const log = cell.log && make("pre", { tabindex: 0 }, cell.log);
  const copy = action("Copy", (button) => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(cell.rerun).then(() => (button.textContent = "Copied"), () => {});
  });
  const moved = cell.moved?.flatMap((pin) => [make("code", {}, pin), " "]);
  dialog.replaceChildren(
    make("div", { class: "row" }, make("h2", { id: "cell-name" }, cell.name), action("Close", () => dialog.close())),
    make("p", {}, make("a", { href: `#case/${cell.key[0]}` }, data.titles[cell.key[0]] ?? cell.key[0])),
    make("div", { class: `card ${tone(cell)}` },
      make("b", { class: "mark" }, cell.newBug ? `! A bug appeared: ${cell.headline}` : `${MARKS[cell.status]} ${cell.headline}`),
      make("p", { class: "said" }, cell.reason),
      make("p", { class: "quiet" }, cell.facts)),
    ...part(cell.was ? `Changed: it was ${cell.was}` : "Other versions, same verdict", (cell.was || moved) && make("p", { class: "pins" },
      ...(moved?.length ? moved : [moved ? "No pin changed." : "One side has no pins to compare."]))),
    ...nights(cell),
    ...part("Matched lines", cell.matched && make("pre", {}, cell.matched)),
    ...part("Rerun", make("div", { class: "row" }, command, copy)),
    ...part("Find the release, with this report's folder for the dot", cell.bisect && make("pre", {}, cell.bisect)),
    ...part("End of the log", log, make("a", { href: `./${cell.logFile}` }, "Whole log")),
    ...part("Pins", pins && make("pre", { tabindex: 0 }, pins)),
  );
  if (!dialog.open) dialog.showModal();
  if (log) log.scrollTop = log.scrollHeight;
}

// An address is #PLACE?VIEW, as in #cell/CASE/bug/STACK/cpu?find=keras.
const place = () => location.hash.slice(1).split("?")[0];
const addressOf = (target) => `#${target}${String(view) && "?"}${view}`;
const cellAt = (target) => target.startsWith("cell/") && cells.get(target.slice(5));

// A filter is no step in the history, or Back would undo it letter by letter.
function remember(settings) {
  const before = String(view);
  for (const [name, value] of Object.entries(settings)) value ? view.set(name, value) : view.delete(name);
  if (String(view) !== before) history.replaceState(history.state, "", addressOf(place()));
}

function filter() {
  const show = byId("show").value;
  // Other rows make other parts, so the chosen part no longer means the same.
  const parts = [...view.keys()].filter((name) => name.includes(".")).map((name) => [name, null]);
  remember({ ...Object.fromEntries(parts), find: byId("find").value, show: show !== "applies" && show, nights: byId("strips").checked && 1 });
  drawGrids();
}

function go(target) {
  if (target !== place()) history.pushState({ fromReport: true }, "", addressOf(target));
  follow(true);
}

// Makes the page agree with its address. On Back and on a reload, the browser restores the scrolling.
function follow(scroll) {
  const wanted = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  if (!view || String(wanted) !== String(view)) {
    view = wanted;
    byId("find").value = view.get("find") ?? "";
    byId("show").value = Object.hasOwn(FILTERS, view.get("show")) ? view.get("show") : "applies";
    byId("strips").checked = view.has("nights");
    drawGrids();
  }
  const cell = cellAt(place());
  if (cell) return openCell(cell);
  byId("cell").close();
  // A link to filters alone is a link to the grid.
  const target = place() || (String(view) && "grid"), section = target ? byId(target) : null;
  if (section?.matches("details")) section.open = true;
  if (section && scroll) {
    section.querySelector(":scope > summary")?.focus();
    section.scrollIntoView();
  }
}

// An entry without a state was typed or came from a link elsewhere.
function arrive() {
  const fresh = !history.state;
  if (fresh) history.replaceState({}, "");
  follow(fresh);
}

// Closing undoes the step that opened the cell, so that Back does not open it again.
function leaveCell() {
  if (byId("cell").open || !cellAt(place())) return;
  if (history.state?.fromReport) history.back();
  else history.replaceState({}, "", addressOf(""));
}

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-cell]"), link = event.target.closest('a[href^="#"]');
  if (chosen) go(`cell/${chosen.dataset.cell}`);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // The link as it is would drop the filters.
  event.preventDefault();
  go(link.getAttribute("href").slice(1));
});
byId("grids").addEventListener("keydown", moveFocus);
byId("grids").addEventListener("focusin", keepTabStop);
byId("grids").addEventListener("focusin", keepInView);
byId("cell").addEventListener("close", leaveCell);
for (const id of ["find", "show", "strips"]) byId(id).addEventListener("input", filter);
addEventListener("popstate", arrive);
arrive();

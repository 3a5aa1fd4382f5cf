"use strict";
// What all pages share: commands that can be copied, and backticks as code. Text only ever goes into text nodes.
const COPIED_MILLISECONDS = 2000;
// A word of a shell command, with its quotes.
const SHELL_WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"[^"]*"|['"\\])+/gs;
const IN_BACKTICKS = /(?<!`)(``?)(?![`\s])([^`\n]*[^`\s])\1(?!`)/;
const CLOSING_OPTIONS = /(?<=^|: )--[a-z-]+ \S+(?: --[a-z-]+ \S+)*(?<!\.)$/;
const OPTION = /(?<![^\s(])--[a-z][a-z-]*[a-z](?![\w-])/;
const CODE_IN_PROSE = new RegExp([IN_BACKTICKS, CLOSING_OPTIONS, OPTION].map((pattern) => pattern.source).join("|"), "g");
const VERBATIM = "pre, code, script, svg, select, .verbatim";
const reportFolder = JSON.parse(document.body.dataset.folder);

function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

function createButton(text, onClick) {
  const button = createElement("button", { class: "action", type: "button" }, text);
  button.addEventListener("click", () => onClick(button));
  return button;
}

function adler32(text) {
  let low = 1;
  let high = 0;
  for (const byte of new TextEncoder().encode(text)) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}

// Returns the path of a file beside the page, or null if a shell on this machine has none for it.
function localPath(name) {
  const address = new URL(name.split("/").map(encodeURIComponent).join("/"), location.href);
  if (address.protocol !== "file:" || address.host || /^\/[a-z]:/i.test(address.pathname)) return null;
  try {
    return decodeURIComponent(address.pathname);
  } catch {
    return null;
  }
}

// A report that was moved or downloaded has to name its folder by where it is now.
function wordAsItHoldsHere(word) {
  const folder = localPath(".");
  const unquoted = word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2");
  if (!folder || adler32(folder.slice(0, -1)) === reportFolder.home || !Object.hasOwn(reportFolder.paths, unquoted)) return word;
  const path = localPath(reportFolder.paths[unquoted]);
  return /^[\w@%+=:,./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'"'"'`)}'`;
}

// Returns the parts between which a line may break. An option and its value are one.
function unbreakableParts(command) {
  const parts = [];
  let awaitsValue = false;
  for (const word of command.match(SHELL_WORD).map(wordAsItHoldsHere)) {
    if (awaitsValue && !word.startsWith("-")) parts.push(`${parts.pop()} ${word}`);
    else parts.push(word);
    awaitsValue = /^--?[a-z][a-z-]*$/.test(word);
  }
  return parts;
}

async function copyText(element) {
  getSelection().selectAllChildren(element);
  try {
    await navigator.clipboard.writeText(element.textContent);
    return true;
  } catch {
    // A page that is served without https has no clipboard, but may copy its selection.
    return document.execCommand("copy");
  }
}

function offerToCopy(command) {
  const parts = unbreakableParts(command.textContent).flatMap((part) => [" ", createElement("span", {}, part)]);
  command.replaceChildren(...parts.slice(1));
  let timer = null;
  const button = createButton("Copy", async () => {
    button.textContent = (await copyText(command)) ? "Copied" : "Selected";
    clearTimeout(timer);
    timer = setTimeout(() => (button.textContent = "Copy"), COPIED_MILLISECONDS);
  });
  button.classList.add("copy");
  button.setAttribute("aria-live", "polite");
  const row = createElement("div", { class: "row" });
  command.replaceWith(row);
  row.append(command, button);
}

function showCodeAsCode(textNode) {
  const text = textNode.data;
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(CODE_IN_PROSE)) {
    const code = match[2] ?? match[0];
    const words = code.split(/( )/).map((word) => (word.startsWith("--") ? createElement("span", { class: "option" }, word) : word));
    parts.push(text.slice(end, match.index), createElement("code", { class: "in-prose" }, ...words));
    end = match.index + match[0].length;
  }
  if (parts.length) textNode.replaceWith(...parts, text.slice(end));
}

// Gives each command below the element its button, and renders the backticks in its sentences.
function dressUp(element) {
  element.querySelectorAll("pre.command").forEach(offerToCopy);
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const textNodes = [];
  while (walker.nextNode()) textNodes.push(walker.currentNode);
  textNodes.filter((node) => /`|--/.test(node.data) && !node.parentElement.closest(VERBATIM)).forEach(showCodeAsCode);
}

// After a link within the page, the keyboard and a screen reader go on from where it led.
function focusOn(section) {
  const target = section.querySelector(":scope > summary, :scope > h2") ?? section;
  if (!target.matches("summary")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

dressUp(document.body);
if (localPath(".")) document.getElementById("expected-folder")?.remove();

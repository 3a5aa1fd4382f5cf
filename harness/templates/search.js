// Turns what is typed into Find into tests of a cell.
const hasWord = (word) => (cell) => cell.word === word;
const hasStatus = (status) => (cell) => cell.status === status;
// These ask for a result, and include the legend's words. As text, "error" would find every bug that raises a ValueError.
const RESULT_PHRASES = new Map([
  [["clean"], hasWord("clean")],
  [["broken"], hasWord("broken")],
  [["flaky"], hasWord("flaky")],
  [["not run"], hasWord("not run")],
  [["skipped", "·"], hasWord("skipped")],
  [["bug", "bugs", "bug:", "reproduced", "●"], hasWord("BUG")],
  [["○"], hasWord("clean")],
  [["pass", "passed", "as expected", "expected", "✓"], hasStatus("pass")],
  [["fail", "failed", "not as expected", "✗"], hasStatus("fail")],
  [["error", "errors", "no verdict", "?"], hasStatus("error")],
  [["skip"], hasStatus("skip")],
  [["changed", "δ"], (cell) => "was" in cell],
  [["(new)"], (cell) => Boolean(cell.newBug)],
  [["versions moved, same verdict", "same verdict", "≈"], (cell) => cell.moved?.length > 0 && !("was" in cell)],
  [["versions moved", "moved"], (cell) => cell.moved?.length > 0],
].flatMap(([phrases, test]) => phrases.map((phrase) => [phrase, test])));
const LONG_PHRASES = [...RESULT_PHRASES.keys()].filter((phrase) => phrase.includes(" ")).sort((a, b) => b.length - a.length);
const SEARCH_WORD = new RegExp(`"[^"]*"?|\\b(?:${LONG_PHRASES.join("|")})\\b|\\S+`, "g");

// A version is matched by whole numbers, so 2.1 finds 2.1.0 and not 2.11.3.
function isVersion(version, wanted) {
  const start = wanted.replace(/\.\*?$/, "");
  return Boolean(version?.startsWith(start)) && !/\d/.test(version[start.length] ?? "");
}

// Returns a function that gives one test for each word, quoted text, or package with its version.
function createSearch({ cells, environments, stacks, titles, packages: casePackages }) {
  const asVersions = (lines) => new Map(lines.filter(Boolean).map((line) => line.toLowerCase().split(/==| /)));
  const pins = environments.map((lines) => asVersions(lines.split("\n")));
  const stackVersions = new Map(Object.entries(stacks).map(([name, [, ...lines]]) => [name, asVersions(lines)]));
  const packages = new Set(["python", ...[...pins, ...stackVersions.values()].flatMap((versions) => [...versions.keys()])]);

  // What was installed counts first, since a workaround may overrule its stack.
  function versionOf(cell, name) {
    const installed = name === "python" ? cell.python : pins[cell.pins].get(name);
    return installed ?? stackVersions.get(cell.key[2]).get(name);
  }

  // A version alone is taken for that of a package which the cell's stack or case is about, if any cell has that.
  function hasAnyVersion(wanted) {
    const among = (cell, names) => names.some((name) => isVersion(versionOf(cell, name), wanted));
    const isAboutIt = (cell) => {
      const [name, , stack] = cell.key;
      // A group of stacks may be named for a version, as tf2.17 is.
      const inTheGroupsName = stacks[stack][0].match(/\d+\.[\d.]+$/)?.[0];
      return isVersion(inTheGroupsName, wanted) || among(cell, [...stackVersions.get(stack).keys(), ...(casePackages[name] ?? [])]);
    };
    return cells.some(isAboutIt) ? isAboutIt : (cell) => among(cell, ["python", ...pins[cell.pins].keys()]);
  }

  function hasText(text) {
    return (cell) => {
      const [name, , stack, runner] = cell.key;
      const parts = [cell.name, stack, runner, titles[name], cell.word, cell.reason, cell.python && `python ${cell.python}`];
      cell.text ??= parts.join("\n").toLowerCase().replaceAll("`", "");
      return pins[cell.pins].has(text) || cell.text.includes(text);
    };
  }

  // A stack's name may end in a version, so tf2.1 must not find tf2.17.
  function hasNameWithVersion(word) {
    const pattern = new RegExp(`${word.replace(/\W/g, "\\$&")}(?!\\d)`);
    const inTheName = (cell) => pattern.test(cell.key[2].toLowerCase());
    const [, name, version] = word.match(/^(.*?)(\d+\.[\d.]+)$/) ?? [];
    if (cells.some(inTheName)) return inTheName;
    if (packages.has(name)) return (cell) => isVersion(versionOf(cell, name), version);
    const hasTheText = hasText(word);
    return (cell) => hasTheText(cell) && pattern.test(cell.text);
  }

  return (query) => {
    const words = query.toLowerCase().replaceAll("`", "").replace(/\s*==?\s*(?=\d)/g, " ").match(SEARCH_WORD) ?? [];
    const tests = [];
    while (words.length) {
      const word = words.shift();
      if (word.startsWith('"')) tests.push(hasText(word.replaceAll('"', "")));
      else if (RESULT_PHRASES.has(word)) tests.push(RESULT_PHRASES.get(word));
      else if (packages.has(word) && /^\d/.test(words[0])) {
        const version = words.shift();
        tests.push((cell) => isVersion(versionOf(cell, word), version));
      } else if (/^v?\d+\.\d/.test(word)) tests.push(hasAnyVersion(word.replace(/^v/, "")));
      else tests.push(/\d\.\d+$/.test(word) ? hasNameWithVersion(word) : hasText(word));
    }
    return tests;
  };
}

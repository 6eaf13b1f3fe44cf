"use strict";

const root = document.currentScript.dataset.root;
const MOST_RESULTS = 50;

// A browser may refuse storage to a page on disk.
function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

document.documentElement.style.colorScheme = stored((storage) => storage.getItem("anefw-theme")) ?? "";

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  stored((storage) => storage.setItem("anefw-theme", style.colorScheme));
}

let index = null;

function loadIndex() {
  index ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: `${root}assets/search-index.js` });
    script.onload = () =>
      resolve(
        window.searchIndex.flatMap(([page, keywords, hits]) =>
          hits.map(([name, detail, anchor]) => ({
            name,
            detail,
            href: `${root}${page}.html${anchor && "#" + anchor}`,
            key: name.toLowerCase(),
            text: `${name} ${detail} ${keywords}`.toLowerCase(),
          })),
        ),
      );
    document.head.append(script);
  });
  return index;
}

// Every word must occur. An entry that itself holds the words as a phrase comes first, as a chip does for "M4 Pro".
// Then a whole name counts most, then a part of one, then a whole word of the rest.
function find(entries, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const worth = (entry, word) =>
    4 * (entry.key === word) + 2 * entry.key.includes(word) + entry.text.split(/[\s,()]+/).includes(word);
  const hasPhrase = (entry) => words.length > 1 && `${entry.key} ${entry.detail.toLowerCase()}`.includes(words.join(" "));
  return entries
    .filter((entry) => words.every((word) => entry.text.includes(word)))
    .map((entry) => ({ entry, phrase: hasPhrase(entry), score: words.reduce((sum, word) => sum + worth(entry, word), 0) }))
    .sort((a, b) => b.phrase - a.phrase || b.score - a.score || a.entry.name.length - b.entry.name.length)
    .map(({ entry }) => entry);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

document.addEventListener("DOMContentLoaded", () => {
  const box = document.getElementById("search");
  const results = document.getElementById("results");

  async function search() {
    const entries = await loadIndex();
    results.hidden = !box.value.trim();
    const found = results.hidden ? [] : find(entries, box.value);
    results.replaceChildren(
      ...found.slice(0, MOST_RESULTS).map((hit) => element("a", { href: hit.href }, hit.name, element("span", {}, hit.detail))),
    );
    if (!found.length || found.length > MOST_RESULTS) {
      results.append(element("p", { className: "quiet" }, found.length ? `${found.length - MOST_RESULTS} more` : "Nothing found"));
    }
  }

  box.addEventListener("input", search);
  box.addEventListener("focus", search);
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.addEventListener("click", (event) => {
    if (event.target !== box) results.hidden = true;
  });
  document.addEventListener("keydown", (event) => {
    const stops = [box, ...results.querySelectorAll("a")];
    const position = stops.indexOf(document.activeElement);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "/" && position !== 0) box.focus();
    else if (event.key === "Escape") results.hidden = true;
    else if (event.key === "Enter" && position === 0) search().then(() => results.querySelector("a")?.click());
    else if (step && position >= 0) stops[position + step]?.focus();
    else return;
    event.preventDefault();
  });
});

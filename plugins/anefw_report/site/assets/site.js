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
          hits.map(([name, detail, anchor, rank]) => ({
            name,
            rank,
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

// Every word must occur, in any order. An array's element is found as the array. A whole name comes first, then
// chips, then registers. Among equals, an entry that holds the words as a phrase wins, as a chip does for "M4 Pro".
function find(entries, query) {
  const typed = query.toLowerCase().split(/\s+/).filter(Boolean);
  const forms = typed.map((word) => [word, word.replace(/\[\d+\]/g, "[]")]);
  const worth = (entry, word) =>
    4 * (entry.key === word) + 2 * entry.key.includes(word) + 3 * entry.text.split(/[\s,()]+/).includes(word);
  return entries
    .filter((entry) => forms.every((both) => both.some((word) => entry.text.includes(word))))
    .map((entry) => ({
      entry,
      whole: entry.key === forms.map((both) => both[1]).join(" "),
      phrase: typed.length > 1 && `${entry.key} ${entry.detail.toLowerCase()}`.includes(typed.join(" ")),
      score: forms.reduce((sum, both) => sum + worth(entry, both[1]), 0),
    }))
    .sort(
      (a, b) =>
        b.whole - a.whole ||
        a.entry.rank - b.entry.rank ||
        b.phrase - a.phrase ||
        b.score - a.score ||
        a.entry.name.length - b.entry.name.length,
    )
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

  const link = (hit) => element("a", { href: hit.href }, hit.name, element("span", {}, hit.detail));

  async function search() {
    const entries = await loadIndex();
    results.hidden = !box.value.trim();
    const found = results.hidden ? [] : find(entries, box.value);
    results.replaceChildren(...found.slice(0, MOST_RESULTS).map(link));
    if (!found.length) results.append(element("p", { className: "quiet" }, "Nothing found"));
    if (found.length > MOST_RESULTS) {
      const more = element("button", { type: "button" }, `Show ${found.length - MOST_RESULTS} more`);
      more.addEventListener("click", (event) => {
        event.stopPropagation();
        more.remove();
        for (const hit of found.slice(MOST_RESULTS)) results.append(link(hit));
        results.children[MOST_RESULTS].focus();
      });
      results.append(more);
    }
  }

  box.addEventListener("input", search);
  box.addEventListener("focus", search);
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.addEventListener("click", (event) => {
    if (event.target !== box) results.hidden = true;
  });
  document.addEventListener("keydown", (event) => {
    const stops = [box, ...results.querySelectorAll("a, button")];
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

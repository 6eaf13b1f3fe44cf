// The search box. It finds a name however its words are joined, and an address however it is padded.

const MOST_RESULTS = 50;
const WORD_BREAKS = /[\s,():]+/;

// `ResNet-50` and `resnet_50` are one word, and so are `0x0004` and `0x4`. An array's element is found as the array.
function plain(word) {
  const hex = word.match(/^0x([0-9a-f_]+)$/);
  if (hex) return "0x" + hex[1].replaceAll("_", "").replace(/^0+(?=.)/, "");
  return word.replace(/\[\d*\]/g, "").replace(/[-_.]/g, "") || word;
}

function plainWords(text) {
  return text.toLowerCase().split(WORD_BREAKS).filter(Boolean).map(plain);
}

// A number without `0x` may be an address in hex, as `4118` and `4118h` are, or in decimal.
function addressesMeant(word) {
  const hex = word.match(/^(?:0x)?([0-9a-f]+)h?$/);
  const addresses = hex && /\d/.test(word) ? [plain(`0x${hex[1]}`)] : [];
  if (/^\d+$/.test(word)) addresses.push(`0x${BigInt(word).toString(16)}`);
  return addresses;
}

function indexEntry(page, keywords, [name, detail, anchor, rank]) {
  const words = plainWords(`${name} ${detail} ${keywords}`);
  return {
    name,
    detail,
    rank,
    words,
    href: `${root}${page}.html${anchor && "#" + anchor}`,
    key: plainWords(name).join(""),
    shown: plainWords(`${name} ${detail}`).join(" "),
    text: words.join(" "),
  };
}

let index = null;

function loadIndex() {
  index ??= new Promise((resolve) => {
    const script = element("script", { src: `${root}assets/search-index.js` });
    script.onload = () =>
      resolve(window.searchIndex.flatMap(([page, keywords, hits]) => hits.map((hit) => indexEntry(page, keywords, hit))));
    document.head.append(script);
  });
  return index;
}

// What a word is worth to an entry. Being its name counts most, then being a whole word, then being in its name.
const WORTH = { isName: 4, isWord: 3, inName: 2 };

// Every word must occur, in any order. Each line of `merits` decides only among those that are equal in the earlier ones.
function find(entries, query) {
  const terms = plainWords(query).map((word) => ({ word, addresses: addressesMeant(word) }));
  const words = terms.map((term) => term.word);
  const hasAddress = (entry, term) => term.addresses.some((address) => entry.words.includes(address));
  const worth = (entry, word) =>
    WORTH.isName * (entry.key === word) +
    WORTH.isWord * entry.words.includes(word) +
    WORTH.inName * entry.key.includes(word);
  const merits = (entry) => [
    entry.key === words.join(""),
    terms.filter((term) => term.word.startsWith("0x") && hasAddress(entry, term)).length,
    words.every((word) => entry.key.includes(word)),
    -entry.rank,
    words.length > 1 && entry.shown.includes(words.join(" ")),
    terms.reduce((sum, term) => sum + worth(entry, term.word) + WORTH.isWord * hasAddress(entry, term), 0),
    -entry.name.length,
  ];
  return entries
    .filter((entry) => terms.every((term) => entry.text.includes(term.word) || hasAddress(entry, term)))
    .map((entry) => ({ entry, merits: merits(entry) }))
    .sort((a, b) => b.merits.map((merit, at) => merit - a.merits[at]).find(Boolean) ?? 0)
    .map(({ entry }) => entry);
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

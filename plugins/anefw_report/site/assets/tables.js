// A click on a column's heading sorts its table, and a second click turns the order round.

const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// A BigInt keeps an address exact. `null` is for a cell that starts with no number.
function numberIn(text) {
  const hex = text.match(/^(-?)(0x[0-9a-f]+)\b/);
  if (hex) return hex[1] ? -BigInt(hex[2]) : BigInt(hex[2]);
  const decimal = text.match(/^-?\d[\d,]*(\.\d+)?(e[-+]\d+)?(?=%|$)/);
  return decimal && Number(decimal[0].replaceAll(",", ""));
}

function compareCells(a, b) {
  if (a.number !== null && b.number !== null) return (a.number > b.number) - (a.number < b.number);
  return (a.number === null) - (b.number === null) || inNaturalOrder(a.text, b.text);
}

function sortBy(heading) {
  const table = heading.closest("table");
  const order = heading.getAttribute("aria-sort");
  // Of amounts, the largest are the ones that people look for.
  const descends = order ? order === "ascending" : heading.classList.contains("n");
  const cells = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, text, number: numberIn(text) };
  });
  // Empty cells stay last either way.
  cells.sort((a, b) => !a.text - !b.text || (descends ? compareCells(b, a) : compareCells(a, b)));
  table.tBodies[0].append(...cells.map((cell) => cell.row));
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
}

document.addEventListener("DOMContentLoaded", () => {
  for (const heading of document.querySelectorAll("table:has(tbody tr + tr) th:not(:empty)")) {
    heading.append(element("button", { type: "button", title: "Sort by this column" }, ...heading.childNodes));
    heading.addEventListener("click", () => sortBy(heading));
  }
});

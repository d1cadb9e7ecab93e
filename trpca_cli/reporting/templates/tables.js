// In CSS pixels, what A4 and letter paper both hold between a browser's usual margins.
const PRINTED_WIDTH = 700;

function sortBy(table, title) {
  const column = title.cellIndex, sign = title.ariaSort === "ascending" ? -1 : 1;
  for (const other of title.parentElement.cells) other.removeAttribute("aria-sort");
  title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const number = row => Number(row.cells[column].dataset.value?.replace("inf", "Infinity"));
  const text = row => row.cells[column].textContent;
  const isScore = title.matches(".number:not(.name)");
  const isLast = row => !row.querySelector("[data-value]:not(.name)") || !text(row) || (isScore && isNaN(number(row)));
  for (const body of table.tBodies) {
    body.append(...[...body.rows].sort((a, b) =>
      isLast(a) - isLast(b) || sign * (number(a) - number(b) || text(a).localeCompare(text(b), undefined, {numeric: true}))));
  }
}

// A label that is the same in every row scrolls away; the others stay, each beside the one before.
function pinLabels(table) {
  const titles = [...table.querySelector(".titles").cells], rows = [...table.rows];
  const below = rows.slice(table.tHead.rows.length);
  const varies = title => new Set(below.map(row => row.cells[title.cellIndex].textContent)).size > 1;
  const pinned = titles.filter(title => title.matches(".name") && varies(title));
  table.style.setProperty("--labels", pinned.length);
  for (const title of pinned) rows.forEach(row => row.cells[title.cellIndex].classList.add("label"));
  const widths = pinned.map(title => title.getBoundingClientRect().width);
  let left = 0;
  pinned.forEach((title, place) => {
    rows.forEach(row => row.cells[title.cellIndex].style.left = `${left}px`);
    left += widths[place];
  });
}

function fitPaper(table) {
  // Measured without the phone's narrow labels, which paper does not have.
  const copy = document.body.appendChild(table.cloneNode(true));
  copy.querySelectorAll(".label").forEach(cell => cell.classList.remove("label"));
  copy.style.cssText = "width: min-content; zoom: 1";
  table.style.setProperty("--printed", Math.min(1, 0.95 * PRINTED_WIDTH / copy.offsetWidth));
  copy.remove();
}

for (const table of document.querySelectorAll("table")) {
  for (const title of table.querySelector(".titles").cells) title.addEventListener("click", () => sortBy(table, title));
  pinLabels(table);
  addEventListener("resize", () => pinLabels(table));
  addEventListener("beforeprint", () => fitPaper(table));
}

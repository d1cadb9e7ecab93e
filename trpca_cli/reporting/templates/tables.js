// In CSS pixels, what A4 and letter paper both hold between a browser's usual margins.
const PRINTED_WIDTH = 700;
// This leaves 14 pixels at over 7 points. A table that would have to shrink more is split.
const SMALLEST_ZOOM = 0.7;
const orders = remembered("orders", {});

function sortBy(table, column, sign) {
  const title = table.querySelector(".titles").cells[column];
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

// A copy of the table with only these columns.
function withColumns(table, columns) {
  const copy = table.cloneNode(true);
  copy.removeAttribute("id");
  for (const row of copy.rows) {
    let start = 0;
    for (const cell of [...row.cells]) {
      const end = start + cell.colSpan, kept = columns.filter(column => start <= column && column < end).length;
      start = end;
      cell.classList.remove("label");
      if (kept) cell.colSpan = kept; else cell.remove();
    }
  }
  return copy;
}

// For paper, the table in as many parts as its columns need, each with the labels.
function fitPaper(table) {
  const scroll = table.parentElement, titles = [...table.querySelector(".titles").cells], all = [...titles.keys()];
  if (scroll.nextElementSibling.matches(".paper")) scroll.nextElementSibling.remove();
  const paper = element("div", {className: "paper", style: "display: block"}, withColumns(table, all));
  scroll.after(paper);
  paper.firstChild.style.width = "min-content";
  const widths = [...paper.querySelector(".titles").cells].map(cell => cell.getBoundingClientRect().width);
  const width = columns => columns.reduce((sum, column) => sum + widths[column], 0), room = 0.97 * PRINTED_WIDTH;
  const labels = [];
  for (const column of all) {
    if (titles[column].matches(".name") && width([...labels, column]) < 0.6 * room / SMALLEST_ZOOM) labels.push(column);
  }
  const parts = [[...labels]], fits = columns => width([...parts.at(-1), ...columns]) <= room / SMALLEST_ZOOM;
  const headings = [...table.querySelector(".groups")?.cells ?? []].flatMap(cell => Array(cell.colSpan).fill(cell));
  for (const column of all.filter(column => !labels.includes(column))) {
    // Columns under one heading, such as a method's scores, stay together if they can.
    const isFirst = headings[column] && headings[column] !== headings[column - 1];
    const together = isFirst ? all.filter(other => headings[other] === headings[column]) : [column];
    if (!fits(together) && parts.at(-1).length > labels.length) parts.push([...labels]);
    parts.at(-1).push(column);
  }
  paper.replaceChildren(...parts.map(columns => withColumns(table, columns)));
  for (const part of paper.children) part.style.zoom = Math.min(1, room / Math.max(...parts.map(width)));
  paper.removeAttribute("style");
}

for (const table of document.querySelectorAll("table")) {
  // Each click is kept, since an earlier order decides between ties.
  const clicks = orders[table.id] ??= [], titles = [...table.querySelector(".titles").cells];
  for (const [column, sign] of clicks) if (titles[column]) sortBy(table, column, sign);
  titles.forEach((title, column) => title.addEventListener("click", () => {
    clicks.push([column, title.ariaSort === "ascending" ? -1 : 1]);
    sortBy(table, ...clicks.at(-1));
    remember();
  }));
  pinLabels(table);
  addEventListener("resize", () => pinLabels(table));
  addEventListener("beforeprint", () => fitPaper(table));
}

// The menus and the pictures are both drawn from `view`, which the browser's history keeps, so they cannot disagree.
const cases = JSON.parse(document.querySelector("#cases").textContent);
const [viewer, pair, layers, legend, caseMenu, leftMenu, rightMenu, slice, zoom] =
  ["viewer", "pair", "layers", "legend", "case", "left", "right", "slice", "zoom"].map(id => document.getElementById(id));
const view = {case: 0, left: null, right: null, slice: null, zoom: 1, x: 0.5, y: 0.5, ...history.state};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function pane(film, [title, strip], name) {
  const place = film.slices.indexOf(view.slice), count = film.slices.length;
  const layer = element("div", {className: place < 0 ? "layer" : `layer strip-${strip}`, role: "img", ariaLabel: name ?? title});
  layer.style.backgroundSize = `100% ${100 * count}%`;
  layer.style.backgroundPositionY = `${100 * place / Math.max(1, count - 1)}%`;
  const frame = element("div", {className: "window"}, layer);
  frame.style.aspectRatio = film.aspect;
  return element("figure", {}, frame, element("figcaption", {}, (name ?? title) + (place < 0 ? ": this slice was not kept" : "")));
}

function fill(menu, names, chosen) {
  menu.replaceChildren(...names.map((name, place) => new Option(name, place, false, place === chosen)));
  menu.parentElement.hidden = names.length < 2;
}

function magnify() {
  viewer.style.setProperty("--zoom", view.zoom);
  viewer.style.setProperty("--centre", `${100 * view.x}% ${100 * view.y}%`);
  viewer.classList.toggle("zoomed", view.zoom > 1);
  zoom.value = view.zoom;
  zoom.nextElementSibling.value = `${view.zoom}×`;
}

function show() {
  if (!cases[view.case]) view.case = 0;
  const {films} = cases[view.case], names = films.map(film => film.name);
  const named = name => films.find(film => film.name === name);
  const chosen = films.find(film => film.isChosen) ?? films.at(-1);
  const left = named(view.left) ?? films.find(film => film !== chosen) ?? chosen, right = named(view.right) ?? chosen;
  if (!left.slices.includes(view.slice)) view.slice = left.slices[left.start];
  fill(caseMenu, cases.map(each => each.name), view.case);
  fill(leftMenu, names, films.indexOf(left));
  fill(rightMenu, names, films.indexOf(right));
  slice.max = left.slices.length - 1;
  slice.value = left.slices.indexOf(view.slice);
  slice.nextElementSibling.value = view.slice;
  slice.parentElement.hidden = left.slices.length < 2;

  const isResult = ([title]) => title === "Result", sides = films.length > 1 ? [left, right] : [left];
  pair.hidden = films.length < 2;
  pair.replaceChildren(...pair.hidden ? [] : sides.map(film => pane(film, film.layers.find(isResult), film.name)));
  // Below the pair, a layer that both share is shown once, and any other under each one's name.
  const shares = (film, [title, strip]) => film.layers.some(layer => layer[0] === title && layer[1] === strip);
  layers.replaceChildren(...[...new Set(sides)].flatMap(film => film.layers
    .filter(layer => pair.hidden || !(isResult(layer) || (film !== left && (shares(left, layer) || layer[0] === "Reference"))))
    .map(layer => pane(film, layer, sides.every(side => shares(side, layer)) || layer[0] === "Reference" ? null : `${film.name}: ${layer[0]}`))));
  legend.replaceChildren(...[...new Map(sides.flatMap(film => film.legend))].flatMap(([label, colour]) =>
    [element("span", {className: "swatch", style: `background: rgb(${colour.join(" ")})`}), `${label} `]));
  magnify();
}

function change(control, what, redraw = show) {
  control.addEventListener("input", () => { Object.assign(view, what()); redraw(); });
}
const filmOf = menu => cases[view.case].films[menu.selectedIndex];
change(caseMenu, () => ({case: caseMenu.selectedIndex, slice: null}));
change(leftMenu, () => ({left: filmOf(leftMenu).name}));
change(rightMenu, () => ({right: filmOf(rightMenu).name}));
change(slice, () => ({slice: filmOf(leftMenu).slices[slice.value]}));
change(zoom, () => ({zoom: Number(zoom.value)}), magnify);

let grip = null;
viewer.addEventListener("pointerdown", event => {
  const frame = event.target.closest(".window");
  if (frame && view.zoom > 1) grip = {frame, x: view.x, y: view.y, from: event};
});
addEventListener("pointermove", event => {
  if (!grip) return;
  const moved = (start, pixels, length) => Math.min(1, Math.max(0, start - pixels / length / (view.zoom - 1)));
  view.x = moved(grip.x, event.clientX - grip.from.clientX, grip.frame.clientWidth);
  view.y = moved(grip.y, event.clientY - grip.from.clientY, grip.frame.clientHeight);
  magnify();
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => grip = null);
// Not at each step of a drag: browsers limit how often the history may be written.
for (const type of ["change", "pointerup"]) addEventListener(type, () => history.replaceState(view, ""));
addEventListener("pageshow", show);
show();

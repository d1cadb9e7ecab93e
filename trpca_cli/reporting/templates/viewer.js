{
const cases = shown.slices;
const [viewer, pair, layers, readout, caseMenu, leftMenu, rightMenu, slice, zoom] =
  ["viewer", "pair", "layers", "readout", "case", "left", "right", "slice", "zoom"].map(byId);
// `slice` is the number that the user asked for. A case that lacks it shows its nearest, and leaves the wish alone.
const view = remembered("slices", {case: 0, left: null, right: null, slice: null, zoom: 1, x: 0.5, y: 0.5});
// What is on screen: one or two films, the slice's number, and the place pointed at, from 0 to 1 in the whole picture.
let sides = [], number = null, pointed = null;

function paint(film, layer, place) {
  const canvas = element("canvas", {className: "layer", width: film.width, height: film.height, role: "img"});
  if (place < 0) return canvas;
  const [levels, palette, flags] = [layer.levels, layer.palette, layer.flags].map(each => arrays.get(each));
  const image = new ImageData(film.width, film.height), size = film.width * film.height;
  const colours = levels.shape[3], flagged = flags?.shape[3];
  for (let pixel = 0, at = place * size; pixel < size; pixel++, at++) {
    for (let part = 0; part < 3; part++) {
      let value = colours > 1 ? levels[3 * at + part] : palette[3 * levels[at] + part];
      if (flags) {  // As `flags_in_colour` in palettes.py.
        const pale = 170 + Math.floor(colours > 1 ? (levels[3 * at] + levels[3 * at + 1] + levels[3 * at + 2]) / 9 : levels[at] / 3);
        value = 0;
        for (let own = 0; own < flagged; own++) value += (shown.flags[flags[flagged * at + own]]?.[1][part] ?? pale) / flagged;
      }
      image.data[4 * pixel + part] = value;
    }
    image.data[4 * pixel + 3] = 255;
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Enough for a thousandth of the scale.
const digitsOn = ({low, high}, value) => clamp(3 + Math.floor(Math.log10(Math.abs(value) || 1)) - Math.floor(Math.log10(high - low)), 1, 15);
const three = (className, texts) => element("div", {className}, ...texts.map(text => element("span", {}, text)));

function scale(layer) {
  if (layer.flags != null || layer.isColour) return [];
  const palette = arrays.get(layer.palette), {low, high, label} = layer.bar, image = new ImageData(255, 1);
  for (let level = 1; level < 256; level++) image.data.set([...palette.subarray(3 * level, 3 * level + 3), 255], 4 * level - 4);
  const bar = element("canvas", {className: "bar", width: 255, height: 1});
  bar.getContext("2d").putImageData(image, 0, 0);
  const end = value => numberText(value, digitsOn(layer.bar, value));
  return [bar, three("scale", [end(low), label, end(high)])];
}

function pane(film, layer, name) {
  const place = film.numbers.indexOf(number), canvas = paint(film, layer, place);
  canvas.ariaLabel = name ?? layer.title;
  const frame = element("div", {className: "window"}, canvas, element("div", {className: "mark", hidden: true}));
  frame.style.aspectRatio = film.aspect;
  const ends = side => film.down?.isLabelled || film.across?.isLabelled ? [three(`ends ${side}`, ["", film[side].name, ""])] : [];
  const caption = element("figcaption", {}, (name ?? layer.title) + (place < 0 ? ": this slice was not kept" : ""));
  const picture = element("div", {className: "picture"}, ...ends("down"), element("div", {}, frame, ...ends("across")));
  return element("figure", {}, caption, picture, ...scale(layer));
}

// From a place in the window to that in the whole picture, and back.
const inPicture = (place, centre) => centre + (place - centre) / view.zoom;
const inWindow = (place, centre) => centre + (place - centre) * view.zoom;
const indexAt = (place, length) => clamp(Math.floor(place * length), 0, length - 1);

function magnify() {
  viewer.style.setProperty("--zoom", view.zoom);
  viewer.style.setProperty("--centre", `${100 * view.x}% ${100 * view.y}%`);
  viewer.classList.toggle("zoomed", view.zoom > 1);
  zoom.value = view.zoom;
  zoom.nextElementSibling.value = `${view.zoom}×`;
  for (const [side, centre] of [["down", view.y], ["across", view.x]]) {
    for (const ends of viewer.querySelectorAll(`.ends.${side}`)) {
      const labels = arrays.get(sides[0][side].labels);
      const label = place => withUnit(labels[indexAt(inPicture(place, centre), labels.length)], sides[0][side].unit);
      [ends.firstChild.textContent, ends.lastChild.textContent] = [label(0), label(1)];
    }
  }
  read();
}

// A level is good to a 254th of its scale.
function levelText(layer, at) {
  const levels = arrays.get(layer.levels), colours = levels.shape[3], {low, high} = layer.bar;
  return [...levels.subarray(colours * at, colours * (at + 1))].map(level => {
    const value = low + (level - 1) / 254 * (high - low);
    return level ? `${level === 1 ? "≤" : level === 255 ? "≥" : "≈"} ${numberText(value, digitsOn(layer.bar, value))}` : "gap";
  }).join(", ");
}

function valueTexts(film, row, column) {
  const place = film.numbers.indexOf(number), at = (place * film.height + row) * film.width + column;
  const isResult = layer => layer.title === "Result", name = layer => isResult(layer) && sides.length > 1 ? film.name : layer.title;
  if (place < 0) return [];
  const values = arrays.get(film.exact.values), flags = arrays.get(film.layers.find(layer => layer.flags != null)?.flags);
  const rough = film.layers.filter(layer => values ? layer.title === "Reference" : layer.flags == null && layer.title !== "Foreground");
  const texts = rough.map(layer => `${name(layer)}: ${withUnit(levelText(layer, at), arrays.get(layer.levels)[at] ? film.unit : "")}`);
  if (!values) return texts;
  const colours = values.shape[3], result = film.layers.find(isResult);
  const entries = [...Array(colours).keys()].map(part => entryText(film.exact, flags[colours * at + part], colours * at + part, film.unit));
  const quantity = colours > 1 ? "Red; green; blue" : result.bar.label.replace(` (${film.unit})`, "").replace(/^Value, scaled.*/, "Value");
  return [...texts, `${sides.length > 1 ? film.name : quantity}: ${entries.join("; ")}`];
}

function read() {
  const marks = viewer.querySelectorAll(".mark"), film = sides[0];
  if (!film) return;
  marks.forEach(mark => mark.hidden = !pointed);
  if (!pointed) return readout.replaceChildren("Point at a picture to read it. Drag a zoomed one to move them all.");
  const row = indexAt(pointed.y, film.height), column = indexAt(pointed.x, film.width), place = film.numbers.indexOf(number);
  marks.forEach(mark => Object.assign(mark.style, {
    left: `${100 * inWindow((column + 0.5) / film.width, view.x)}%`, top: `${100 * inWindow((row + 0.5) / film.height, view.y)}%`,
  }));
  const coordinate = (side, indices) => {
    if (!side) return [];
    const [count, height, width] = indices.shape;
    const index = indices[((place % count) * height + row % height) * width + column % width];
    return [withUnit(`${side.name} ${arrays.get(side.labels)[index]}`, side.unit)];
  };
  readout.textContent = [
    ...film.slices[place] ? [`${film.word} ${film.slices[place]}`] : [],
    ...coordinate(film.down, arrays.get(film.exact.rows)), ...coordinate(film.across, arrays.get(film.exact.columns)),
    ...new Set(sides.flatMap(each => each.width === film.width && each.height === film.height ? valueTexts(each, row, column) : [])),
  ].join(" · ");
}

function show() {
  if (!cases[view.case]) view.case = 0;
  const {films, remark} = cases[view.case], names = films.map(film => film.name);
  const named = name => films.find(film => film.name === name);
  const chosen = films.find(film => film.isChosen) ?? films.at(-1);
  const left = named(view.left) ?? films.find(film => film !== chosen) ?? chosen, right = named(view.right) ?? chosen;
  const wish = view.slice ?? left.numbers[left.start];
  const nearest = left.numbers.reduce((best, each) => Math.abs(each - wish) < Math.abs(best - wish) ? each : best);
  const place = left.numbers.indexOf(nearest), title = left.slices[place], both = films.length > 1 ? [left, right] : [left];
  fill(caseMenu, cases.map(each => each.name), view.case);
  fill(leftMenu, names, films.indexOf(left));
  fill(rightMenu, names, films.indexOf(right));
  slice.max = left.numbers.length - 1;
  slice.value = place;
  slice.nextElementSibling.value = slice.ariaValueText = title + (left.word === "Slice" || title === `${nearest}` ? "" : ` (slice ${nearest})`);
  slice.parentElement.hidden = left.numbers.length < 2;
  byId("word").textContent = left.word;
  byId("legend").replaceChildren(...swatches([...new Map(both.flatMap(film => film.legend))]));
  byId("remark").textContent = `${left.remark} ${remark}`.trim();

  const needed = both.flatMap(film => [
    ...film.layers.flatMap(layer => [layer.levels, layer.palette, layer.flags]),
    ...Object.values(film.exact), film.down?.labels, film.across?.labels,
  ]);
  whenLoaded(viewer, needed, () => {
    [sides, number] = [both, nearest];
    const isResult = layer => layer.title === "Result";
    viewer.style.setProperty("--aspect", left.aspect);
    pair.hidden = films.length < 2;
    pair.replaceChildren(...pair.hidden ? [] : sides.map(film => pane(film, film.layers.find(isResult), film.name)));
    // Below the pair, a layer that both share is shown once, and any other under each one's name.
    const shares = (film, layer) => layer.title === "Reference"
      || film.layers.some(own => own.title === layer.title && own.levels === layer.levels && own.flags === layer.flags);
    layers.replaceChildren(...[...new Set(sides)].flatMap(film => film.layers
      .filter(layer => pair.hidden || !(isResult(layer) || (film !== left && shares(left, layer))))
      .map(layer => pane(film, layer, sides.every(side => shares(side, layer)) ? null : `${film.name}: ${layer.title}`))));
    layers.classList.toggle("wide", pair.hidden && left.aspect > 1.3);
    magnify();
  });
}

function change(control, what, redraw = show) {
  control.addEventListener("input", () => { Object.assign(view, what()); redraw(); });
}
const filmOf = menu => cases[view.case].films[menu.selectedIndex];
change(caseMenu, () => ({case: caseMenu.selectedIndex}));
change(leftMenu, () => ({left: filmOf(leftMenu).name}));
change(rightMenu, () => ({right: filmOf(rightMenu).name}));
change(slice, () => ({slice: filmOf(leftMenu).numbers[slice.value]}));
change(zoom, () => ({zoom: Number(zoom.value)}), magnify);
onDrag(viewer, (across, down) => {
  if (view.zoom === 1) return;
  view.x = clamp(view.x - across / (view.zoom - 1), 0, 1);
  view.y = clamp(view.y - down / (view.zoom - 1), 0, 1);
  magnify();
});
onPoint(viewer, (x, y) => {
  pointed = {x: inPicture(x, view.x), y: inPicture(y, view.y)};
  read();
});
addEventListener("pageshow", show);
show();
}

const shown = JSON.parse(document.querySelector("#shown").textContent);
const [KEPT, FILLED, REPLACED, SUSPECT, EMPTY] = [0, 1, 2, 3, 4];
const byId = id => document.getElementById(id);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Controls and pictures are both drawn from `state`, which the browser's history keeps, so they cannot disagree.
const state = {...history.state};
const remembered = (name, start) => state[name] = {...start, ...state[name]};
const remember = () => history.replaceState(state, "");
// Not at each step of a drag: browsers limit how often the history may be written.
for (const type of ["change", "pointerup", "hashchange"]) addEventListener(type, remember);

function fill(menu, names, chosen) {
  if (menu.length !== names.length || names.some((name, place) => menu[place].label !== name)) {
    menu.replaceChildren(...names.map((name, place) => new Option(name, place)));
  }
  menu.selectedIndex = chosen;
  menu.parentElement.hidden = names.length < 2;
}

const swatches = legend => legend.flatMap(([label, colour]) =>
  [element("span", {className: "swatch", style: `background: rgb(${colour.join(" ")})`}), `${label} `]);

// The reverse of `Pack` in viewers.py.
async function unpack(number) {
  const {textContent, dataset} = byId(`array-${number}`), text = atob(textContent), packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const content = new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate")));
  if (dataset.type === "json") return content.json();
  const Type = {uint8: Uint8Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array}[dataset.type];
  const steps = new Uint8Array(await content.arrayBuffer()), bytes = new Uint8Array(steps.length);
  const shape = dataset.shape.split(",").map(Number), width = Type.BYTES_PER_ELEMENT * (shape[3] ?? 1);
  for (let plane = 0, from = 0, byte = 0; plane < width; plane++) {
    for (let to = plane; to < bytes.length; to += width) bytes[to] = byte = (byte + steps[from++]) & 255;
  }
  return Object.assign(new Type(bytes.buffer), {shape});
}

const arrays = new Map(), unpacking = new Map();
// Runs `draw` once these arrays are in `arrays`, unless the section has been asked for something else by then.
async function whenLoaded(section, numbers, draw) {
  const turn = section.turn = {}, wanted = numbers.filter(number => number != null && !arrays.has(number));
  if (wanted.length) {
    section.ariaBusy = "true";
    for (const number of wanted) if (!unpacking.has(number)) unpacking.set(number, unpack(number).then(array => arrays.set(number, array)));
    await Promise.all(wanted.map(number => unpacking.get(number)));
    if (turn !== section.turn) return;
  }
  draw();
  section.ariaBusy = "false";
}

const numberText = (value, digits = 6) => String(Number(value.toPrecision(digits))).replace(/^-/, "−");
const withUnit = (text, unit) => unit ? `${text} ${unit}` : text;

// One entry of a restore, from the arrays `exact` of its film or its table.
function entryText(exact, flag, at, unit) {
  const [values, widths, originals] = ["values", "half_widths", "originals"].map(name => arrays.get(exact[name]));
  const value = values[at], width = widths[at], original = originals?.[at] ?? NaN;
  if (flag === EMPTY || isNaN(value)) return "left empty";
  const most = values instanceof Float64Array ? 12 : 7, size = number => Math.floor(Math.log10(Math.abs(number) || 1));
  // A fill has as many decimals as its interval has.
  const text = width > 0 ? `${numberText(value, clamp(3 + size(value) - size(width), 1, most))} ± ${numberText(width, 3)}` : numberText(value, most);
  const isChanged = !isNaN(original) && original !== value;
  const what = shown.flags[flag]?.[0].toLowerCase() ?? (isChanged ? "denoised" : "kept");
  return `${withUnit(text, unit)}, ${what}${isChanged ? `, was ${numberText(original, most)}` : ""}`;
}

// Calls `move` with each step of a drag that starts on a picture, in that picture's widths and heights.
function onDrag(area, move) {
  let grip = null;
  area.addEventListener("pointerdown", event => {
    const frame = event.target.closest(".window");
    if (!frame || event.button) return;
    // Otherwise a drag past the edge selects text, and the next one drags that selection instead.
    event.preventDefault();
    grip = {box: frame.getBoundingClientRect(), last: event};
  });
  addEventListener("pointermove", event => {
    if (!grip) return;
    move((event.clientX - grip.last.clientX) / grip.box.width, (event.clientY - grip.last.clientY) / grip.box.height);
    grip.last = event;
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => grip = null);
}

// Calls `point` with the pointer's place on a picture, from 0 to 1. A finger points by tapping.
function onPoint(area, point, types = ["pointermove", "pointerdown"]) {
  for (const type of types) area.addEventListener(type, event => {
    const frame = event.target.closest(".window"), box = frame?.getBoundingClientRect();
    if (!frame) return;
    point((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
    // A readout that wrapped and unwrapped would shake the picture under the pointer.
    const readout = frame.closest("section").querySelector(".readout");
    readout.style.minHeight = getComputedStyle(readout).height;
  });
}

{
const tables = shown.series;
const [section, tableMenu, variableMenu, span, position, chart, overview, readout] =
  ["series", "table", "variable", "span", "position", "chart", "overview", "series-readout"].map(byId);
const [plot, rule] = chart.children, [changes, frame] = overview.querySelector(".window").children;
// The window is the record's length over 2 to the power `zoom`, around `centre`, which runs from 0 to 1.
const view = remembered("series", {table: 0, variable: null, zoom: 0, centre: 0.5});
const MARGIN = {left: 72, right: 10, top: 24, bottom: 42}, FEWEST_STEPS = 16, MOST_NAMES = 40, MOST_COLUMNS = 4000;
const KEPT_COLOUR = "#404040", FILL_COLOUR = "#0072b2", colourOf = flag => `rgb(${shown.flags[flag][1].join(" ")})`;
let table = null, row = 0, first = 0, count = 1, painted = null;

const isChanged = flag => flag === FILLED || flag === REPLACED;
const data = name => arrays.get(table.exact[name]);
const line = name => data(name)?.subarray(row * table.length, (row + 1) * table.length);
const stepLabels = (own = row) => arrays.get(table.steps)[own] ?? arrays.get(table.steps)[0];

// Each pixel is one entry, so fills keep their share. In a long record that is any one of its steps, or a rare finding.
function paintOverview() {
  const flags = data("flags"), rows = table.titles.length, width = Math.min(table.length, MOST_COLUMNS);
  const image = new ImageData(width, rows), step = table.length / width, isNamed = rows <= MOST_NAMES;
  const put = (pixel, flag) => image.data.set([...shown.flags[flag]?.[1] ?? [238, 241, 245], 255], 4 * pixel);
  for (let pixel = 0; pixel < width * rows; pixel++) put(pixel, flags[Math.floor((pixel + (pixel * 0.618034) % 1) * step)]);
  for (const rare of [SUSPECT, REPLACED]) {
    const found = [];
    flags.forEach((flag, at) => flag === rare && found.push(at));
    if (found.length < 0.02 * width * rows) for (const at of found) put(Math.floor(at / step), rare);
  }
  // Rows are repeated here, since the browser would blur them as it averages the columns.
  const repeat = isNamed ? 16 : Math.ceil(300 / rows), small = element("canvas", {width, height: rows});
  small.getContext("2d").putImageData(image, 0, 0);
  Object.assign(changes, {width: width * Math.ceil(1400 / width), height: rows * repeat});
  Object.assign(changes.getContext("2d"), {imageSmoothingEnabled: false}).drawImage(small, 0, 0, changes.width, changes.height);
  overview.style.setProperty("--height", `${isNamed ? 16 * rows : 300}px`);
  overview.firstChild.replaceChildren(...isNamed ? table.titles.map(title => element("div", {}, title)) : []);
  painted = table;
}

function roundValues(low, high) {
  const rough = (high - low) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough), start = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step) - start + 1}, (_, n) => (start + n) * step);
}

function paintChart() {
  const [values, widths, flags, originals] = ["values", "half_widths", "flags", "originals"].map(line);
  const width = chart.clientWidth, height = chart.clientHeight, ratio = Math.max(devicePixelRatio, 1), end = first + count;
  const pen = Object.assign(plot, {width: width * ratio, height: height * ratio}).getContext("2d");
  pen.scale(ratio, ratio);
  let low = Infinity, high = -Infinity;
  for (let at = first; at < end; at++) {
    if (flags[at] === SUSPECT || isNaN(values[at])) continue;
    [low, high] = [Math.min(low, values[at] - (widths[at] || 0)), Math.max(high, values[at] + (widths[at] || 0))];
  }
  if (low > high) [low, high] = [0, 1];
  const margin = 0.05 * (high - low || Math.abs(high) || 1), across = width - MARGIN.left - MARGIN.right, bottom = height - MARGIN.bottom;
  [low, high] = [low - margin, high + margin];
  const x = at => MARGIN.left + (at + 0.5 - first) / count * across;
  const y = value => bottom - (clamp(value, low, high) - low) / (high - low) * (bottom - MARGIN.top);
  const box = (colour, left, top, wide, tall) => Object.assign(pen, {fillStyle: colour}).fillRect(left, top, wide, tall);
  const write = (text, left, top, textAlign, most) => Object.assign(pen, {fillStyle: "#1c2330", textAlign}).fillText(text, left, top, most);
  Object.assign(pen, {font: "12px system-ui, sans-serif", textBaseline: "middle"});
  for (const value of roundValues(low, high)) {
    box("#dde2e9", MARGIN.left, y(value), across, 1);
    write(numberText(value, 12), MARGIN.left - 6, y(value), "right", MARGIN.left - 8);
  }
  const labels = stepLabels(), room = Math.max(pen.measureText(labels[first]).width, pen.measureText(labels[end - 1]).width) + 40;
  const ticks = clamp(Math.floor(across / room), 1, Math.min(count, 10));
  for (let tick = 0; tick < ticks; tick++) {
    const at = first + Math.floor((tick + 0.5) * count / ticks);
    box("#dde2e9", x(at), MARGIN.top, 1, bottom + 4 - MARGIN.top);
    write(labels[at], x(at), bottom + 13, "center", across);
  }
  write(table.along, MARGIN.left + across / 2, bottom + 31, "center");
  write(table.titles[row], MARGIN.left, 12, "left");
  plot.ariaLabel = `${table.titles[row]}, from ${labels[first]} to ${labels[end - 1]}`;

  if (count > 4 * across) {
    // A column of pixels spans the range of its steps, and its fills are the paler the rarer they are.
    for (let column = 0; column < across; column++) {
      const from = first + Math.floor(column * count / across), to = first + Math.floor((column + 1) * count / across);
      const ranges = [0, 1, 2].map(() => [Infinity, -Infinity]);
      const widen = (range, value) => { if (value < range[0]) range[0] = value; if (value > range[1]) range[1] = value; };
      let fills = 0;
      if (table.isOrdered && !isChanged(flags[from - 1]) && !isChanged(flags[from])) widen(ranges[1], values[from - 1]);
      for (let at = from; at < to; at++) {
        widen(ranges[isChanged(flags[at]) ? 2 : 1], values[at]);
        if (isChanged(flags[at])) { fills++; widen(ranges[0], values[at] - widths[at]); widen(ranges[0], values[at] + widths[at]); }
      }
      ranges.forEach(([least, most], kind) => {
        pen.globalAlpha = kind === 1 ? 1 : Math.sqrt(fills / (to - from));
        if (least <= most) box([colourOf(FILLED), KEPT_COLOUR, FILL_COLOUR][kind], MARGIN.left + column, y(most), 1, y(least) - y(most) + 1);
      });
    }
  } else {
    const pitch = across / count, dot = clamp(pitch / 2, 2, 5), isKept = at => !isChanged(flags[at]) && !isNaN(values[at]);
    pen.globalAlpha = 0.55;
    for (let at = first; at < end; at++) {
      const wide = clamp(pitch, 1, 6), top = y(values[at] + widths[at]);
      if (isChanged(flags[at])) box(colourOf(FILLED), x(at) - wide / 2, top, wide, y(values[at] - widths[at]) - top);
    }
    Object.assign(pen, {globalAlpha: 1, strokeStyle: KEPT_COLOUR}).beginPath();
    for (let at = first; at < end; at++) {
      const isJoined = table.isOrdered && at > first && isKept(at - 1);
      if (isKept(at)) pen[isJoined ? "lineTo" : "moveTo"](x(at), y(values[at]));
      if (isChanged(flags[at]) || (isKept(at) && (!isJoined || pitch > 4))) {
        box(isKept(at) ? KEPT_COLOUR : FILL_COLOUR, x(at) - dot / 2, y(values[at]) - dot / 2, dot, dot);
      }
    }
    pen.stroke();
  }
  pen.globalAlpha = 1;
  for (let at = first; at < end; at++) {
    if (flags[at] !== REPLACED && flags[at] !== SUSPECT) continue;
    const top = y((originals ?? values)[at]);  // At the edge if it is far off.
    box("#000", x(at) - 4, top - 4, 8, 8);
    box(colourOf(flags[at]), x(at) - 3, top - 3, 6, 6);
  }
}

function facts() {
  const flags = line("flags"), widths = line("half_widths").filter(width => width > 0).sort();
  const fills = flags.reduce((sum, flag) => sum + (flag === FILLED), 0), text = width => withUnit(`± ${numberText(width, 3)}`, table.units[row]);
  return `${table.titles[row]}: ${fills.toLocaleString("en")} of ${table.length.toLocaleString("en")} values filled (${(100 * fills / table.length).toFixed(1)}%).`
    + (widths.length ? ` The 90% intervals are typically ${text(widths[widths.length >> 1])}, and reach ${text(widths.at(-1))}.` : "");
}

function move() {
  if (!table) return;
  const most = Math.max(0, Math.ceil(Math.log2(table.length / FEWEST_STEPS))), zoom = Math.min(view.zoom, most);
  count = Math.max(1, Math.round(table.length / 2 ** zoom));
  first = clamp(Math.round(view.centre * table.length - count / 2), 0, table.length - count);
  Object.assign(span, {max: most, value: zoom}).nextElementSibling.value = `${numberText(2 ** zoom, 3)}×`;
  Object.assign(position, {disabled: count === table.length, value: first / (table.length - count || 1)});
  const percent = (part, whole) => `${100 * part / whole}%`, rows = table.titles.length;
  Object.assign(frame.style, {left: percent(first, table.length), width: percent(count, table.length), top: percent(row, rows), height: percent(1, rows)});
  rule.hidden = true;
  readout.textContent = "Point at the chart to read it. Drag it to move along.";
  paintChart();
}

function show() {
  const wanted = tables[view.table] ?? tables[0], named = wanted.titles.indexOf(view.variable);
  const own = wanted.titles[view.row] === view.variable ? view.row : named < 0 ? wanted.start : named;
  fill(tableMenu, tables.map(each => each.name), tables.indexOf(wanted));
  fill(variableMenu, wanted.titles, own);
  byId("series-legend").replaceChildren(...swatches(wanted.legend));
  byId("series-remark").textContent = wanted.remark;
  whenLoaded(section, [wanted.steps, ...Object.values(wanted.exact)], () => {
    [table, row] = [wanted, own];
    if (painted !== table) paintOverview();
    byId("series-facts").textContent = facts();
    move();
  });
}

function read(own, step) {
  const at = own * table.length + step, entry = entryText(table.exact, data("flags")[at], at, table.units[own]);
  readout.textContent = `${table.along} ${stepLabels(own)[step]} · ${table.names[own]}: ${entry}`;
}

const choose = own => Object.assign(view, {row: own, variable: table.titles[own]});
const placeAt = (share, length) => clamp(Math.floor(share * length), 0, length - 1);
const centreOn = centre => view.centre = clamp(centre, count / table.length / 2, 1 - count / table.length / 2);
const chartShare = () => 1 - (MARGIN.left + MARGIN.right) / chart.clientWidth;
tableMenu.addEventListener("input", () => { view.table = tableMenu.selectedIndex; show(); });
variableMenu.addEventListener("input", () => { choose(variableMenu.selectedIndex); show(); });
span.addEventListener("input", () => { view.zoom = Number(span.value); move(); });
position.addEventListener("input", () => { centreOn((position.value * (table.length - count) + count / 2) / table.length); move(); });
onDrag(chart, across => { centreOn(view.centre - across / chartShare() * count / table.length); move(); });
onPoint(chart, x => {
  if (!table) return;
  const step = placeAt((x - MARGIN.left / chart.clientWidth) / chartShare(), count);
  Object.assign(rule, {hidden: false}).style.left = `${MARGIN.left + (step + 0.5) / count * chartShare() * chart.clientWidth}px`;
  read(row, first + step);
});
onPoint(overview, (x, y) => table && read(placeAt(y, table.titles.length), placeAt(x, table.length)));
onPoint(overview, (x, y) => { choose(placeAt(y, table.titles.length)); view.centre = x; show(); remember(); }, ["click"]);
new ResizeObserver(move).observe(chart);
for (const type of ["beforeprint", "afterprint"]) addEventListener(type, () => {
  // Paper is laid out after this, so the chart is drawn at its width here.
  chart.style.width = type === "beforeprint" ? `${PRINTED_WIDTH}px` : "";
  move();
});
addEventListener("pageshow", show);
show();
}

"use strict";
// Draws one point's trends, spectra and waveform with Plotly.

const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const PRIORITIES = ["ok", "watch", "plan", "act"];
const SETTING_COLOURS = ["#566170", "#1f5fa8", "#7b3fa0", "#00727a"];
const CURSOR = "#7b3fa0", MARGIN = {l: 58, r: 12, t: 6, b: 40};
const LABEL_PIXELS = 15, SNAP_PIXELS = 6, MAX_CURSOR_LINES = 60, SIDEBANDS = 5, DB_SHOWN = 80, LOWEST_ORDER = 0.3;

const short = (value, digits = 3) => String(Number(value.toPrecision(Math.abs(value) < 1000 ? digits : 6)));
// Plotly reads tags and %{...} in any text.
const literal = text => String(text).replace(/[&<>%]/g, char => `&#${char.charCodeAt(0)};`);
const largest = values => values.reduce((a, b) => b > a ? b : a, -Infinity);
const median = values => Float64Array.from(values).sort()[values.length >> 1];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), char => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function vertical(x, color, dash = "dot") {
  return {type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, layer: "below", line: {color, dash, width: 1}};
}

function label(x, text, color) {
  const place = {x, y: 1, yref: "paper", xanchor: "left", yanchor: "top", textangle: -90};
  return {...place, text: literal(text), showarrow: false, borderpad: 0, font: {color, size: 11}};
}

// A plot whose x axis zooms and pans, and whose y axis follows what is in view.
// A subclass provides `scene()`, and may keep `span` in a different unit from the axis.
class Plot {
  constructor(figure, span, whole) {
    Object.assign(this, {span, whole});
    this.area = element("div", {className: "area"});
    this.legend = element("span", {className: "key"});
    this.readout = element("output", {className: "readout"});
    const zoom = document.getElementById("zoom").content.cloneNode(true).firstChild;
    zoom.onclick = ({target: {dataset}}) => {
      const [low, high] = this.span, reach = (high - low) / 2 * (dataset.zoom ?? 1);
      const middle = (dataset.zoom < 1 ? this.focus() : null) ?? (low + high) / 2;
      const moved = middle + (high - low) * (dataset.pan ?? 0);
      this.show("all" in dataset ? this.whole : [moved - reach, moved + reach]);
    };
    const under = element("div", {className: "under"}, this.legend, zoom);
    figure.querySelector("figcaption").after(this.area, under, this.readout);
  }

  toAxis(x) { return x; }
  fromAxis(x) { return x; }
  focus() { return null; }
  clicked() {}
  isInView(x) { return x >= this.span[0] && x <= this.span[1]; }
  pixels(width) { return width / (this.span[1] - this.span[0]) * (this.area.clientWidth - MARGIN.l - MARGIN.r); }

  show([low, high]) {
    const width = Math.min(Math.max(high - low, this.narrowest ?? 0), this.whole[1] - this.whole[0]);
    low = Math.min(Math.max(low, this.whole[0]), this.whole[1] - width);
    this.span = [low, low + width];
    return this.draw();
  }

  // Draws the markers that are in view, and labels each unless an earlier label is too near.
  marked(markers) {
    const shapes = [], annotations = [], taken = [];
    for (const {x, text, color} of markers.filter(marker => this.isInView(marker.x))) {
      const gap = Math.min(...taken.map(other => Math.abs(this.pixels(x - other))));
      if (gap > 1) shapes.push(vertical(this.toAxis(x), color));
      if (gap < LABEL_PIXELS) continue;
      taken.push(x);
      annotations.push(label(this.toAxis(x), text, color));
    }
    return {shapes, annotations};
  }

  async draw() {
    const {traces, x, y, legend = [], ...more} = this.scene(), isNew = !this.area.data;
    const axis = ({title, ...rest}) => ({
      title: {text: literal(title), standoff: 6}, gridcolor: "#edf0f3", linecolor: "#7d8794",
      zeroline: false, automargin: true, exponentformat: "e", ...rest,
    });
    this.legend.replaceChildren(...legend.map(([text, color]) =>
      element("span", {}, color ? element("i", {style: `color:${color}`}) : "", text)));
    await Plotly.react(this.area, traces, {
      width: this.area.clientWidth, height: this.area.clientHeight, margin: {...MARGIN},
      font: {size: 12, color: colour("no"), family: getComputedStyle(document.body).fontFamily},
      xaxis: axis({...x, exponentformat: "none", range: this.span.map(end => this.toAxis(end))}),
      yaxis: axis({...y, fixedrange: true}),
      // On a touch screen a drag must scroll the page, so there the buttons zoom.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      showlegend: false, hovermode: "closest", hoverdistance: -1, ...more,
    }, {displayModeBar: false, showTips: false, doubleClick: false, showAxisRangeEntryBoxes: false});
    if (!isNew) return;
    this.area.on("plotly_relayout", () => this.show(this.area.layout.xaxis.range.map(end => this.fromAxis(end))));
    this.area.on("plotly_click", ({points: [point]}) => this.clicked(point));
  }
}

class Trend extends Plot {
  constructor(parent, data, shown, open) {
    const choice = element("select", {ariaLabel: "Quantity", onchange: () => this.draw()},
      ...Object.entries(data.series).map(([name, {title}]) => new Option(title, name, false, name === shown)));
    const figure = element("figure", {}, element("figcaption", {}, element("b", {}, "Trend"), choice, ` ${data.note}`));
    const places = [...data.x, ...data.events.map(([x]) => x)];
    const low = -largest(places.map(x => -x)), high = largest(places), room = 0.04 * (high - low) || 1;
    parent.append(figure);
    super(figure, [low - room, high + room], [low - room, high + room]);
    Object.assign(this, {data, choice, open, narrowest: 2});
  }

  toAxis(x) { return this.data.isDated ? new Date(1000 * x).toISOString().slice(0, 19) : x; }
  fromAxis(x) { return this.data.isDated ? Date.parse(`${x.replace(" ", "T")}${"0000-00-00T00:00".slice(x.length)}Z`) / 1000 : x; }
  clicked(point) { this.open(point.customdata); }

  scene() {
    const {data} = this, {values, unit, alarms} = data.series[this.choice.value];
    const known = [...values.keys()].filter(at => values[at] !== null), dots = PRIORITIES.map(colour);
    const lineColour = setting => SETTING_COLOURS[setting % SETTING_COLOURS.length];
    const traces = data.settings.map((name, setting) => {
      const rows = known.filter(at => data.settingOf[at] === setting);
      return {
        x: rows.map(at => this.toAxis(data.x[at])), y: rows.map(at => values[at]),
        customdata: rows.map(at => data.ids[at]), text: rows.map(at => PRIORITIES[data.levels[at]]),
        mode: "lines+markers", line: {color: lineColour(setting), width: 1},
        marker: {color: rows.map(at => dots[data.levels[at]]), size: rows.length > 120 ? 4 : 7},
        hovertemplate: `%{x${data.isDated ? "|%Y-%m-%d %H:%M" : ""}} ${literal(name)}<br>%{y} ${literal(unit)}, %{text}<extra></extra>`,
      };
    });
    const heights = [0, ...known.filter(at => this.isInView(data.x[at])).map(at => values[at]), ...alarms.map(([y]) => y)];
    const {shapes, annotations} = this.marked(data.events.map(([x, text]) => ({x, text, color: colour("no")})));
    for (const [y, , color] of alarms) {
      shapes.push({type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: {color, dash: "dash", width: 1.5}});
    }
    const settings = data.settings.length > 1 ? data.settings.map((name, at) => [name, lineColour(at)]) : [];
    return {
      traces, shapes, annotations,
      x: data.isDated ? {title: "", type: "date"} : {title: "Reading, in order (no dates)", type: "linear"},
      y: {title: unit, range: [-1.12 * largest(heights.map(y => -y)), 1.12 * largest(heights) || 1]},
      legend: [...settings, ...alarms.map(([, text, color]) => [text, color])],
    };
  }
}

class Waveform extends Plot {
  constructor(figure, data) {
    const span = [data.start, data.start + (data.steps.length - 1) / data.rate];
    super(figure, span, span);
    Object.assign(this, {data, narrowest: 16 / data.rate});
  }

  scene() {
    const {start, rate, step, steps, axis} = this.data;
    const trace = {
      x0: start, dx: 1 / rate, y: steps.map(count => count * step), mode: "lines",
      line: {color: colour("signal"), width: 1}, hovertemplate: "%{x:.5f} s, %{y:.2g}<extra></extra>",
    };
    return {traces: [trace], x: {title: "Time (s)"}, y: {title: axis}};
  }
}

// Unpacks a stored spectrum. The line nearest each peak takes the peak's exact Hz and amplitude.
function linesOf(stored) {
  const {steps, stepHz, stepDb, peaks} = stored;
  const hz = steps.map((_, at) => at * stepHz), rms = steps.map(down => stored.largest * 10 ** (-down * stepDb / 20));
  for (const [place, height] of peaks) {
    const at = Math.round(place / stepHz);
    for (const beside of [at - 1, at + 1].filter(index => index in rms)) rms[beside] = Math.min(rms[beside], height);
  }
  for (const [place, height] of peaks) [hz[Math.round(place / stepHz)], rms[Math.round(place / stepHz)]] = [place, height];
  return {...stored, hz, rms};
}

// `view` has the settings that a reading's spectra share. `others` are the spectra to compare with.
class SpectrumPlot extends Plot {
  constructor(figure, data, view) {
    const current = linesOf(data.current);
    super(figure, data.span, [0, current.hz.at(-1)]);
    Object.assign(this, {data, current, view, others: [], narrowest: 8 * current.stepHz});
  }

  get perUnit() { return this.view.axis === "orders" && this.current.shaftHz || 1; }
  get isInOrders() { return this.view.axis === "orders" && this.current.shaftHz > 0; }
  toAxis(hz) { return hz / this.perUnit; }
  fromAxis(x) { return x * this.perUnit; }
  focus() { return this.view.at && this.isInView(this.view.at) ? this.view.at : null; }

  // In orders, each spectrum is scaled by its shaft speed, so that equal orders line up.
  stretch(lines) { return this.isInOrders && lines.shaftHz ? this.current.shaftHz / lines.shaftHz : 1; }

  tallest(lines, hz, reach) {
    const near = [...lines.hz.keys()].filter(at => Math.abs(lines.hz[at] - hz) <= Math.max(reach, lines.stepHz));
    return near.length ? near.reduce((a, b) => lines.rms[b] > lines.rms[a] ? b : a) : null;
  }

  clicked(point) {
    const at = this.tallest(this.current, this.fromAxis(point.x), SNAP_PIXELS / this.pixels(1));
    if (at !== null) this.view.point(this.current.hz[at]);
  }

  cursorLines() {
    const {cursor, at} = this.view, spacing = this.view.spacing || this.current.shaftHz;
    if (!at) return [];
    if (cursor === "sidebands") return Array.from({length: 2 * SIDEBANDS + 1}, (_, k) => at + (k - SIDEBANDS) * spacing);
    const first = cursor === "harmonics" ? Math.max(Math.ceil(this.span[0] / at), 1) : 1;
    return Array.from({length: cursor === "harmonics" ? MAX_CURSOR_LINES : 1}, (_, n) => (first + n) * at);
  }

  cursorText() {
    const {current, view} = this, inOrders = hz => current.shaftHz ? ` (${(hz / current.shaftHz).toFixed(2)}×)` : "";
    const amplitude = lines => {
      const hz = view.at / this.stretch(lines), at = this.tallest(lines, hz, lines === current ? 0 : 0.004 * hz);
      return at === null ? null : `${short(lines.rms[at])} ${lines.unit ?? ""}`.trim();
    };
    if (!view.at || amplitude(current) === null) return "";
    const spacing = view.spacing || current.shaftHz, [other, second] = this.others;
    return `Cursor at ${short(view.at, 5)} Hz${inOrders(view.at)}: ${amplitude(current)}`
      + this.data.markers.filter(([hz]) => Math.abs(hz - view.at) < Math.max(0.004 * hz, current.stepHz)).slice(0, 2)
        .map(([, name, part]) => `; at ${name}${part && ` of ${part}`}`).join("")
      + (other && !second ? `; ${other.label}: ${amplitude(other) ?? "–"}` : "")
      + (view.cursor === "sidebands" && spacing ? `; sidebands ${short(spacing, 4)} Hz${inOrders(spacing)} apart` : "");
  }

  scene() {
    const {current, view, data} = this, isWaterfall = view.over === "waterfall" && this.others.length > 0;
    const isDb = view.scale ? view.scale === "db" : data.isInDecibels, all = [...this.others, current];
    const height = rms => isDb ? 20 * Math.log10(rms) : rms;
    // Integration lifts the noise at the lowest frequencies, which must not set the scale.
    const lowest = Math.min(LOWEST_ORDER * current.shaftHz || 4 * current.stepHz, this.span[1] / 4);
    const counts = hz => hz >= lowest && this.isInView(hz);
    const inView = all.flatMap(lines => lines.rms.filter((_, at) => counts(lines.hz[at] * this.stretch(lines))));
    const [tallest, floor] = [largest(inView), median(inView)];
    // Noise alone must not fill the plot, and pass for peaks.
    let range = isDb ? [Math.max(height(floor) - 20, height(tallest) - DB_SHOWN), height(tallest) + 8] : [0, 1.15 * Math.max(tallest, 5 * floor)];
    const rows = isWaterfall ? all.toSorted((a, b) => a.age - b.age) : [], perRow = (range[1] - range[0]) / 3;
    const traces = all.map(lines => ({
      x: lines.hz.map(hz => this.toAxis(hz * this.stretch(lines))),
      y: lines.rms.map(rms => isWaterfall ? rows.indexOf(lines) + Math.max(height(rms) - range[0], 0) / perRow : height(rms)),
      customdata: lines.hz.map((hz, at) => [hz, hz / lines.shaftHz, lines.rms[at], 20 * Math.log10(lines.rms[at])]),
      mode: "lines", line: {color: colour(lines === current ? "signal" : isWaterfall ? "no" : "healthy"), width: 1},
      hovertemplate: `%{customdata[0]:.2f} Hz${lines.shaftHz ? ", %{customdata[1]:.2f}×" : ""}<br>`
        + `%{customdata[2]:.3g} ${literal(lines.unit ?? "")}${isDb ? " (%{customdata[3]:.1f} dB)" : ""}`
        + `${lines === current ? "" : `<br>${literal(lines.label)}`}<extra></extra>`,
    }));
    const markers = data.markers.filter(([, , , rank]) => rank <= view.markers).sort((a, b) => a[3] - b[3]);
    const {shapes, annotations} = this.marked(markers.map(([x, text, , rank]) =>
      ({x, text, color: colour(rank ? "no" : "evidence")})));
    for (const [low, high] of view.markers >= 0 ? data.bands : []) {
      const across = {x0: this.toAxis(low), x1: this.toAxis(high), yref: "paper", y0: 0, y1: 1};
      shapes.push({type: "rect", ...across, fillcolor: colour("evidence"), opacity: 0.08, line: {width: 0}, layer: "below"});
    }
    const cursors = this.cursorLines().filter(hz => this.isInView(hz));
    shapes.push(...cursors.map(hz => ({...vertical(this.toAxis(hz), CURSOR, "solid"), name: "cursor", opacity: 0.6})));
    this.readout.textContent = this.cursorText();
    let y = {title: isDb ? `dB re 1 ${current.unit ?? "unit"} RMS` : data.axis, range};
    if (isWaterfall) {
      y = {title: "", range: [-0.2, rows.length + 2], tickvals: [...rows.keys()], ticktext: rows.map(lines => literal(lines.label.split(",")[0]))};
    }
    const over = isWaterfall ? [[`a row is ${short(perRow, 2)} ${isDb ? "dB" : current.unit ?? ""}`, colour("no")]]
      : this.others.map(lines => [lines.label, colour("healthy")]);
    const lack = view.over && !this.others.length ? [[`(${view.over === "baseline" ? "no baseline" : "no other reading"} has this plot)`]] : [];
    return {
      traces, shapes, annotations, y, legend: [[current.label, colour("signal")], ...over, ...lack],
      x: {title: this.isInOrders ? `Orders (1× is ${short(current.shaftHz, 4)} Hz)` : "Frequency (Hz)"},
    };
  }
}

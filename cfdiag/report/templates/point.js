// Shows one point: its trends, the reading that is open, and the controls that its spectra share.

const IS_LIVE = "live" in document.documentElement.dataset, WATERFALL_ROWS = 10;

class PointView {
  constructor(card) {
    Object.assign(this, {card, panels: card.querySelector(".panels"), plots: new Map(), fetched: new Map(), trends: []});
    this.form = document.getElementById("controls").content.cloneNode(true).firstChild;
    const held = [...card.querySelectorAll(".reading")].map(({dataset}) => [Number(dataset.id), dataset.label, 0]);
    this.choices = IS_LIVE ? JSON.parse(card.dataset.choices) : held;
    const options = () => this.choices.map(([id, text]) => new Option(text, id));
    this.form.reading.append(...options());
    this.form.over.append(...IS_LIVE ? [new Option("a waterfall of dates", "waterfall")] : [], ...options());
    this.form.reading.value = held[0]?.[0];
    this.form.onsubmit = event => event.preventDefault();
    this.form.onchange = ({target}) => target.name === "reading" ? this.open(target.value) : this.draw();
    if (held.length) this.panels.prepend(this.form);
    this.drawing = Promise.resolve();
  }

  // The spectrum plots read their settings through these.
  get axis() { return this.form.axis.value; }
  get scale() { return this.form.scale.value; }
  get over() { return this.form.over.value; }
  get cursor() { return this.form.cursor.value; }
  get markers() { return Number(this.form.markers.value); }
  get at() { return Math.max(Number(this.form.at.value), 0); }
  get spacing() { return Number(this.form.spacing.value); }

  // With the sideband cursor, a first click sets the centre and a second the spacing.
  point(hz) {
    if (hz === this.pointedAt && this.at) return;  // a tap comes as a touch, and again as a click
    this.pointedAt = hz;
    const isSecond = this.cursor === "sidebands" && this.at && !this.spacing;
    this.form.spacing.value = isSecond ? short(Math.abs(hz - this.at), 5) : "";
    if (!isSecond) this.form.at.value = short(hz, 7);
    this.draw();
  }

  open(id) {
    if (!this.choices.some(([choice]) => choice === Number(id))) {
      const cause = IS_LIVE ? "were thinned" : "are not in this file, but cfdiag serve shows them";
      this.form.problem.value = `The spectra of that reading ${cause}.`;
      return;
    }
    const address = new URL(location);
    if (IS_LIVE) address.searchParams.set("reading", id); else address.hash = `r${id}`;
    history.replaceState(null, "", address);
    this.form.reading.value = id;
    this.draw();
  }

  // One drawing waits for another, so that a slow answer cannot overwrite a later choice.
  draw() {
    this.card.ariaBusy = "true";
    const mine = this.drawing = this.drawing.then(async () => {
      this.form.problem.value = "";
      await plottingScript();
      await this.drawTrends();
      if (this.form.isConnected) await this.drawReading(await this.panel(this.form.reading.value));
    }).catch(error => { this.form.problem.value = error.message; })
      .then(() => { if (mine === this.drawing) this.card.ariaBusy = "false"; });
  }

  async drawTrends() {
    const holder = this.card.querySelector(".trends");
    if (holder && !this.trends.length) {
      const data = await unpacked(holder.dataset.trends);
      this.trends = data.shown.map(name => new Trend(holder, data, name, id => this.open(id)));
    }
    for (const trend of this.trends) if (trend.area.layout?.width !== trend.area.clientWidth) await trend.draw();
  }

  async drawReading(panel) {
    const figures = [...panel.querySelectorAll("figure")], {channel, spacing} = this.form;
    if (!panel.classList.contains("shown")) {
      const names = [...new Set(figures.map(({dataset}) => dataset.channel))];
      const chosen = names.includes(channel.value) ? channel.value : panel.querySelector(".figures").dataset.channel;
      channel.replaceChildren(...names.map(name => new Option(name, name, false, name === chosen)));
      channel.parentNode.hidden = names.length < 2;
      this.panels.append(panel);
      showOnly(panel, this.panels.querySelectorAll(".reading"));
    }
    spacing.parentNode.hidden = this.cursor !== "sidebands";
    for (const figure of figures) figure.hidden = figure.dataset.channel !== channel.value;
    const others = await Promise.all(this.laidOver().map(id => this.panel(id)));
    for (const figure of figures.filter(({hidden}) => !hidden)) {
      if (!this.plots.has(figure)) {
        const Kind = figure.dataset.kind === "waveform" ? Waveform : SpectrumPlot;
        this.plots.set(figure, new Kind(figure, await unpacked(figure.dataset.plot), this));
      }
      const plot = this.plots.get(figure);
      if (plot.current) plot.others = await this.linesLike(plot, figure, others);
      await plot.draw();
    }
  }

  // Picks the readings to compare with. A waterfall spreads them over one direction and sample rate.
  laidOver() {
    const [id, , setting] = this.choices.find(([choice]) => choice === Number(this.form.reading.value));
    if (this.over !== "waterfall") return Number(this.over) ? [this.over] : [];
    const alike = this.choices.filter(([, , other]) => other === setting).map(([choice]) => choice);
    const count = Math.min(alike.length, WATERFALL_ROWS);
    const spread = Array.from({length: count}, (_, n) => n + Math.round((alike.length - count) * (n / (count - 1 || 1)) ** 2));
    return spread.map(at => alike[at]).filter(other => other !== id);
  }

  async linesLike(plot, figure, panels) {
    if (this.over === "baseline") return plot.data.baseline ? [linesOf(plot.data.baseline)] : [];
    const age = panel => -this.choices.findIndex(([id]) => id === Number(panel.dataset.id)), found = [];
    plot.current.age = age(figure.closest(".reading"));
    for (const panel of panels) {
      const alike = [...panel.querySelectorAll(`figure[data-kind="${figure.dataset.kind}"]`)];
      const isOfOneChannel = new Set(alike.map(({dataset}) => dataset.channel)).size === 1 && this.form.channel.length === 1;
      const other = alike.find(({dataset}) => isOfOneChannel || dataset.channel === figure.dataset.channel);
      const stored = other && (await unpacked(other.dataset.plot)).current;
      if (stored && stored.unit === plot.current.unit && stored.lowHz === plot.current.lowHz) found.push({...linesOf(stored), age: age(panel)});
    }
    return found;
  }

  async panel(id) {
    const held = document.getElementById(`r${id}`) ?? this.fetched.get(String(id));
    if (held) return held;
    const answer = await fetch(`reading?id=${id}`);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!answer.ok) throw new Error(page.querySelector("p")?.textContent ?? answer.statusText);
    this.fetched.set(String(id), page.querySelector(".reading"));
    return this.fetched.get(String(id));
  }
}

function showOnly(wanted, all) {
  for (const node of all) node.classList.toggle("shown", node === wanted);
}

// The address says what is shown: the lists, or a machine, one of its points or one reading.
const views = new Map();
function showWhatIsAddressed() {
  const target = IS_LIVE ? document.querySelector("article") : document.getElementById(location.hash.slice(1));
  const article = target?.closest("article"), card = target?.closest(".card") ?? article?.querySelector(".card");
  const wasOnMachine = document.documentElement.classList.contains("on-machine");
  document.documentElement.classList.toggle("on-machine", Boolean(article));
  showOnly(article, document.querySelectorAll("article"));
  if (!article) return wasOnMachine && target?.scrollIntoView();
  showOnly(card, article.querySelectorAll(".card"));
  for (const tab of article.querySelectorAll(".tabs a")) tab.ariaCurrent = tab.dataset.point === card.id || null;
  if (!views.has(card)) views.set(card, new PointView(card));
  const view = views.get(card);
  if (target.matches(".reading")) view.form.reading.value = target.dataset.id;
  if (!IS_LIVE) scrollTo(0, 0);
  view.draw();
}

// Plotly takes a second to start. So a served page fetches it after loading, and then swaps each
// machine's content in without a reload.
let plotting;
const plottingScript = () => plotting ??= window.Plotly ?? new Promise((onload, onerror) =>
  document.head.append(element("script", {src: "plotly.js", onload, onerror})));

async function follow(event) {
  const link = event.target.closest("a[href^='machine?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const answer = await fetch(link.href).catch(() => null);
  if (!answer?.ok) return location.assign(link.href);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  history.pushState(null, "", link.href);
  for (const area of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(area);
  for (const part of ["header", "main"]) document.querySelector(part).replaceWith(page.querySelector(part));
  document.title = page.title;
  shownPath = location.pathname;
  views.clear();
  scrollTo(0, 0);
  showWhatIsAddressed();
}

let shownPath = location.pathname;
if (IS_LIVE) {
  addEventListener("click", follow);
  addEventListener("load", () => setTimeout(plottingScript, 200));
  addEventListener("popstate", () => [shownPath, location.pathname].some(path => path.endsWith("/machine")) && location.reload());
}

let drawnWidth = innerWidth;
document.documentElement.classList.add("scripted");
addEventListener("DOMContentLoaded", showWhatIsAddressed);
addEventListener("hashchange", showWhatIsAddressed);
addEventListener("resize", () => {
  if (drawnWidth !== innerWidth) views.get(document.querySelector("article.shown .card.shown"))?.draw();
  drawnWidth = innerWidth;
});

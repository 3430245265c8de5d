// Filters the planner's lists, and downloads the work list as a file.

const ON_THE_LIST = ["", "open", "acknowledged", "confirmed"];
// Unicode does not split these letters into a plain letter and an accent.
const PLAIN_LETTERS = {ł: "l", ø: "o", đ: "d", ð: "d", ı: "i", ħ: "h", ß: "ss", æ: "ae", œ: "oe", ς: "σ"};

function folded(text) {
  return text.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{Cf}\p{Dash}_]/gu, "")
    .replace(/[^ -~]/g, letter => PLAIN_LETTERS[letter] ?? letter);
}

function passes(row, {find, priority, fault, state}) {
  const text = folded(row.dataset.words).replace(/\s/g, ""), tags = row.dataset.tags.split("|");
  if (!folded(find).split(/\s+/).every(word => text.includes(word))) return false;
  return tags.some((_, at) => at % 3 === 0 && (!priority || tags[at] === priority)
    && (!fault || tags[at + 1] === fault) && (state ? tags[at + 2] === state : ON_THE_LIST.includes(tags[at + 2])));
}

function filter(form) {
  const wanted = Object.fromEntries(new FormData(form)), notice = document.getElementById("filtered");
  for (const row of document.querySelectorAll("[data-tags]")) row.hidden = !passes(row, wanted);
  const used = Object.entries(wanted).filter(([, value]) => value.trim());
  const shown = (section, noun) => {
    const rows = [...document.querySelectorAll(`${section} [data-tags]`)];
    const all = rows.filter(row => !row.hidden || passes(row, {find: ""}));
    return all.length ? [`${rows.filter(row => !row.hidden).length} of ${all.length} ${noun}`] : [];
  };
  const counts = [...shown("#work", "findings"), ...shown("#again", "points to measure again"), ...shown("#summary", "machines")];
  notice.hidden = !used.length;
  notice.firstChild.textContent = `Filtered by ${used.map(([name, value]) => name === "find" ? `“${value}”` : `${name} ${value}`).join(", ")}: ${counts.join(", ")}.`;
  const address = new URL(location);
  address.search = new URLSearchParams(used);
  history.replaceState(null, "", address);
}

// The file holds the rows that are shown. Its byte-order mark tells Excel that it is UTF-8.
function workListFile() {
  const lines = [...document.querySelectorAll("[data-csv]:not([hidden])")].map(row => `${row.dataset.csv.trimEnd()}\n`);
  return URL.createObjectURL(new Blob(["\ufeff", ...lines], {type: "text/csv"}));
}

addEventListener("DOMContentLoaded", () => {
  const form = document.getElementById("filters"), printing = document.getElementById("print");
  if (!form) return;
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (form.elements.namedItem(name)) form.elements.namedItem(name).value = value;
  }
  for (const choice of form.querySelectorAll("select")) choice.selectedIndex = Math.max(choice.selectedIndex, 0);
  form.hidden = printing.hidden = false;
  form.oninput = () => filter(form);
  form.onsubmit = event => event.preventDefault();
  printing.onclick = () => print();
  document.querySelector("#filtered button").onclick = () => { form.reset(); filter(form); };
  document.getElementById("download").onclick = ({target}) => {
    target.download = document.getElementById("filtered").hidden ? "work-list.csv" : "work-list-filtered.csv";
    target.href = workListFile();
  };
  if (location.search) filter(form);
});

"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
const SHAPES = new Set(["svg", "line", "polyline", "circle", "text"]);

// Children that are strings become text, never markup.
function make(tag, attributes = {}, ...children) {
  const node = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

const url = (path) => "./" + path.toWellFormed().split("/").map(encodeURIComponent).join("/");
const link = (path, text = path) => make("a", { href: url(path) }, text);
const picture = (path) => make("a", { href: url(path) }, make("img", { src: url(path), loading: "lazy", alt: "" }));
const shown = (value) => (typeof value === "number" && !Number.isInteger(value) ? +value.toPrecision(5) : value ?? "") + "";
const wanted = (...names) => names.join(" ").toLowerCase().includes($("#filter").value.toLowerCase());

// Only one page of a long list is in the document at a time.
function paged(section, items, size, draw, start = 0) {
  const button = (text, to) => {
    const node = make("button", { onclick: () => paged(section, items, size, draw, to) }, text);
    node.disabled = to < 0 || to >= items.length;
    return node;
  };
  const count = make("span", {}, `${start + 1} to ${Math.min(start + size, items.length)} of ${items.length}`);
  const controls = items.length > size ? [button("Previous", start - size), button("Next", start + size), count] : [];
  $(`${section} nav`).replaceChildren(...controls);
  draw(items.slice(start, start + size));
}

function energyCurve(energies) {
  if (energies.length < 2) return null;
  const low = Math.min(...energies), span = Math.max(...energies) - low || 1;
  const points = energies.map((e, n) => `${2 + (110 * n) / (energies.length - 1)},${34 - (32 * (e - low)) / span}`);
  const label = (y, value) => make("text", { x: 120, y }, `${Math.round(value).toLocaleString("en")} bits`);
  return make("svg", { width: 230, height: 38, class: "energy", role: "img", "aria-label": "energy by iteration" },
    make("polyline", { points: points.join(" "), fill: "none", stroke: COLOURS[0], "stroke-width": 1.5 }),
    label(11, energies[0]), label(35, energies.at(-1)));
}

function card(job) {
  const files = () => job.files.map((name) => link(`${job.place}/${name}`, name));
  const list = make("details", { ontoggle: () => list.children.length > 1 || list.append(...files()) },
    make("summary", {}, `${job.files.length} files`));
  return make("figure", {}, make("b", {}, job.point || "result"), job.previews && picture(job.previews[1]),
    make("figcaption", { class: job.error ? "error" : "" }, job.error ?? job.message),
    energyCurve(job.energies), job.error ? null : list);
}

function drawGallery() {
  const size = Math.max(1, Math.min(24, Math.floor(120 / data.inputs[0].jobs.length)));
  paged("#results", data.inputs.filter((input) => wanted(input.name)), size, (inputs) => {
    $("#gallery").replaceChildren(...inputs.map((input) => {
      const first = input.jobs.find((job) => job.previews), grid = make("div", { class: "grid" }, ...input.jobs.map(card));
      if (data.columns) grid.style.gridTemplateColumns = `repeat(${data.columns}, minmax(0, 1fr))`;
      const original = make("figure", {}, make("b", {}, "input"), first ? picture(first.previews[0]) : null);
      const kind = input.jobs.length > 1 ? "" : "single";
      return make("article", { class: kind }, make("h3", {}, input.name), make("div", { class: "input" }, original, grid));
    }));
  });
}

const keys = [...new Set(data.rows.flatMap((row) => Object.keys(row).filter((key) => (row[key] ?? "") !== "")))];
let sorted = { key: null, sign: 1 };

function drawTable() {
  const rows = data.rows.filter((row) => wanted(row.input, row.point)), { key, sign } = sorted;
  const words = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : words.compare(a, b));
  if (key) rows.sort((a, b) => (a[key] == null) - (b[key] == null) || sign * order(a[key], b[key]));
  const heading = (name) => make("th", {
    "aria-sort": name !== key ? "none" : sign > 0 ? "ascending" : "descending",
    onclick: () => { sorted = { key: name, sign: name === key ? -sign : 1 }; drawTable(); },
  }, name);
  const cell = (row, name) => make("td", { class: typeof row[name] === "number" ? "number" : name === "error" ? name : "" },
    row[name] && (name === "file" || name === "picture") ? link(row[name]) : shown(row[name]));
  paged("#rows", rows, 200, (some) => $("#table").replaceChildren(make("table", {},
    make("thead", {}, make("tr", {}, ...keys.map(heading))),
    make("tbody", {}, ...some.map((row) => make("tr", {}, ...keys.map((name) => cell(row, name))))))));
}

function drawChart(rows) {
  const [width, height, left, bottom] = [760, 480, 50, 44];
  const scale = (values, from, to) => {
    const low = Math.min(...values), span = Math.max(...values) - low || 1;
    return Object.assign((value) => from + (to - from) * (0.04 + (0.92 * (value - low)) / span), { low, high: low + span });
  };
  const x = scale(rows.map((row) => Math.log2(row.bpp)), left, width), y = scale(rows.map((row) => row.psnr), height - bottom, 0);
  const svg = make("svg", { viewBox: `0 0 ${width} ${height}` }), view = make("figure");
  const text = (at, words, more = {}) => svg.append(make("text", { x: at[0], y: at[1], "text-anchor": "middle", ...more }, words));
  const rule = (x1, y1, x2, y2) => svg.append(make("line", { x1, y1, x2, y2, stroke: "#e3e3e3" }));
  for (let n = Math.ceil(x.low); n <= x.high; n++) {
    rule(x(n), 0, x(n), height - bottom);
    text([x(n), height - bottom + 16], +(2 ** n).toPrecision(3) + "");
  }
  for (let step = y.high - y.low > 24 ? 5 : 2, n = Math.ceil(y.low / step) * step; n <= y.high; n += step) {
    rule(left, y(n), width, y(n));
    text([left - 14, y(n) + 4], n + "");
  }
  text([width / 2, height - 6], "bits per pixel");
  text([-height / 2, 12], "PSNR (dB)", { transform: "rotate(-90)" });
  const name = (row) => [row.series, row.point].filter(Boolean).join(", ");
  const show = (row) => view.replaceChildren(
    make("b", {}, `${name(row)}: ${row.bpp.toFixed(3)} bpp, ${row.psnr.toFixed(2)} dB`), picture(row.picture), link(row.file));
  // A codec that the sweep leaves unchanged has one curve.
  const curves = new Map();
  for (const series of new Set(rows.map(name))) {
    const own = rows.filter((row) => name(row) === series).sort((a, b) => a.bpp - b.bpp);
    const points = own.map((row) => `${x(Math.log2(row.bpp))},${y(row.psnr)}`).join(" ");
    curves.set(own[0].series + points, { own, points, label: curves.has(own[0].series + points) ? own[0].series : series });
  }
  [...curves.values()].forEach(({ own, points, label }, number) => {
    const colour = COLOURS[number % COLOURS.length];
    svg.append(make("polyline", { points, fill: "none", stroke: colour, "stroke-width": 2, "pointer-events": "none" }));
    text([left + 12, 18 + 17 * number], label, { "text-anchor": "start", style: `fill:${colour};font-weight:600` });
    for (const row of own) {
      const choose = () => show(row), at = { cx: x(Math.log2(row.bpp)), cy: y(row.psnr) };
      svg.append(make("circle", { ...at, r: 5, fill: colour, tabindex: 0, onmouseenter: choose, onfocus: choose }));
    }
  });
  show(rows[0]);
  $("#chart").replaceChildren(svg, view);
}

function drawCurves() {
  const rows = data.rows.filter((row) => row.picture && typeof row.psnr === "number" && wanted(row.input));
  const names = [...new Set(rows.map((row) => row.input))];
  $("#curves").hidden = !names.length;
  if (!names.length) return;
  const draw = () => drawChart(rows.filter((row) => row.input === names[menu.selectedIndex]));
  const menu = make("select", { onchange: draw, "aria-label": "Input" }, ...names.map((name) => make("option", {}, name)));
  $("#curves nav").replaceChildren(menu, make("span", {}, "Point at a file to see what it decodes to."));
  draw();
}

const jobs = data.inputs.flatMap((input) => input.jobs), failed = jobs.filter((job) => job.error).length;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
document.title = $("h1").textContent = `segpipe: ${data.title}`;
$("#status").append(`${counted(jobs.length, "job")} on ${counted(data.inputs.length, "input")}. `,
  failed ? make("b", { class: "error" }, `${failed} failed.`) : "");
$("#files").append(...["config.yaml", "results.csv", ...data.files.filter((name) => !name.includes("/"))].map((name) => link(name)));
$("#filter").oninput = () => { drawCurves(); drawGallery(); drawTable(); };
$("#filter").oninput();

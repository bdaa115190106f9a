"use strict";

// Names reach the page only as text nodes and attribute values, never as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// These write figures as the rest of the report does.
function bytes(n) {
  if (Math.abs(n) < 1024) return `${n} B`;
  let unit = 0;
  for (n /= 1024; Math.abs(n) >= 1023.5; n /= 1024) unit++;
  return `${n.toFixed(Math.abs(n) < 9.95 ? 1 : 0)} ${"KMGTPE"[unit]}iB`;
}
const change = (n) => (n > 0 ? "+" : "") + bytes(n);
const count = (n) => n.toLocaleString("en-US");
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const share = (part, whole) => (whole > 0 ? Math.min(part / whole, 1) : 0);

// A chart's legend shows the snapshot under the pointer, or the one that the arrow keys chose.
function setUpChart(figure) {
  const x = JSON.parse(figure.dataset.x);
  const times = JSON.parse(figure.dataset.times);
  const values = [...figure.querySelectorAll("[data-values]")].map((b) => [b, JSON.parse(b.dataset.values)]);
  const plot = figure.querySelector(".plot");
  const last = x.length - 1;
  let current = last;

  function show(index, reading = true) {
    current = Math.min(Math.max(index, 0), last);
    figure.classList.toggle("reading", reading);
    figure.querySelector(".moment").textContent = reading ? times[current] : "";
    fill(figure.querySelector(".cursor"), { x1: `${x[current]}%`, x2: `${x[current]}%` }, []);
    for (const [b, sizes] of values) b.textContent = sizes[current] || "unknown";
  }
  figure.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const at = (100 * (event.clientX - box.left)) / box.width;
    show(x.reduce((best, place, i) => (Math.abs(place - at) < Math.abs(x[best] - at) ? i : best), 0));
  });
  figure.addEventListener("keydown", (event) => {
    const index = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: last }[event.key];
    if (index === undefined || event.altKey) return;
    event.preventDefault();
    show(index);
  });
  for (const leaving of ["pointerleave", "blur"]) figure.addEventListener(leaving, () => show(last, false));
}

function setUpTabs(section, items, choose) {
  const buttons = items.map((item, i) => html("button", { click: () => select(i) }, item.title));
  function select(index) {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    choose(items[index]);
  }
  section.querySelector(".tabs").append(...buttons);
  select(0);
}

// Lists start short and grow on request, so that the page never holds thousands of rows.
const firstRows = 15;
const moreRows = 200;

function showStatus(section, text, onMore) {
  const more = onMore ? [" ", html("button", { click: onMore }, "Show more")] : [];
  section.querySelector(".status").replaceChildren(text, ...more);
}

// drawFlame draws a node and what lies below it, as far as it is wide enough to click.
function drawFlame(flame, top, open) {
  const rowHeight = 24;
  const maxRows = 18;
  const minPixels = 4;
  const pixels = flame.getBoundingClientRect().width;
  const frames = [];
  let rows = 0;
  let colours = 0;

  function add(node, left, width, row, colour) {
    rows = Math.max(rows, row + 1);
    const title = [node.name, bytes(node.bytes), node.detail].filter(Boolean).join("\n");
    const label = width * pixels > 40 ? [svg("text", { x: 6, y: 16 }, `${node.name} ${bytes(node.bytes)}`)] : [];
    const place = { x: `${100 * left}%`, width: `${100 * width}%`, y: row * rowHeight, height: rowHeight };
    frames.push(
      svg("svg", { ...place, class: colour, click: () => open(row === 0 ? node.parent ?? node : node) },
        svg("title", {}, title), svg("rect", { width: "100%", height: "100%", rx: 4 }), ...label),
    );
    if (row + 1 === maxRows) return;
    (node.children ?? []).forEach((child, i) => {
      const childWidth = width * share(child.bytes, node.bytes);
      // A branch keeps one colour until it forks into parts of some size.
      const forks = !colour || (i > 0 && childWidth > 0.05);
      if (childWidth * pixels >= minPixels) add(child, left, childWidth, row + 1, forks ? `branch${colours++ % 4}` : colour);
      left += childWidth;
    });
  }
  add(top, 0, 1, 0, "");
  flame.setAttribute("height", rows * rowHeight);
  flame.replaceChildren(...frames);
}

// flatten links each node to its parent, and lists them all.
function flatten(node, all = []) {
  for (const child of node.children ?? []) {
    child.parent = node;
    all.push(child);
    flatten(child, all);
  }
  return all;
}

function branchRow(node, total, open) {
  const part = share(node.bytes, total);
  return html("button", { class: node.children ? "parent" : "", style: `--share: ${100 * part}%`, click: open },
    html("span", {}, html("code", {}, node.name), " ", html("small", {}, node.detail ?? "")),
    html("span", { class: "rate" }, node.change ? change(node.change) : ""),
    html("b", {}, bytes(node.bytes)),
    html("span", { class: "share" }, percent(part)));
}

// The flame graph is for the pointer. The list under it offers the same to the keyboard.
function setUpTrees(section, trees) {
  const [search, list, crumbs, flame] = ["input", ".branches", ".crumbs", ".flame"].map((s) => section.querySelector(s));
  let tree, current, listed;

  function showList(limit = firstRows) {
    const text = search.value.trim().toLowerCase();
    const matches = (node) => `${node.name} ${node.detail ?? ""}`.toLowerCase().includes(text);
    listed = text ? tree.nodes.filter(matches) : current.children ?? [];
    list.replaceChildren(...listed.slice(0, limit).map((node) => branchRow(node, tree.top.bytes, () => open(node))));
    const empty = text ? "No name matches." : [`Nothing below ${current.name}.`, current.detail].filter(Boolean).join(" ");
    const status = listed.length > limit ? `The largest ${limit} of ${count(listed.length)}.` : listed.length ? "" : empty;
    showStatus(section, status, listed.length > limit && (() => {
      showList(limit + moreRows);
      list.children[limit].focus();
    }));
  }
  function show(node) {
    current = node;
    const path = [];
    for (let n = node; n; n = n.parent) path.unshift(n);
    crumbs.replaceChildren(...path.map((n) => html("button", { click: () => open(n) }, n.name)));
    drawFlame(flame, node, open);
    showList();
  }
  function open(node) {
    const from = current;
    search.value = "";
    show(node);
    (list.children[listed.indexOf(from)] ?? list.firstChild ?? crumbs.lastChild).focus({ preventScroll: true });
  }
  function onKey(event) {
    const row = event.target;
    const up = () => current.parent && open(current.parent);
    const action = {
      ArrowDown: () => row.nextSibling?.focus(),
      ArrowUp: () => row.previousSibling?.focus(),
      ArrowRight: () => row.click(),
      ArrowLeft: up,
      Escape: up,
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }
  for (const element of [list, crumbs]) element.addEventListener("keydown", onKey);
  search.addEventListener("input", () => showList());
  addEventListener("resize", () => drawFlame(flame, current, open));
  setUpTabs(section, trees, (chosen) => {
    tree = chosen;
    tree.nodes ??= flatten(tree.top).sort((a, b) => b.bytes - a.bytes);
    section.querySelector(".hint").textContent = `${tree.about} Click to go in, or use the arrow keys on the list.`;
    show(tree.top);
  });
}

function tableRow(row, columns) {
  const formats = { bytes, count, change };
  const name = html("code", {}, row.name);
  const paths = row.paths?.map((path) => html("li", {}, html("code", {}, path)));
  return html("tr", {},
    html("td", {}, paths ? html("details", {}, html("summary", {}, name), html("ul", {}, ...paths)) : name),
    ...columns.map(({ unit, index }) => html("td", {}, row.values[index] === null ? "" : formats[unit](row.values[index]))));
}

function setUpTables(section, tables) {
  const [filter, head, body] = ["input", "thead", "tbody"].map((s) => section.querySelector(s));
  const byName = -1;
  let table, columns;

  function showRows(limit = firstRows) {
    const text = filter.value.trim().toLowerCase();
    const rows = table.rows.filter((row) => row.name.toLowerCase().includes(text));
    body.replaceChildren(...rows.slice(0, limit).map((row) => tableRow(row, columns)));
    const cut = table.total > table.rows.length ? ` The smallest ${count(table.total - table.rows.length)} are not in this file.` : "";
    const status = rows.length ? `${count(Math.min(limit, rows.length))} of ${count(rows.length)}.` : "No name matches.";
    showStatus(section, status + cut, rows.length > limit && (() => {
      showRows(limit + moreRows);
      fill(body.children[limit], { tabindex: -1 }, []).focus();
    }));
  }
  function sort(cell, index) {
    const order = cell.getAttribute("aria-sort");
    const ascending = order ? order === "descending" : index === byName;
    for (const th of head.querySelectorAll("th")) th.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const key = (row) => (index === byName ? row.name : row.values[index]);
    // An unknown value comes last either way.
    table.rows.sort((a, b) => (key(a) === null) - (key(b) === null) || (ascending ? 1 : -1) * ((key(a) > key(b)) - (key(a) < key(b))));
    showRows();
  }
  function heading({ header, index }) {
    const cell = html("th", {}, html("button", { click: () => sort(cell, index) }, header));
    return cell;
  }
  filter.addEventListener("input", () => showRows());
  setUpTabs(section, tables, (chosen) => {
    table = chosen;
    columns = table.columns
      .map((column, index) => ({ ...column, index }))
      .filter(({ index }) => index === table.sortBy || table.rows.some((row) => row.values[index]));
    const cells = columns.map(heading);
    head.replaceChildren(html("tr", {}, heading({ header: table.nameHeader, index: byName }), ...cells));
    sort(cells[columns.findIndex(({ index }) => index === table.sortBy)], table.sortBy);
  });
}

document.querySelectorAll(".chart").forEach(setUpChart);
const data = JSON.parse(document.getElementById("data")?.textContent ?? "{}");
if (data.trees?.length) setUpTrees(document.getElementById("trees"), data.trees);
if (data.tables?.length) setUpTables(document.getElementById("tables"), data.tables);

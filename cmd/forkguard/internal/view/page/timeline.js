"use strict";
// One canvas holds only the rows in view, so the page's cost does not grow with the run.
// Names reach the page through fillText and textContent alone.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = byId("rows"), canvas = byId("chart"), tip = byId("tip"), pen = canvas.getContext("2d");
const AXIS = 40, ROW = 20, MARGIN = 12;
const START = 0, LENGTH = 1, NAME = 2, OUTCOME = 3, PID = 4, FIELDS = 5;
const KNOWN = ["ok", "changed", "skipped", "failed", "unreachable", "cancelled"];
const isFailure = data.outcomes.map((outcome) => outcome === "failed" || outcome === "unreachable");
const colourName = (outcome) => (KNOWN.includes(outcome) ? outcome : "cancelled");

let hosts = [], from = 0, to = data.length, drag = null, labels = 0, width = 0;

for (const host of data.hosts) {
  host.busy = 0;
  host.trouble = host.incidents.some((mark) => mark[2]) ? 3 : Math.min(host.incidents.length, 1);
  for (let i = 0; i < host.tasks.length; i += FIELDS) {
    host.busy += host.tasks[i + LENGTH];
    if (isFailure[host.tasks[i + OUTCOME]]) host.trouble = Math.max(host.trouble, 2);
  }
}
const collator = new Intl.Collator(undefined, { numeric: true });
data.hosts.sort((a, b) => collator.compare(a.name, b.name));
const longestName = data.hosts.reduce((most, host) => Math.max(most, host.name.length), 6);

const xOf = (time) => labels + ((time - from) / (to - from)) * (width - labels - MARGIN);
const timeOf = (x) => from + ((x - labels) / (width - labels - MARGIN)) * (to - from);

function clock(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const hours = Math.floor(ms / 3600000), minutes = Math.floor(ms / 60000) % 60, seconds = (ms % 60000) / 1000;
  return (hours ? `${hours}h` : "") + (minutes ? `${minutes}m` : "") + (seconds ? `${+seconds.toFixed(3)}s` : "");
}

function clipped(text, x, y, room) {
  let kept = text.slice(0, 200);
  while (kept.length > 1 && pen.measureText(kept).width > room) kept = kept.slice(0, -2) + "…";
  pen.fillText(kept, x, y);
}

function drawHost(host, y, colours) {
  const tasks = host.tasks;
  // Failures go last and wider, so that no neighbour hides one.
  for (const failures of [false, true]) {
    let painted = -Infinity;
    for (let i = 0; i < tasks.length && tasks[i + START] <= to; i += FIELDS) {
      const end = tasks[i + START] + tasks[i + LENGTH];
      if (end < from || isFailure[tasks[i + OUTCOME]] !== failures) continue;
      const left = Math.max(Math.round(xOf(tasks[i + START])), labels), right = Math.min(Math.round(xOf(end)), width);
      if (Math.max(right, left + 1) <= painted) continue;
      const size = Math.max(right - left - (right - left > 3), failures ? 3 : 1);
      pen.fillStyle = colours[colourName(data.outcomes[tasks[i + OUTCOME]])];
      pen.fillRect(left, y + 3, size, ROW - 6);
      painted = left + size;
      if (size < 60) continue;
      pen.fillStyle = failures ? colours.paper : "#10151a";
      clipped(data.names[tasks[i + NAME]], left + 4, y + ROW / 2, size - 8);
    }
  }
  for (const [at, , verdict] of host.incidents.filter(([at]) => at >= from && at <= to)) {
    pen.fillStyle = verdict ? colours.failed : colours.notice;
    pen.strokeStyle = colours.paper;
    const diamond = new Path2D(`M${xOf(at)} ${y + 1}l7 9l-7 9l-7-9z`);
    pen.fill(diamond);
    pen.stroke(diamond);
  }
  pen.fillStyle = host.trouble > 1 ? colours.failed : colours.ink;
  clipped(host.name, 10, y + ROW / 2, labels - 20);
}

function drawAxis(height, colours) {
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];
  const least = ((to - from) * 100) / (width - labels);
  const step = steps.find((candidate) => candidate >= least) || Math.ceil(least / 36e5) * 36e5;
  pen.fillStyle = colours.shade;
  pen.fillRect(0, 0, width, AXIS);
  pen.fillStyle = colours.quiet;
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
    pen.fillRect(Math.round(xOf(at)), AXIS - 16, 1, 16);
    if (xOf(at) + pen.measureText(clock(at)).width + 4 < width) pen.fillText(at ? clock(at) : "0", xOf(at) + 4, AXIS - 9);
  }
  data.plays.forEach((play, n) => {
    const left = Math.max(xOf(play.at), labels), right = Math.min(xOf(data.plays[n + 1]?.at ?? to), width);
    if (right - left < 4) return;
    pen.fillStyle = colours.rule;
    if (play.at >= from) pen.fillRect(Math.round(left), 0, 1, height);
    pen.fillStyle = colours.ink;
    if (right - left > 30) clipped(play.name, left + 4, 12, right - left - 8);
  });
}

function draw() {
  byId("spacer").style.height = `${AXIS + Math.max(hosts.length, 1) * ROW}px`;
  const height = rows.clientHeight, style = getComputedStyle(document.documentElement);
  const names = [...KNOWN, "paper", "shade", "ink", "quiet", "rule", "notice"];
  const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  width = rows.clientWidth;
  labels = Math.round(Math.min(longestName * 7.5 + 24, width / 4));
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  for (let n = Math.floor(rows.scrollTop / ROW); n < hosts.length; n++) {
    const y = AXIS + n * ROW - rows.scrollTop;
    if (y > height) break;
    pen.fillStyle = n % 2 ? colours.shade : colours.paper;
    pen.fillRect(0, y, width, ROW);
    drawHost(hosts[n], y, colours);
  }
  drawAxis(height, colours);
  if (drag) {
    pen.fillStyle = `${colours.notice}33`;
    pen.fillRect(drag.from, 0, drag.to - drag.from, height);
  }
  byId("shown").textContent = `${hosts.length} of ${data.hosts.length} hosts, ${from ? clock(Math.round(from)) : 0} to ${clock(Math.round(to))}`;
}

function show(start, end) {
  const length = Math.min(Math.max(end - start, 10), data.length);
  from = Math.min(Math.max(start, 0), data.length - length);
  to = from + length;
  draw();
}

function arrange() {
  const wanted = byId("filter").value.trim().toLowerCase(), order = byId("order").value;
  hosts = data.hosts.filter((host) => host.name.toLowerCase().includes(wanted));
  if (order !== "name") hosts.sort((a, b) => b[order] - a[order]);
  rows.scrollTop = 0;
  draw();
}

// What is under the pointer: an incident's element, or else the nearest task's description.
function pointedAt(event) {
  const host = event.offsetY > AXIS && hosts[Math.floor((event.offsetY - AXIS + rows.scrollTop) / ROW)];
  if (!host) return {};
  if (event.offsetX < labels) return { text: `${host.name}\n${host.tasks.length / FIELDS} tasks, ${clock(host.busy)} in all` };
  const mark = host.incidents.findLast(([at]) => Math.abs(xOf(at) - event.offsetX) <= 7);
  if (mark) {
    const incident = byId(`incident-${mark[1]}`);
    return { incident, text: incident.querySelector("summary").textContent };
  }
  let nearest = 3, text;
  for (let i = 0, tasks = host.tasks; i < tasks.length; i += FIELDS) {
    const gap = Math.max(xOf(tasks[i + START]) - event.offsetX, event.offsetX - xOf(tasks[i + START] + tasks[i + LENGTH]));
    if (gap >= nearest) continue;
    nearest = gap;
    const [start, length, name, outcome, pid] = [START, LENGTH, NAME, OUTCOME, PID].map((field) => tasks[i + field]);
    text = `${data.names[name]}\n${host.name}: ${data.outcomes[outcome]} in ${clock(length)}\nfrom +${clock(start)}${pid ? `, pid ${pid}` : ""}`;
  }
  return { text };
}

canvas.onpointerdown = (event) => { drag = { from: event.offsetX, to: event.offsetX }; };
canvas.onpointermove = (event) => {
  const { text, incident } = drag ? {} : pointedAt(event);
  tip.hidden = !text;
  tip.textContent = text || "";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${event.clientY + 16}px`;
  canvas.style.cursor = incident ? "pointer" : "crosshair";
  if (!drag) return;
  canvas.setPointerCapture(event.pointerId);
  drag.to = event.offsetX;
  draw();
};
canvas.onpointerup = (event) => {
  const [left, right] = [drag?.from ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
  drag = null;
  if (right - left > 4) return show(timeOf(Math.max(left, labels)), Math.min(timeOf(right), to));
  draw();
  const { incident } = pointedAt(event);
  if (!incident) return;
  incident.open = true;
  incident.scrollIntoView({ block: "start" });
};
canvas.onpointercancel = () => { drag = null; draw(); };
canvas.onpointerleave = () => { tip.hidden = true; };

const pan = (share) => show(from + (to - from) * share, to + (to - from) * share);
rows.addEventListener("wheel", (event) => {
  if (!event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
  event.preventDefault();
  pan((event.deltaX || event.deltaY) / width);
}, { passive: false });
rows.onkeydown = (event) => pan({ ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key] || 0);
byId("zoom-in").onclick = () => show(from + (to - from) / 4, to - (to - from) / 4);
byId("zoom-out").onclick = () => show(from - (to - from) / 2, to + (to - from) / 2);
byId("zoom-all").onclick = () => show(0, data.length);
byId("filter").oninput = byId("order").onchange = arrange;
rows.onscroll = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = draw;

const keys = KNOWN.filter((outcome) => data.outcomes.includes(outcome)).map((outcome) => ["■", outcome, outcome]);
for (const [shape, colour, label] of [...keys, ["◆", "failed", "failed by forkguard"], ["◆", "notice", "notice"]]) {
  const entry = document.createElement("span"), swatch = document.createElement("i");
  swatch.textContent = shape;
  swatch.style.color = `var(--${colour})`;
  entry.append(swatch, label);
  byId("legend").append(entry, " ");
}
arrange();

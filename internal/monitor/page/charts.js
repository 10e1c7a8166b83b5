// The four figures at the top, each over its recent history.

/** @import {Point} from "./types.js" */
import { html, svg } from "./dom.js";
import { clock, short, span } from "./format.js";

const WIDTH = 300;
const HEIGHT = 72;

/** @typedef {{field: "events" | "results" | "backlog" | "delay", title: string, unit: string, format: (n: number) => string}} Series */

/** @type {Series[]} */
const SERIES = [
  { field: "events", title: "Events in", unit: "a second", format: short },
  { field: "results", title: "Results out", unit: "a second", format: short },
  { field: "backlog", title: "Backlog", unit: "records", format: short },
  { field: "delay", title: "Watermark delay", unit: "", format: span },
];

/** @param {Point[]} points */
export function charts(points) {
  return SERIES.map((series) => chart(series, points));
}

/**
 * @param {Series} series
 * @param {Point[]} points
 */
function chart({ field, title, unit, format }, points) {
  const top = roundUp(Math.max(0, ...points.map((point) => point[field] ?? 0)));
  const times = points.map((point) => Date.parse(point.at));
  const duration = Math.max(times[times.length - 1] - times[0], 1);
  const xs = times.map((time) => (WIDTH * (time - times[0])) / duration);
  const ys = points.map((point) => (point[field] === null ? null : HEIGHT * (1 - point[field] / top)));
  const figure = html("div.figure");
  /** @type {(index: number, note: string) => void} */
  const showFigure = (index, note) => {
    const amount = points[index]?.[field] ?? null;
    figure.replaceChildren(amount === null ? "–" : format(amount), html("small", note));
  };
  showFigure(points.length - 1, unit);

  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
    svg("path", { class: "grid", d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}` }), ...curves(xs, ys));
  const card = html(`section.card.chart.${field}`, html("h2", title), figure, html("span.top", format(top)), plot);
  if (points.length === 0) return card;

  plot.addEventListener("pointermove", (event) => {
    const x = (WIDTH * event.offsetX) / plot.clientWidth;
    const index = Math.max(xs.findLastIndex((other) => other <= x), 0);
    showFigure(index, `at ${clock(times[index])}`);
  });
  plot.addEventListener("pointerleave", () => showFigure(points.length - 1, unit));
  card.append(html("div.axis", html("span", clock(times[0])), html("span", clock(times[times.length - 1]))));
  return card;
}

/**
 * Draws a line with its area for each unbroken run of values.
 * @param {number[]} xs
 * @param {(number | null)[]} ys
 */
function curves(xs, ys) {
  /** @type {[number, number][][]} */
  const runs = [[]];
  ys.forEach((y, i) => (y === null ? runs.push([]) : runs[runs.length - 1].push([xs[i], y])));
  return runs.filter((run) => run.length > 1).flatMap((run) => {
    const line = `M${run.join("L")}`;
    return [svg("path", { class: "area", d: `${line}V${HEIGHT}H${run[0][0]}Z` }), svg("path", { class: "line", d: line })];
  });
}

/**
 * Gives a round number a little above the highest value.
 * @param {number} highest
 */
function roundUp(highest) {
  const wanted = Math.max(highest * 1.1, 1);
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * ([1, 1.5, 2, 3, 5].find((step) => step * power >= wanted) ?? 10);
}

// A chart of lines over time. It shows each line's latest value, or the one under the pointer.

import { html, patch, svg } from "./dom.js";
import { clock, dateTime } from "./format.js";

const WIDTH = 300;
const HEIGHT = 72;
const DAY_MS = 86_400_000;

/** @typedef {{time: number, value: ?number}} Sample a time in milliseconds, and null where the line breaks */
/** @typedef {{name: string, samples: Sample[]}} Line its samples are in order of time */

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {Line[]} lines one with no name has its value shown large; others share a legend
 * @property {(value: number) => string} format
 * @property {string} [unit]
 * @property {boolean} [dots] marks each sample
 * @property {boolean} [fitted] scales to the values, and not from zero
 */

/**
 * @param {Chart} model
 * @param {...string} classes
 */
export const chart = (model, ...classes) => Object.assign(html(["line-chart", ...classes].join(".")), { model });

class LineChart extends HTMLElement {
  /** @type {Chart} */
  #model = { title: "", lines: [], format: String };
  /** @type {?number} how far across the plot the pointer is, from 0 to 1 */
  #pointer = null;

  constructor() {
    super();
    this.addEventListener("pointermove", ({ clientX }) => {
      const { left, width } = this.getBoundingClientRect();
      this.#pointer = (clientX - left) / width;
      this.#draw();
    });
    this.addEventListener("pointerleave", () => {
      this.#pointer = null;
      this.#draw();
    });
  }

  get model() {
    return this.#model;
  }

  set model(model) {
    this.#model = model;
    this.#draw();
  }

  #draw() {
    const { title, lines, format, dots, fitted } = this.#model;
    const samples = lines.flatMap((line) => line.samples);
    const [times, values] = [samples.map(({ time }) => time), samples.map(({ value }) => value ?? 0)];
    const [first, last] = [Math.min(...times), Math.max(...times)];
    const [bottom, top] = rangeOf(fitted && values.length > 0 ? values : [0, ...values]);
    /** @param {number} time */
    const x = (time) => (last > first ? (WIDTH * (time - first)) / (last - first) : WIDTH);
    /** @param {number} value */
    const y = (value) => (HEIGHT * (top - value)) / (top - bottom);
    const pointed = this.#pointer === null || times.length === 0 ? null : nearest(times, first + this.#pointer * (last - first));
    const timeText = Date.now() - first < DAY_MS ? clock : dateTime;

    const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title },
      svg("path", { class: "grid", d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}` }),
      svg("path", { class: "cursor", d: pointed === null ? "" : `M${x(pointed)} 0V${HEIGHT}` }),
      ...lines.map((line, i) => svg("g", { class: toneOf(line, i) }, ...paths(line, x, y, dots))));
    patch(this, [
      html("h3", title), readout(this.#model, pointed, timeText),
      html("span.scale", bottom !== 0 ? `${format(bottom)} to ${format(top)}` : format(top)), plot,
      html("div.axis", ...(times.length > 0 ? [first, last] : []).map((time) => html("span", timeText(time)))),
    ]);
  }
}

customElements.define("line-chart", LineChart);

/** @type {(line: Line, index: number) => string} */
const toneOf = ({ name }, index) => (name ? `series-${index % 6}` : "series");

/** @type {(times: number[], wanted: number) => number} */
const nearest = (times, wanted) => times.reduce((best, time) => (Math.abs(time - wanted) < Math.abs(best - wanted) ? time : best));

/**
 * @param {Chart} model
 * @param {?number} pointed the time under the pointer
 * @param {(time: number) => string} timeText
 */
function readout({ lines, format, unit = "" }, pointed, timeText) {
  const note = html("small", pointed === null ? unit : `at ${timeText(pointed)}`);
  const texts = lines.map(({ samples }) => {
    const value = samples.findLast(({ time }) => pointed === null || time === pointed)?.value ?? null;
    return value === null ? "–" : format(value);
  });
  if (lines.length === 1 && !lines[0].name) return html("div.figure", texts[0], note);
  return html("div.legend", ...lines.map((line, i) => html(`span.${toneOf(line, i)}`, `${line.name} `, html("b", texts[i]))), note);
}

/**
 * @param {Line} line
 * @param {(time: number) => number} x
 * @param {(value: number) => number} y
 * @param {boolean} [dots]
 */
function paths({ name, samples }, x, y, dots) {
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const { time, value } of samples) {
    if (value === null) runs.push([]);
    else runs[runs.length - 1].push([x(time), y(value)]);
  }
  return runs.filter((run) => run.length > 0).flatMap((run) => {
    const line = `M${run.join("L")}`;
    return [
      svg("path", { class: "area", d: name ? "" : `${line}V${HEIGHT}H${run[0][0]}Z` }),
      svg("path", { class: "line", d: line }),
      svg("path", { class: "dots", d: dots ? run.map((point) => `M${point}h0`).join("") : "" }),
    ];
  });
}

/**
 * Gives round numbers at or just beyond the lowest and the highest value.
 * @param {number[]} values
 */
function rangeOf(values) {
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const step = 10 ** Math.floor(Math.log10(highest - lowest || Math.abs(highest) || 2)) / 2;
  return [step * Math.floor(lowest / step), step * (Math.floor(highest / step) + 1)];
}

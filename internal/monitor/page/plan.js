// Draws the plan from left to right, each step one column past the furthest of its sources.

/** @import {Step} from "./types.js" */
import { html, svg } from "./dom.js";
import { bytes, short, whole } from "./format.js";

const BOX = { width: 196, height: 80 };
const GAP = { x: 70, y: 18 };

/** @typedef {{x: number, y: number}} Place */

/** @param {Step[]} steps */
export function planGraph(steps) {
  const places = layOut(steps);
  const width = Math.max(...places.map(({ x }) => x)) + BOX.width + 2;
  const height = Math.max(...places.map(({ y }) => y)) + BOX.height + 2;
  const edges = steps.flatMap((step, i) => step.sources.map((source) => edge(places[source], places[i], steps[source].rate)));
  const graph = svg("svg", { viewBox: `-1 -1 ${width} ${height}`, role: "img", "aria-label": "The plan" },
    ...edges, ...steps.map((step, i) => box(step, places[i])));
  // It shrinks to fit as long as it stays legible, and then scrolls.
  Object.assign(graph.style, { maxWidth: `${width}px`, minWidth: `${0.75 * width}px` });
  return graph;
}

/**
 * Keeps a step level with its first source unless that row is taken.
 * @param {Step[]} steps
 * @returns {Place[]}
 */
function layOut(steps) {
  /** @type {{column: number, row: number}[]} */
  const cells = [];
  for (const { sources } of steps) {
    const column = Math.max(-1, ...sources.map((source) => cells[source].column)) + 1;
    let row = cells[sources[0]]?.row ?? 0;
    while (cells.some((cell) => cell.column === column && cell.row === row)) row++;
    cells.push({ column, row });
  }
  return cells.map(({ column, row }) => ({ x: column * (BOX.width + GAP.x), y: row * (BOX.height + GAP.y) }));
}

/**
 * @param {Place} from
 * @param {Place} to
 * @param {number} rate
 */
function edge(from, to, rate) {
  const [x, y, endY] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
  const bend = to.x - GAP.x / 2;
  const line = `M${x} ${y}H${to.x - GAP.x}C${bend} ${y} ${bend} ${endY} ${to.x - 8} ${endY}h6m-6 -5l6 5l-6 5`;
  return svg("g", { class: rate > 0 ? "edge flowing" : "edge" },
    svg("path", { d: line }), svg("text", { x: x + GAP.x / 2 - 3, y: y - 9 }, `${short(rate)}/s`));
}

/**
 * @param {Step} step
 * @param {Place} place
 */
function box(step, { x, y }) {
  const notes = [step.stateBytes > 0 && `${bytes(step.stateBytes)} of state`, step.errors > 0 && `${whole(step.errors)} errors`];
  const card = html(step.errors > 0 ? "div.step.failing" : "div.step",
    html("b", step.name), html("span.detail", step.details[0] ?? ""),
    html("span.note", notes.filter(Boolean).join(", ") || `${short(step.rate)} rows/s`));
  card.title = [step.name, ...step.details].join("\n");
  return svg("foreignObject", { x, y, ...BOX }, card);
}

// The dashboard's figures and tables.

/** @import {Advice, Choice, Letter, Level, Overview, Point, Run} from "./types.js" */
import { chart } from "./chart.js";
import { html, svg } from "./dom.js";
import { bytes, dateTime, short, span, whole } from "./format.js";
import { badge, table } from "./table.js";

/** @type {Record<string, Level>} */
const LEVELS = {
  running: "healthy", done: "healthy", refused: "warning",
  blocked: "stopped", retrying: "stopped", "no owner": "stopped", failed: "stopped",
};

/** @param {string} state */
const stateBadge = (state) => badge(state, LEVELS[state] ?? "waiting");

/** @type {{field: "events" | "results" | "backlog" | "delay", title: string, unit: string, format: (n: number) => string, tone: string}[]} */
const FIGURES = [
  { field: "events", title: "Events in", unit: "a second", format: short, tone: "sea" },
  { field: "results", title: "Results out", unit: "a second", format: short, tone: "green" },
  { field: "backlog", title: "Backlog", unit: "records", format: short, tone: "amber" },
  { field: "delay", title: "Watermark delay", unit: "", format: span, tone: "violet" },
];

/** @param {Point[]} points */
export function figureCharts(points) {
  return FIGURES.map(({ field, tone, ...labels }) => {
    const samples = points.map((point) => ({ time: Date.parse(point.at), value: point[field] }));
    return html("section.card", chart({ ...labels, lines: [{ name: "", samples }] }, tone));
  });
}

/** @param {Overview} overview */
export function partitionTable({ partitions = [], tasks = [], at }) {
  const today = dateTime(at).slice(0, 11);
  const rows = partitions.map((p) => [
    html("span", `${p.input} `, html("b", String(p.partition)), " ", ...(p.mark ? [badge(p.mark, "warning")] : [])),
    tasks[p.task].owner || "–",
    p.delay === null ? p.watermark : dateTime(p.watermark).replace(today, ""),
    p.delay === null ? "–" : span(p.delay),
    whole(p.backlog),
  ]);
  return table([["Partition", "prose"], ["Owner", "minor"], ["Watermark", "minor"], ["Delay", "number"], ["Backlog", "number"]], rows);
}

/** @param {Overview} overview */
export function taskTable({ tasks = [], at }) {
  /** @param {string} time */
  const ago = (time) => `${span(Math.max(Math.round((Date.parse(at) - Date.parse(time)) / 1000), 0))} ago`;
  const rows = tasks.map((task) => [
    html("b", task.name), stateBadge(task.state), task.owner || "–",
    task.checkpointAt ? `${ago(task.checkpointAt)}, ${bytes(task.checkpointBytes)}` : "none yet",
  ]);
  return table(["Task", "State", ["Owner", "minor"], ["Checkpoint", "number"]], rows);
}

/**
 * @param {Letter[]} letters
 * @param {boolean} stored shows when each was
 */
export function letterList(letters, stored = true) {
  if (letters.length === 0) return [html("p.empty", "None. Records and rows that cannot be used show here.")];
  return letters.map((letter) => html("div.letter",
    html("div.origin", badge(letter.reason, "stopped"), html("span", letter.source), html("time", stored ? dateTime(letter.time) : "")),
    html("p", letter.detail), html("code", letter.payload)));
}

/** @param {Advice} advice */
export function adviceTables({ summary, tables, block }) {
  return [
    html("p.wide", summary),
    ...tables.map(({ setting, delays, choices }) =>
      table([[setting, "prose"], "Past it", ["Events", "number"], [`Delay, ${delays}`, "number", "minor"]], choices.map(choiceRow))),
    html("div", html("h3", "Advised, for the job file"), html("pre", block)),
  ];
}

/** @param {Choice} choice */
function choiceRow({ value, caught, count, fraction, delay, current, advised }) {
  const bar = svg("svg", { class: "bar", "aria-hidden": "true" },
    svg("rect", { height: "100%", width: `${fraction > 0 ? Math.max(100 * fraction, 4) : 0}%` }));
  const marks = [...(current ? [" ", badge("current", "waiting")] : []), ...(advised ? [" ", badge("advised", "healthy")] : [])];
  return [html("span", html("b", value), ...marks), html("span", bar, caught), count, delay];
}

/** @param {Run[]} runs */
export function runTable(runs) {
  const rows = runs.map((run) => [
    html("span", html("b", run.trigger), ` ${run.id}`), stateBadge(run.state), html("span", html("code", run.interval), html("p", run.note)),
    whole(run.attempts), run.time ? dateTime(run.time) : "–",
  ]);
  return table(["Run", "State", ["Covers, and how it went", "prose"], ["Attempts", "number", "minor"], ["Time", "number", "minor"]], rows);
}

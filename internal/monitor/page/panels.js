// The tables of the page.

/** @import {Advice, Choice, Letter, Output, Overview, Run} from "./types.js" */
import { html, table } from "./dom.js";
import { bytes, clock, dateTime, span, whole } from "./format.js";

/** @type {Record<string, string>} */
const LEVELS = {
  running: "healthy", done: "healthy", succeeded: "healthy",
  blocked: "stopped", retrying: "stopped", "no owner": "stopped", failed: "stopped",
};

/** @type {(text: string, level?: string) => HTMLElement} */
const badge = (text, level = LEVELS[text] ?? "waiting") => html(`span.badge.${level}`, text);

/** @param {Overview} overview */
export function partitionTable({ partitions = [], tasks = [], at, verdict }) {
  // Some partition is always last, which is no cause for alarm in a healthy job.
  const mark = () => badge("holds time back", verdict.level === "healthy" ? "waiting" : "warning");
  const today = dateTime(at).slice(0, 11);
  const rows = partitions.map((p) => [
    html("span", `${p.input} `, html("b", String(p.partition)), ...(p.holding ? [mark()] : [])),
    tasks[p.task].owner || "–",
    p.delay === null ? p.watermark : dateTime(p.watermark).replace(today, ""),
    p.delay === null ? "–" : span(p.delay),
    whole(p.backlog),
  ]);
  return table(["Partition", "Owner", "Watermark", "Delay", "Backlog"], rows, [3, 4]);
}

/** @param {Overview} overview */
export function taskTable({ tasks = [], at }) {
  /** @param {string} time */
  const ago = (time) => `${span(Math.max(Math.round((Date.parse(at) - Date.parse(time)) / 1000), 0))} ago`;
  const rows = tasks.map((task) => [
    html("b", task.name), task.owner || "–", badge(task.state),
    task.checkpointAt ? `${ago(task.checkpointAt)}, ${bytes(task.checkpointBytes)}` : "none yet",
  ]);
  return table(["Task", "Owner", "State", "Checkpoint"], rows, [3]);
}

/** @param {Output} output */
export function resultTable({ name, written, rows }) {
  const columns = [...new Set(rows.flat().map((cell) => cell.column))];
  const cells = rows.map((row) => columns.map((column) => html("code", row.find((cell) => cell.column === column)?.text ?? "")));
  return html("div.output", html("h3", name, html("small", `${whole(written)} rows written`)),
    rows.length > 0 ? table(columns, cells) : html("p.empty", "None yet."));
}

/** @param {Letter[]} letters */
export function letterList(letters) {
  if (letters.length === 0) return [html("p.empty", "None. Records and rows that cannot be used show here.")];
  return letters.map((letter) => html("div.letter",
    html("div.origin", badge(letter.reason, "stopped"), html("span", letter.source), html("time", dateTime(letter.time))),
    html("p", letter.detail), html("code", letter.payload)));
}

/** @param {Advice} advice */
export function adviceTables({ tables, block }) {
  return [
    ...tables.map(({ setting, delays, choices }) =>
      html("div.scroll", table([setting, "Adjusted or dropped", `Delay, ${delays}`], choices.map(choiceRow)))),
    html("div", html("h3", "Advised, for the job file"), html("pre", block)),
  ];
}

/** @param {Choice} choice */
function choiceRow({ value, caught, fraction, delay, current, advised }) {
  const fill = html("i");
  fill.style.width = fraction > 0 ? `max(${100 * fraction}%, 2px)` : "0";
  const marks = [...(current ? [badge("current", "waiting")] : []), ...(advised ? [badge("advised", "healthy")] : [])];
  return [html("span", html("b", value), ...marks), html("span", html("span.bar", fill), caught), delay];
}

/** @param {Run[]} runs */
export function runTable(runs) {
  const rows = runs.map((run) => [html("b", run.trigger), run.interval, badge(run.state), whole(run.attempts), run.time ? dateTime(run.time) : "–"]);
  return table(["Trigger", "Interval", "State", "Attempts", "Time"], rows, [3, 4]);
}

/** @param {Overview} overview */
export function servedBy({ instance, at }) {
  return `from ${instance} at ${clock(at)} UTC`;
}

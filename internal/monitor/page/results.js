// An output's latest rows, and the charts of its recent values.

/** @import {Output} from "./types.js" */
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { counted, precise } from "./format.js";
import { badge, table } from "./table.js";

// More would hide the line.
const MOST_DOTS = 100;

/**
 * @param {Output} output
 * @param {string} writer who wrote the rows that are counted, or ""
 */
export function outputPanel({ name, written, rows, charts = [] }, writer) {
  return html("div.output",
    html("h3", name, html("small", `${counted(written, "row")} written ${writer}`)),
    resultCharts(charts),
    rows.length > 0 ? rowTable(rows) : html("p.empty", "None yet."));
}

/** @param {NonNullable<Output["charts"]>} charts */
export const resultCharts = (charts) => html("div.charts", ...charts.map(({ column, lines }) =>
  chart({ title: column, lines, format: precise, dots: lines.every(({ samples }) => samples.length <= MOST_DOTS), fitted: true }, "sea")));

/** @param {Output["rows"]} rows */
export function rowTable(rows) {
  const columns = [...new Set(rows.flatMap(({ cells }) => cells.map((cell) => cell.column)))];
  const [marked, keyed] = [rows.some(({ mark }) => mark), rows.some(({ key }) => key)];
  return table([...(marked ? ["State"] : []), ...columns, ...(keyed ? ["Redis key"] : [])], rows.map(({ cells, mark, key = "" }) => [
    ...(marked ? [mark ? badge(mark, mark === "rejected" ? "stopped" : "warning") : badge("final", "healthy")] : []),
    ...columns.map((column) => html("code", cells.find((cell) => cell.column === column)?.text ?? "")),
    ...(keyed ? [html(mark === "rejected" ? "span" : "code.key", key)] : []),
  ]));
}

// An output's latest rows, and the charts of its recent values.

/** @import {Output} from "./types.js" */
import { chart } from "./chart.js";
import { html } from "./dom.js";
import { counted, precise } from "./format.js";
import { badge, table } from "./table.js";

/**
 * @param {Output} output
 * @param {string} writer who wrote the rows that are counted, or ""
 */
export function outputPanel({ name, written, rows, charts = [] }, writer) {
  return html("div.output",
    html("h3", name, html("small", `${counted(written, "row")} written ${writer}`)),
    html("div.charts", ...charts.map(({ column, lines }) => chart({ title: column, lines, format: precise, dots: true, fitted: true }, "sea"))),
    rows.length > 0 ? rowTable(rows) : html("p.empty", "None yet."));
}

/** @param {Output["rows"]} rows */
export function rowTable(rows) {
  const columns = [...new Set(rows.flatMap(({ cells }) => cells.map((cell) => cell.column)))];
  const marked = rows.some(({ mark }) => mark);
  return table([...(marked ? ["State"] : []), ...columns], rows.map(({ cells, mark }) => [
    ...(marked ? [mark ? badge(mark, "warning") : badge("final", "healthy")] : []),
    ...columns.map((column) => html("code", cells.find((cell) => cell.column === column)?.text ?? "")),
  ]));
}

// The query, what it reads and writes, and the operators that run it.

/** @import {Overview, Operator} from "./types.js" */
import { html } from "./dom.js";
import { bytes, counted, short } from "./format.js";

/** @param {Overview} overview */
export function queryPanel({ query = "", connections = [] }) {
  const entries = connections.flatMap(({ verb, name, place }) => [html("dt", `${verb} `, html("b", name)), html("dd", html("code", place))]);
  return [html("pre", query.trim()), html("dl", ...entries)];
}

/**
 * Lists the operators from the top down. One that does not simply follow the operator above names its sources.
 * @param {Operator[]} operators
 * @param {boolean} totals shows each operator's rows so far, and not its rate
 */
export function operatorList(operators, totals) {
  return html("ol.operators", ...operators.map(({ name, details, sources, rows, rate, errors, stateBytes }, i) => {
    const follows = sources.includes(i - 1);
    const from = sources.length > Number(follows) ? [`from ${sources.map((source) => operators[source].name).join(" and ")}`] : [];
    const figures = [
      errors > 0 && counted(errors, "error"), stateBytes > 0 && `${bytes(stateBytes)} of state`,
      totals ? counted(rows, "row") : `${short(rate)} rows/s`,
    ];
    return html(`li.${errors > 0 ? "stopped" : "sea"}${follows ? ".follows" : ""}`,
      html("b", name), html("span.note", figures.filter(Boolean).join(" · ")), html("p", [...from, ...details].join("; ")));
  }));
}

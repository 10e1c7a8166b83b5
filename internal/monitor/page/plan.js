// The query, what it reads and writes, and the steps that run it.

/** @import {Overview, Step} from "./types.js" */
import { html } from "./dom.js";
import { bytes, counted, short } from "./format.js";

/** @param {Overview} overview */
export function queryPanel({ query = "", connections = [] }) {
  const entries = connections.flatMap(({ verb, name, place }) => [html("dt", `${verb} `, html("b", name)), html("dd", html("code", place))]);
  return [html("pre", query.trim()), html("dl", ...entries)];
}

/**
 * Lists the steps from the top down. One that does not simply follow the step above names its sources.
 * @param {Step[]} steps
 * @param {boolean} totals shows each step's rows so far, and not its rate
 */
export function stepList(steps, totals) {
  return html("ol.steps", ...steps.map(({ name, details, sources, rows, rate, errors, stateBytes }, i) => {
    const follows = sources.includes(i - 1);
    const from = sources.length > Number(follows) ? [`from ${sources.map((source) => steps[source].name).join(" and ")}`] : [];
    const figures = [
      errors > 0 && counted(errors, "error"), stateBytes > 0 && `${bytes(stateBytes)} of state`,
      totals ? counted(rows, "row") : `${short(rate)} rows/s`,
    ];
    return html(`li.${errors > 0 ? "stopped" : "sea"}${follows ? ".follows" : ""}`,
      html("b", name), html("span.note", figures.filter(Boolean).join(" · ")), html("p", [...from, ...details].join("; ")));
  }));
}

// The fields of the inputs, and the rows of an input, a step or an output.

/** @import {Input, Rows} from "./dev-types.js" */
import { html } from "./dom.js";
import { counted, whole } from "./format.js";
import { resultCharts, rowTable } from "./results.js";
import { table } from "./table.js";

/** @typedef {{kind: "input" | "step" | "output", name: string}} Tab */

/**
 * A button whose data is in attributes, so that it survives being patched.
 * @param {Record<string, string>} data
 * @param {...import("./dom.js").Child} children
 */
function button(data, ...children) {
  const element = html("button", ...children);
  Object.assign(element.dataset, data);
  return element;
}

/** @param {Input} input */
export function fieldPanel({ name, count, surveyed, fields = [] }) {
  const note = surveyed < count ? `in the first ${whole(surveyed)} of ${counted(count, "event")}` : `in ${counted(count, "event")}`;
  const rows = fields.map(({ name, sql, type, share, example }) => [button({ sql }, name), type, share, html("code", example)]);
  return html("div.output", html("h3", name, html("small", note)),
    rows.length > 0 ? table(["Field", "Type", ["Events", "number", "minor"], "Example"], rows) : html("p.empty", "The sample has no event that can be read."));
}

/**
 * @param {Tab} tab
 * @param {boolean} chosen
 */
export function tabButton(tab, chosen) {
  const element = button(tab, tab.name, html("small", tab.kind));
  element.setAttribute("aria-pressed", String(chosen));
  return element;
}

/**
 * @param {Rows} shown
 * @param {string} noun what its rows are
 */
export function rowsPanel({ place, count, keys, rows = [], charts = [], charted = 0 }, noun) {
  const parts = [
    keys && `${counted(keys, "key")} in all`,
    rows.length < count && `the table has the first ${whole(rows.length)}`,
    charts.length > 0 && charted < count && `the charts are of the first ${whole(charted)}`,
    rows.some(({ mark }) => mark === "incomplete") && "an incomplete row may lack events from outside the sample",
  ];
  const about = html("p.about", html("b", counted(count, noun)), ...(place ? [" · ", html("code", place)] : []), ...parts.filter(Boolean).map((part) => ` · ${part}`));
  return html("div.output", about, resultCharts(charts), ...(rows.length > 0 ? [rowTable(rows)] : []));
}

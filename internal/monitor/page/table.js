// Tables and their badges.

/** @import {Child} from "./dom.js" */
import { html } from "./dom.js";

/**
 * A heading, alone or with its cells' classes: "number" aligns right, "prose" wraps, and "minor" is left out on a phone.
 * @typedef {string | [string, ...("number" | "prose" | "minor")[]]} Column
 */

/**
 * @param {Column[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const described = columns.map((column) => [column].flat());
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const row = (tag, cells) => html("tr", ...cells.map((cell, i) => html([tag, ...described[i].slice(1)].join("."), cell)));
  const head = html("thead", row("th", described.map(([heading]) => heading)));
  const frame = html("div.scroll", html("table", head, html("tbody", ...rows.map((cells) => row("td", cells)))));
  frame.tabIndex = 0; // so that the keyboard can scroll it
  return frame;
}

/**
 * @param {string} text
 * @param {"healthy" | "waiting" | "warning" | "stopped"} level
 */
export const badge = (text, level) => html(`span.badge.${level}`, text);

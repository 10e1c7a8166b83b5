// A text area for a query, over a copy of its text that has colours, line numbers and the place of an error.

import { html, patch } from "./dom.js";

const KEYWORDS = `ALL AND APPLY AS ASC BETWEEN BY CASE CREATE CROSS DEFINE DESC DISTINCT DURATION ELSE END FROM FULL GROUP HAVING IN INNER INTO IS
  JOIN LEFT LIKE LIMIT MATCH_RECOGNIZE MEASURES NOT NULL ON OR ORDER OUTER OVER PARTITION PATTERN RIGHT SELECT TABLE THEN TIMESTAMP UNION WHEN WHERE WITH`;

// Each group's name is a class. The last takes whatever has no colour.
const TOKEN = new RegExp([
  String.raw`(?<comment>--.*|/\*[^]*?(?:\*/|$))`, String.raw`(?<text>'[^']*'?)`, String.raw`(?<numeral>\d[\d.]*)`,
  String.raw`(?<keyword>(?:${KEYWORDS.split(/\s+/).join("|")})\b)`, String.raw`(?<call>[\w.]+(?=\())`, String.raw`(?<plain>\[[^\]\n]*\]|\w+|\s+|[^])`,
].join("|"), "giu");

/** @typedef {{start: number, end: number}} Range of UTF-16 units */

export class Editor {
  #area;
  #copy;
  /** @type {?Range} */
  #wrong = null;

  /**
   * @param {HTMLElement} frame holds the text area and its copy
   * @param {() => void} changed
   */
  constructor(frame, changed) {
    this.#area = /** @type {HTMLTextAreaElement} */ (frame.querySelector("textarea"));
    this.#copy = /** @type {HTMLElement} */ (frame.querySelector("pre"));
    this.#area.addEventListener("input", () => {
      this.mark(null);
      changed();
    });
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    this.#area.value = text;
    this.mark(null);
  }

  /** @param {string} text replaces the selection */
  insert(text) {
    this.#area.focus();
    document.execCommand("insertText", false, text); // unlike its successors, it can be undone
  }

  /** @param {?Range} wrong */
  mark(wrong) {
    // What is missing at the end has no text of its own, so the last character stands for it.
    const start = wrong && Math.max(Math.min(wrong.start, this.text.trimEnd().length - 1), 0);
    this.#wrong = wrong && { start: Number(start), end: Math.max(wrong.end, Number(start) + 1) };
    this.#draw();
  }

  #draw() {
    const lines = [html("div")];
    const { start, end } = this.#wrong ?? { start: 0, end: 0 };
    for (const { 0: token, index, groups = {} } of this.text.matchAll(TOKEN)) {
      const kind = Object.keys(groups).find((name) => groups[name] !== undefined);
      const [from, to] = [Math.max(start - index, 0), Math.max(end - index, 0)];
      [token.slice(0, from), token.slice(from, to), token.slice(to)].forEach((part, wrong) => {
        part.split("\n").forEach((text, i) => {
          if (i > 0) lines.push(html("div"));
          if (text) lines[lines.length - 1].append(html(`span.${kind}${wrong === 1 ? ".wrong" : ""}`, text));
        });
      });
    }
    patch(this.#copy, lines);
    this.#area.scrollTop = 0; // it scrolls for the moment in which it is shorter than its text
  }
}

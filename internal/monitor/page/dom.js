// Builds elements. A string child always becomes a text node, so no data is ever read as markup.

/** @typedef {Node | string} Child */

/**
 * @param {string} name a tag and its classes, as in "span.badge.stopped"
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function html(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {number[]} [numeric] the columns to align right
 */
export function table(headings, rows, numeric = []) {
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const row = (tag, cells) => html("tr", ...cells.map((cell, i) => html(numeric.includes(i) ? `${tag}.number` : tag, cell)));
  return html("table", html("thead", row("th", headings)), html("tbody", ...rows.map((cells) => row("td", cells))));
}

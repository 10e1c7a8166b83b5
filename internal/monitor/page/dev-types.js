// The replies of the server of `dev`. Empty lists may be absent.

/**
 * @typedef {object} Opened
 * @property {string} job
 * @property {string} file that holds the query
 * @property {string} query
 * @property {string} [note] about saving
 * @property {string} sampledAt
 * @property {Input[]} inputs
 */

/**
 * @typedef {object} Outcome
 * @property {string} sampledAt
 * @property {{message: string, line?: number, start: number, end: number}} [problem] with no line, it has no place in the query
 * @property {string[]} [steps]
 * @property {Rows[]} [outputs]
 * @property {string} [summary]
 * @property {string[]} [notices]
 * @property {import("./types.js").Letter[]} [letters]
 */

/**
 * @typedef {object} Rows the first of an input, a step or an output
 * @property {string} name
 * @property {string} [place]
 * @property {number} count
 * @property {number} [keys] in Redis
 * @property {import("./types.js").Row[]} [rows]
 * @property {import("./types.js").Output["charts"]} [charts]
 * @property {number} [charted] how many rows they were made from
 */

/** @typedef {Rows & {fields?: {name: string, sql: string, type: string, share: string, example: string}[], surveyed: number}} Input */

export {};

// The reply of api/overview. Times are ISO 8601 texts, delays are seconds, and empty lists may be absent.

/**
 * @typedef {object} Overview
 * @property {string} job
 * @property {string} instance
 * @property {number} [revision] as in the instance's job file
 * @property {string} at
 * @property {Verdict} verdict
 * @property {string[]} [notices]
 * @property {boolean} [triggered]
 * @property {string} [query]
 * @property {{verb: string, name: string, place: string}[]} [connections]
 * @property {Point[]} [points]
 * @property {Operator[]} [operators] each after its sources
 * @property {Task[]} [tasks]
 * @property {Partition[]} [partitions]
 * @property {Output[]} [outputs]
 * @property {Letter[]} [letters]
 * @property {Advice} [advice]
 * @property {Run[]} [runs]
 */

/** @typedef {"healthy" | "waiting" | "warning" | "stopped"} Level */
/** @typedef {{level: Level, title: string, detail: string}} Verdict */
/** @typedef {{at: string, events: number, results: number, backlog: number, delay: ?number}} Point */
/** @typedef {{name: string, details: string[], sources: number[], rows: number, rate: number, errors: number, stateBytes: number}} Operator */
/** @typedef {{name: string, owner: string, state: string, checkpointAt?: string, checkpointBytes: number}} Task */
/** @typedef {{input: string, partition: number, task: number, backlog: number, watermark: string, delay: ?number, mark?: string}} Partition */
/** @typedef {{cells: {column: string, text: string}[], mark?: string, key?: string}} Row */
/** @typedef {{name: string, written: number, rows: Row[], charts?: {column: string, lines: import("./chart.js").Line[]}[]}} Output */
/** @typedef {{time: string, reason: string, source: string, detail: string, payload: string}} Letter */
/** @typedef {{value: string, caught: string, count: string, fraction: number, delay: string, current: boolean, advised: boolean}} Choice */
/** @typedef {{summary: string, tables: {setting: string, delays: string, events: number, choices: Choice[]}[], block: string}} Advice */
/** @typedef {{trigger: string, id: number, interval: string, state: string, note: string, attempts: number, time?: string}} Run */

export {};

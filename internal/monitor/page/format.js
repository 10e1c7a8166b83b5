// Puts numbers and times in few characters.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const short = (n) => compact.format(n);

/** @param {number} n */
export const whole = (n) => n.toLocaleString("en");

/**
 * @param {number} amount
 * @param {[number, string][]} units sizes and names, largest first
 */
function inUnits(amount, units) {
  const [size, name] = units.find(([size]) => amount >= size) ?? units[units.length - 1];
  return `${Number((amount / size).toPrecision(3))} ${name}`;
}

/** @param {number} n */
export const bytes = (n) => inUnits(n, [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);

/** @param {number} seconds */
export const span = (seconds) => inUnits(Math.round(seconds * 100) / 100, [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]);

/** @param {string | number} time */
export const dateTime = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");

/** @param {string | number} time */
export const clock = (time) => dateTime(time).slice(11);

/** @param {number} n */
export const precise = (n) => n.toLocaleString("en", { maximumSignificantDigits: 7 });

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

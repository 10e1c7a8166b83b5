// Runs the query over the sample whenever typing pauses, and shows what it gives.

/** @import {Opened, Outcome} from "./dev-types.js" */
/** @import {Tab} from "./dev-panels.js" */
import { fieldPanel, rowsPanel, tabButton } from "./dev-panels.js";
import { find, html, patch, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { clock, span } from "./format.js";
import { letterList } from "./panels.js";

const PAUSE_MS = 250;
const TOKEN_KEY = "tidemark-dev-token";

/** @type {?Opened} */
let opened = null;
/** @type {?Outcome} the last that had no problem */
let latest = null;
/** @type {?Tab} null until one is chosen, which means the first output */
let chosen = null;
/** The query as it stands in its file. */
let saved = "";
let running = new AbortController();
let pause = 0;

const editor = new Editor(find("#editor"), () => {
  running.abort();
  clearTimeout(pause);
  pause = setTimeout(() => reporting(run), PAUSE_MS);
  showUnsaved();
});

/**
 * @param {string} name
 * @param {object} request
 * @param {AbortSignal} [signal]
 */
async function call(name, request, signal) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(request), signal }).catch(() => {
    signal?.throwIfAborted();
    throw new Error("The server has stopped. Copy your query if it is not saved, and start the command again.");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/**
 * @param {string} selector
 * @param {string} text
 * @param {"" | "healthy" | "waiting" | "stopped"} level
 */
function say(selector, text, level) {
  for (const name of ["healthy", "waiting", "stopped"]) find(selector).classList.toggle(name, name === level);
  setText(selector, text);
}

/**
 * Shows the failure of some work at the top of the page.
 * @param {() => Promise<void>} work
 */
async function reporting(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Error) || error.name === "AbortError") return;
    say("#message", error.message, "stopped");
    find("#message").scrollIntoView({ block: "nearest" });
  }
}

/** @param {boolean} fresh takes a new sample even if there is one */
async function open(fresh) {
  say("#message", "Reading the last records of the job's topics…", "waiting");
  /** @type {Opened} */
  const reply = await call("open", { fresh });
  const { job, file, query, sampledAt, inputs } = reply;
  if (!opened) editor.text = saved = query;
  opened = reply;
  say("#message", "", "");
  document.title = `${job} · Tidemark`;
  setText("#job", job);
  setText("#served", `sampled at ${clock(sampledAt)} UTC`);
  find("#file").title = file;
  patch(find("#fields"), inputs.map(fieldPanel));
  find("main").hidden = false;
  showUnsaved();
  await run();
}

async function run() {
  running.abort();
  const { signal } = (running = new AbortController());
  const began = performance.now();
  if (!find("#status").matches(".stopped")) setText("#status", "Running…");
  /** @type {Outcome} */
  const outcome = await call("run", { query: editor.text }, signal).catch((error) => {
    signal.throwIfAborted();
    return { sampledAt: opened?.sampledAt, problem: { message: error.message } };
  });
  if (outcome.sampledAt !== opened?.sampledAt) return open(false); // the job file names other inputs now
  const { problem, summary, notices = [], letters = [] } = outcome;
  editor.mark(problem?.line ? problem : null);
  if (problem) {
    say("#status", `${problem.line ? `Line ${problem.line}: ` : ""}${problem.message}`, "stopped");
  } else {
    latest = outcome;
    say("#status", `${summary}, in ${span((performance.now() - began) / 1000)}`, "");
  }
  fillCard("#notices", notices.map((notice) => html("p", notice)));
  fillCard("#letters", letters.length > 0 ? letterList(letters, false) : []);
  await showRows();
}

/** @type {(selector: string, content: Node[]) => void} */
function fillCard(selector, content) {
  find(selector).closest(".card")?.toggleAttribute("hidden", content.length === 0);
  patch(find(selector), content);
}

/** Shows the chosen tab. While the query has a problem, the last good rows stay, greyed. */
async function showRows() {
  const [inputs, steps, outputs] = [opened?.inputs ?? [], latest?.steps ?? [], latest?.outputs ?? []];
  const tabs = /** @type {Tab[]} */ ([
    ...inputs.map(({ name }) => ({ kind: "input", name })), ...steps.map((name) => ({ kind: "step", name })), ...outputs.map(({ name }) => ({ kind: "output", name })),
  ]);
  const tab = tabs.find(({ kind, name }) => kind === chosen?.kind && name === chosen.name) ?? tabs.find(({ kind }) => kind === "output") ?? tabs[0];
  patch(find("#tabs"), tabs.map((each) => tabButton(each, each === tab)));
  const [panel, broken] = [find("#rows"), find("#status").matches(".stopped")];
  panel.classList.toggle("stale", tab.kind === "step" || (broken && tab.kind === "output"));
  if (tab.kind !== "step") {
    const shown = (tab.kind === "input" ? inputs : outputs).filter(({ name }) => name === tab.name);
    return patch(panel, shown.map((rows) => rowsPanel(rows, tab.kind === "input" ? "event" : "row")));
  }
  if (broken && panel.dataset.step === tab.name) return;
  const asked = chosen;
  /** @type {Outcome} */
  const { problem, outputs: rows = [] } = await call("run", { query: editor.text, step: tab.name }, running.signal);
  if (asked !== chosen) return;
  patch(panel, problem ? [html("p.empty", problem.message)] : rows.map((step) => rowsPanel(step, "row")));
  panel.dataset.step = tab.name;
  panel.classList.remove("stale");
}

const isUnsaved = () => editor.text.trimEnd() !== saved.trimEnd();

function showUnsaved() {
  setText("#file", `${opened?.file.split("/").pop()}${isUnsaved() ? ", not saved" : ""}`);
  setText("#save-case", isUnsaved() ? "Save query and case" : "Save as a case");
  find("#save").toggleAttribute("disabled", !isUnsaved());
}

async function save() {
  const query = editor.text;
  const { file } = await call("save", { query, base: saved });
  saved = query;
  showUnsaved();
  say("#message", `Saved the query in ${file}. ${opened?.note ?? ""}`, "healthy");
}

async function saveCase() {
  if (isUnsaved()) await save();
  say("#message", "Writing the case, and testing it…", "waiting");
  const { file } = await call("case", { query: saved });
  say("#message", `Saved the sample and its rows, which this command now checks: processor test ${file}\n${opened?.note ?? ""}`.trim(), "healthy");
}

/**
 * Runs the work of a button, or of any button inside an element. A second click meanwhile does nothing.
 * @param {string} selector
 * @param {(data: DOMStringMap) => Promise<void>} work
 */
function onClick(selector, work) {
  find(selector).addEventListener("click", async ({ target }) => {
    const button = /** @type {Element} */ (target).closest("button");
    if (!button || button.ariaBusy) return;
    button.ariaBusy = "true";
    await reporting(() => work(button.dataset));
    button.ariaBusy = null;
  });
}

onClick("#resample", () => open(true));
onClick("#save", save);
onClick("#save-case", saveCase);
onClick("#fields", async ({ sql = "" }) => editor.insert(sql));
onClick("#tabs", ({ kind, name }) => {
  chosen = /** @type {Tab} */ ({ kind, name });
  delete find("#rows").dataset.step;
  return showRows();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  find("#save").click();
});
addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
// The job file's other settings are edited elsewhere.
addEventListener("focus", () => reporting(opened ? run : start));
addEventListener("hashchange", () => reporting(start));

/** Takes the token out of the address, so that it is not bookmarked or shown on a shared screen. */
async function start() {
  if (location.hash) sessionStorage.setItem(TOKEN_KEY, location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  await open(false);
}

reporting(start);

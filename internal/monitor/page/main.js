// Asks for the overview every two seconds and shows it.

/** @import {Overview, Verdict} from "./types.js" */
import { find, html, patch, setText } from "./dom.js";
import { clock, dateTime } from "./format.js";
import { adviceTables, figureCharts, letterList, partitionTable, runTable, taskTable } from "./panels.js";
import { queryPanel, operatorList } from "./plan.js";
import { outputPanel } from "./results.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 8000;
const TOKEN_KEY = "tidemark-token";

/** @type {?Overview} the last that the instance gave */
let latest = null;

/**
 * Updates a panel. While text in it is selected it stands still, and says so.
 * @param {string} selector
 * @param {Node[]} content with none, the panel's card is hidden
 */
function fill(selector, content) {
  const [panel, selection] = [find(selector), getSelection()];
  const card = panel.closest(".card") ?? panel;
  if (card.classList.toggle("paused", selection?.isCollapsed === false && selection.containsNode(panel, true))) return;
  card.toggleAttribute("hidden", content.length === 0);
  patch(panel, content);
}

/** @param {Verdict} verdict */
function showVerdict({ level, title, detail }) {
  find("#verdict").className = level;
  setText("#verdict h2", title);
  setText("#verdict p", detail);
  document.title = [title, find("#job").textContent, "Tidemark"].filter(Boolean).join(" · ");
}

/** @param {Overview} overview */
function show(overview) {
  const { operators, tasks, partitions, advice, runs, triggered = false } = overview;
  setText("#job", overview.job);
  setText("#served", `${overview.revision ? `revision ${overview.revision}, ` : ""}from ${overview.instance} at ${clock(overview.at)} UTC`);
  showVerdict(overview.verdict);
  find("main").hidden = !operators;
  if (!operators) return;
  fill("#notices", (overview.notices ?? []).map((notice) => html("p", notice)));
  fill("#runs", runs ? [runTable(runs)] : []);
  fill("#charts", triggered ? [] : figureCharts(overview.points ?? []));
  fill("#query", queryPanel(overview));
  fill("#plan", [operatorList(operators, triggered)]);
  fill("#partitions", partitions ? [partitionTable(overview)] : []);
  fill("#tasks", tasks ? [taskTable(overview)] : []);
  fill("#advice", advice ? adviceTables(advice) : []);
  fill("#results", (overview.outputs ?? []).map((output) => outputPanel(output, triggered ? "by this instance" : "")));
  fill("#letters", letterList(overview.letters ?? []));
}

/**
 * Keeps the last figures, with their time, and no longer says that anything is running.
 * @param {string} cause
 */
function showUnanswered(cause) {
  const age = latest ? `These figures are from ${dateTime(latest.at)} UTC. ` : "";
  /** @type {Verdict} */
  const verdict = { level: "stopped", title: "This instance is not answering", detail: `${age}${cause} Other instances may still be running the job.` };
  if (!latest) return showVerdict(verdict);
  const tasks = latest.tasks?.map((task) => ({ ...task, state: "unknown" }));
  const runs = latest.runs?.map((run) => (run.state === "running" ? { ...run, state: "unknown" } : run));
  show({ ...latest, verdict, tasks, runs });
}

/** @param {boolean} refused whether a token was tried */
function askForToken(refused) {
  sessionStorage.removeItem(TOKEN_KEY);
  showVerdict({
    level: refused ? "warning" : "waiting",
    title: refused ? "That is not the token" : "This dashboard needs its token",
    detail: "It shows event data. Enter the value of TIDEMARK_DASHBOARD_TOKEN; this tab keeps it until it is closed.",
  });
  find("main").hidden = true;
  find("#login").hidden = false;
  find("#token").focus();
}

/** @param {string} token */
function authorization(token) {
  // A header holds bytes, each given as one character.
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

/**
 * @param {?string} token
 * @returns {Promise<{status: number, body: string}>} with status 0 if there was no reply
 */
async function ask(token) {
  try {
    const response = await fetch("api/overview", { headers: token ? authorization(token) : {}, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, body: await response.text() };
  } catch {
    return { status: 0, body: "" };
  }
}

async function poll() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const { status, body } = await ask(token);
  if (status === 401) return askForToken(token !== null);
  setTimeout(poll, POLL_MS);
  find("main").classList.toggle("stale", status !== 200);
  if (status === 200) show((latest = JSON.parse(body)));
  else showUnanswered(status === 0 ? "It has stopped, or cannot be reached." : `The reply has HTTP status ${status}.`);
}

find("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (find("#token"));
  sessionStorage.setItem(TOKEN_KEY, input.value.trim());
  input.value = "";
  find("#login").hidden = true;
  poll();
});

poll();

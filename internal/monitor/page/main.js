// Asks for the overview every two seconds and shows it.

/** @import {Overview, Verdict} from "./types.js" */
import { charts } from "./charts.js";
import { html } from "./dom.js";
import { adviceTables, letterList, partitionTable, resultTable, runTable, servedBy, taskTable } from "./panels.js";
import { planGraph } from "./plan.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 8000;
const TOKEN_KEY = "tidemark-token";

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Replaces a panel's content, unless the reader is selecting text in it.
 * @param {string} selector
 * @param {Node[]} content with none, the panel's card is hidden
 */
function fill(selector, content) {
  const [panel, selection] = [find(selector), getSelection()];
  panel.closest(".card")?.toggleAttribute("hidden", content.length === 0);
  if (selection?.isCollapsed === false && panel.contains(selection.anchorNode)) return;
  panel.replaceChildren(...content);
}

/** @param {Verdict} verdict */
function showVerdict({ level, title, detail }) {
  find("#verdict").className = level;
  // A screen reader speaks this region at every change.
  for (const [selector, text] of [["#verdict h2", title], ["#verdict p", detail]]) {
    if (find(selector).textContent !== text) find(selector).textContent = text;
  }
  document.title = [title, find("#job").textContent, "Tidemark"].filter(Boolean).join(" · ");
}

/** @param {Overview} overview */
function show(overview) {
  const { steps, tasks, partitions, advice, runs } = overview;
  find("#job").textContent = overview.job;
  find("#served").textContent = servedBy(overview);
  showVerdict(overview.verdict);
  find("main").hidden = !steps;
  if (!steps) return;
  fill("#notices", (overview.notices ?? []).map((notice) => html("p", notice)));
  fill("#runs", runs ? [runTable(runs)] : []);
  fill("#charts", charts(overview.points ?? []));
  fill("#plan", [planGraph(steps)]);
  fill("#partitions", partitions ? [partitionTable(overview)] : []);
  fill("#tasks", tasks ? [taskTable(overview)] : []);
  fill("#advice", advice ? adviceTables(advice) : []);
  fill("#results", (overview.outputs ?? []).map(resultTable));
  fill("#letters", letterList(overview.letters ?? []));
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

async function poll() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  try {
    const response = await fetch("api/overview", { headers: token ? authorization(token) : {}, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) return askForToken(token !== null);
    if (!response.ok) throw new Error(await response.text());
    show(await response.json());
    find("main").classList.remove("stale");
  } catch (error) {
    showVerdict({ level: "stopped", title: "This instance is not answering", detail: `Other instances may still be running the job. ${error}` });
    find("main").classList.add("stale");
  }
  setTimeout(poll, POLL_MS);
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

// Asks for the status once a second, and shows it.

import { drawChart } from "./chart.js";
import {
  Refused, ask, brief, byId, bytes, count, duration, element, letterTable, notes, show, span, table, whole,
} from "./common.js";
import { offerSources } from "./preview.js";

const POLL_MS = 1000;
/** Dead letters are read from disk, so a flood of them is not followed closely. */
const LETTERS_MS = 5000;
/** The worst first. */
const STATES = {
  held: ["bad", "Needs you"],
  retrying: ["warning", "Retrying"],
  stranded: ["warning", "No target"],
  ok: ["good", "OK"],
};

const main = document.querySelector("main");
const shownLetters = { count: null, at: 0, isSettled: false };
let lastHeard = null;

const ago = (seconds) => `${duration(seconds)} ago`;
const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

function showVerdict({ level, headline, detail }) {
  byId("verdict").className = `banner ${level}`;
  show(byId("headline"), headline);
  show(byId("detail"), detail);
  document.title = level === "good" ? "adxflow" : `${headline} · adxflow`;
}

function showStages({ stages, rates, queue, tables, verdict }) {
  const waited = ({ blocked }) =>
    blocked < 0.01 ? "Keeping up" : `Full ${Math.min(100, Math.round(100 * blocked))}% of the time`;
  const deliveries = tables.map((table) => table.last_delivery).filter((age) => age !== null);
  const lastDelivery = deliveries.length ? `Last ${ago(Math.min(...deliveries))}` : "Nothing delivered yet";
  const [inputRate, inputUnit] = bytes(rates.bytes).split(" ");
  const cards = [
    ["sources", "Receive", inputRate, `${inputUnit}/s`, waited(stages.sources), stages.sources],
    ["parser", "Parse", brief(rates.events), "events/s", waited(stages.parser), stages.parser],
    ["journal", "Journal", brief(rates.queued), "rows/s", waited(stages.journal), stages.journal],
    ["batchers", "Batch", brief(rates.sealed), "rows/s", `${brief(sum(tables, "open_rows"))} rows not sealed`, stages.batchers],
    ["queue_writer", "Queue", brief(sum(tables, "rows") - sum(tables, "open_rows")), "rows", `${bytes(queue.bytes)} of ${bytes(queue.limit)}`, queue],
    ["cluster", "Deliver", brief(rates.delivered), "rows/s", lastDelivery, null],
  ];
  const card = ([id, name, figure, unit, remark, space]) => {
    const isCause = verdict.stage === id;
    const meter = space && Object.assign(element("progress"), { max: space.limit, value: space.bytes });
    if (meter) meter.title = `Holds ${bytes(space.bytes)} of ${bytes(space.limit)}`;
    return element(
      "li",
      isCause ? `card cause ${verdict.level}` : "card",
      element("h2", "", name, isCause ? span(`pill ${verdict.level}`, "Bottleneck") : null),
      element("div", "figure", figure, span("quiet", ` ${unit}`)),
      span("below", remark),
      meter,
    );
  };
  show(byId("stages"), ...cards.map(card));
}

function showTables(tables) {
  const rank = ({ state }) => Object.keys(STATES).indexOf(state);
  const lastError = ({ last_error: error, state }) =>
    error ? element("div", state === "ok" ? "quiet" : "", error.text, span("below", ago(error.age))) : span("quiet", "None");
  const columns = [
    ["Table", "", ({ name, target }) => element("div", "", element("strong", "", name), span("below", target))],
    ["State", "", ({ state }) => span(`pill ${STATES[state][0]}`, STATES[state][1])],
    ["Backlog", "number", ({ rows, blobs }) => element("div", "", count(rows, "row"), span("below", count(blobs, "blob")))],
    ["Oldest blob", "number", ({ oldest }) => (oldest === null ? span("quiet", "None") : duration(oldest))],
    ["Delivered", "number", ({ delivered }) => whole(delivered)],
    ["Last confirmed", "number", ({ last_delivery: age }) => (age === null ? span("quiet", "Not yet") : ago(age))],
    ["Last error", "prose", lastError],
  ];
  show(byId("tables"), table(columns, tables.toSorted((a, b) => rank(a) - rank(b)), "No table has had a row yet."));
}

function showSources(sources) {
  const counted = (heading, key, alarm) => [heading, "number", ([, own]) => span(own[key] ? alarm : "quiet", whole(own[key]))];
  const columns = [
    ["Source", "", ([name]) => element("strong", "", name)],
    ["Received", "number", ([, own]) => bytes(own.bytes)],
    counted("Parsed", "parsed", ""),
    counted("Filtered", "filtered", ""),
    counted("Dead letters", "dead_lettered", "warning"),
    counted("Dropped", "dropped", "bad"),
  ];
  show(byId("sources"), table(columns, Object.entries(sources), "There are none."));
}

/** The count runs a moment ahead of the store, so a change is followed by two looks. */
async function showLetters(total) {
  if (Date.now() - shownLetters.at < LETTERS_MS || (total === shownLetters.count && shownLetters.isSettled)) return;
  Object.assign(shownLetters, { isSettled: total === shownLetters.count, count: total, at: Date.now() });
  show(byId("letters"), await ask("api/letters").then(letterTable, (error) => element("p", "bad", error.message)));
}

function showStatus(status) {
  lastHeard = new Date();
  main.hidden = false;
  main.className = "";
  byId("sign-in").hidden = true;
  byId("refusal").hidden = !status.reloads.refusal;
  show(byId("refusal-text"), status.reloads.refusal ?? "");
  show(byId("about"), `${status.host} · version ${status.version} · up ${duration(status.uptime)}`);
  showVerdict(status.verdict);
  showStages(status);
  drawChart(status.history);
  showTables(status.tables);
  showSources(status.sources);
  show(byId("notices"), ...notes(status.notices));
  offerSources(status.configured_sources);
  showLetters(status.letters);
}

function showFailure(error) {
  if (error.status === 401) {
    const detail = sessionStorage.getItem("token") ? "That token was refused." : "It is kept only in this tab.";
    main.hidden = true;
    byId("sign-in").hidden = false;
    return showVerdict({ level: "warning", headline: "This page needs the admin token", detail });
  }
  main.className = "stale";
  const since = lastHeard ? `The figures below are from ${lastHeard.toLocaleTimeString()}.` : "";
  const headline = error instanceof Refused ? `No status: ${error.message}` : "adxflow does not answer";
  showVerdict({ level: "bad", headline, detail: since });
}

async function poll() {
  try {
    await ask("api/status").then(showStatus, showFailure);
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  event.target.reset();
});
poll();

// The overview: whether the service is healthy, what it is doing, and what is trending.

import { get, orNull } from "./api.js";
import { livePlot, meters, spark } from "./charts.js";
import { el, update } from "./dom.js";
import { brief, bytes, counted, moment, span, took, whole } from "./format.js";
import { card, clipped, empty, itemRow } from "./parts.js";

const SECONDS_SHOWN = 120;
const LETTERS_READ = 100;
// Reading dead letters opens connections to Kafka, so it is not done on every turn.
const SECONDS_BETWEEN_READS = 15;

// Kept across visits to other views.
let rates = [];
let previous = null;

export function overview(page) {
  const parts = ["section", "div.tiles", "div.columns", "div.columns.even", "div.columns.even"];
  const [health, tiles, flow, work, trends] = parts.map((part) => el(part));
  const letters = { total: 0, at: -Infinity, found: null };
  let trending, revision, warned;

  return async function refresh() {
    const seen = await get("status");
    const { status } = seen;
    if (status) noteRate(status);
    if (status?.last_refresh?.revision !== revision) {
      trending = await get("trending", { limit: 10 }).catch(orNull);
      revision = trending && status?.last_refresh?.revision;
    }
    if (seen.dead_letters > letters.total && now() - letters.at > SECONDS_BETWEEN_READS) {
      const found = await get("dead-letters", { limit: LETTERS_READ }).catch(orNull);
      Object.assign(letters, { total: found ? seen.dead_letters : 0, at: now(), found });
    }
    // Every refresh waits a moment for ingest, so a warning has to last two turns.
    const problems = seen.problems.filter(({ level }) => level === "error" || warned);
    warned = seen.problems.length > 0;

    update(health, healthOf(problems, status));
    if (status) {
      update(tiles, tilesOf(status));
      update(flow, throughput(), nextClose(status, seen.interval_seconds));
      update(
        work,
        records(status),
        stages(status.last_refresh),
        deadLetters(letters, seen.dead_letters),
      );
      update(trends, concepts(trending), items(trending), backlog(status));
    }
    page.show("Overview", health, ...(status ? [tiles, flow, work, trends] : [unreadable]));
  };
}

const now = () => performance.now() / 1000;
const sum = (numbers) => Object.values(numbers).reduce((a, b) => a + b, 0);
const unreadable = el("div.card", empty("No figures", "They are kept in Redis."));

function noteRate(status) {
  const sample = { at: now(), total: sum(status.records) };
  if (previous && sample.at - previous.at < 1) return;
  if (previous) {
    const value = Math.max(sample.total - previous.total, 0) / (sample.at - previous.at);
    rates = [...rates.filter(({ at }) => sample.at - at < SECONDS_SHOWN), { ...sample, value }];
  }
  previous = sample;
}

function healthOf(problems, status) {
  const level = problems[0]?.level ?? "good";
  const title = { good: "Healthy", warning: "Needs attention", error: "Not healthy" }[level];
  const facts = status && [
    status.name,
    status.leader && `led by ${status.leader}`,
    status.redis_memory_bytes && `${bytes(status.redis_memory_bytes)} in Redis`,
  ];
  return el(
    `div.health.${level}`,
    el("h1", el("span.dot"), title),
    el(
      "ul",
      problems.map(({ message }) => el("li", message)),
    ),
    facts && el("p.muted", facts.filter(Boolean).join(" · ")),
  );
}

function tilesOf({ lag, last_refresh: last, next_close: close }) {
  const tile = (name, value, note) =>
    el("div.card.tile", el("p", name), el("strong.number", value ?? "–"), el("p", note));
  const left = close.seconds === null ? null : close.seconds > 0 ? span(close.seconds) : "due";
  const age = last && `${span(Date.now() / 1000 - last.finished_at)} ago`;
  return [
    tile("Throughput", rates.length ? brief(rates.at(-1).value) : null, "records a second"),
    tile("Lag", lag === null ? null : whole(lag), "offsets to be read"),
    tile("Next close", left, "in the stream's time"),
    tile("Last refresh", age, last ? `${last.final ? "final" : "preview"} lists` : "none yet"),
    tile("Users", last && whole(last.users), last ? counted(last.concepts, "concept") : "none yet"),
  ];
}

function throughput() {
  const plot = livePlot(rates, SECONDS_SHOWN, "Records a second over the last two minutes");
  return card("Throughput", "Records a second, while this page is open", plot);
}

function nextClose({ next_close: close, stream_time: time, stream_delay_seconds: delay }, length) {
  const fact = (name, text) => text && el("li", el("p.muted", name), text);
  const facts = [
    fact("Window ends", close.window_end && moment(close.window_end)),
    fact("Stream time", time && `${moment(time)}, ${span(delay)} behind`),
    fact("Waiting for", close.waiting_for),
  ];
  return card(
    "Next close",
    `Intervals of ${span(length).replace(/ 0.$/, "")}`,
    el("ul.rows", facts),
  );
}

function records(status) {
  const outcomes = Object.entries(status.records).map(([name, n]) => [name.replace("_", "-"), n]);
  const content = sum(status.records)
    ? meters(outcomes, brief)
    : empty("No events yet", "Try ", el("code", "signal-stream send FILE"));
  return card("Records", "Every record read, by outcome", content);
}

function stages(last) {
  if (!last)
    return card("Refresh time", null, empty("No refresh yet", "One follows the first events."));
  const note = `${took(sum(last.stages))} for revision ${last.revision}, ${counted(last.lists, "list")}`;
  return card("Refresh time", note, meters(Object.entries(last.stages), took));
}

function deadLetters({ found }, total) {
  if (!found?.letters.length) {
    const [title, note] =
      total !== 0 && !found
        ? ["Cannot be read", "Open the list to see why."]
        : ["None", "No record was refused lately."];
    return card("Dead letters", "By reason", empty(title, note));
  }
  const row = ([reason, n]) => el("li.row", el("span", reason), el("strong.number", whole(n)));
  const reasons = el("ol.rows", Object.entries(found.by_reason).slice(0, 5).map(row));
  const all = el("a", { href: "#/dead-letters" }, "See them");
  return card("Dead letters", `The newest ${found.letters.length}, by reason`, reasons, all);
}

function concepts(trending) {
  const row = ({ concept, users, users_by_interval: history }) =>
    el("li.row", clipped(concept), el("span.number.muted", whole(users)), spark(history));
  const content = trending?.concepts.length
    ? el("ol.rows", trending.concepts.map(row))
    : empty("Nothing yet", "Concepts appear after a refresh.");
  return card("Trending concepts", "Users in the last seven intervals", content);
}

function items(trending) {
  const row = (item) => itemRow(item, counted(item.users, "user"));
  const content = trending?.items.length
    ? el("ol.rows", trending.items.slice(0, 7).map(row))
    : empty("Nothing yet", "Events with an item appear here.");
  return card("Trending items", "Shared in the last seven intervals", content);
}

function backlog({ lag, lag_by_partition: partitions }) {
  const behind = Object.entries(partitions).sort(([, a], [, b]) => b - a);
  const [title, note] =
    lag === null
      ? ["Unknown", "Kafka does not answer."]
      : ["Caught up", "All that was written is counted."];
  const content = lag ? meters(behind.slice(0, 12), brief) : empty(title, note);
  return card("Lag", "Offsets to be read, by partition", content);
}

// The overview: whether the service is healthy, what it is doing, and what is trending.

import { failed } from "./api.js";
import { livePlot, meters, spark } from "./charts.js";
import { el } from "./dom.js";
import { counted, moment, span, took, whole } from "./format.js";
import { health } from "./health.js";
import { beingRead, itemRow } from "./items.js";
import { card, clipped, drawn, empty, facts, href, notice, rows, timeOf } from "./parts.js";

const SECONDS_SHOWN = 120;
const REASONS_SHOWN = 5;

// Kept across visits to other views.
let rates = [];
let previous = null;

export const overview = {
  showsHealth: true,
  sources: {
    trending: { ask: ({ get }) => get("trending", { limit: 10 }) },
    // Reading them opens connections to Kafka.
    letters: { seconds: 10, ask: ({ get }) => get("dead-letters", { limit: 1 }) },
  },
  draw({ service, trending, letters }) {
    if (!service) return ["Overview", drawn(service)];
    const { status } = failed(service) ? {} : service;
    if (!status) {
      const why = failed(service) ? "They come from the service." : "They are kept in Redis.";
      return ["Overview", health(service), notice("No figures", why)];
    }
    noteRate(status);
    return [
      "Overview",
      health(service),
      el("div.tiles", tiles(status)),
      el("div.columns", throughput(), schedule(status, service.interval_seconds)),
      el("div.columns.even", records(status), stages(status.last_refresh), deadLetters(letters)),
      el("div.columns.even", concepts(trending), items(trending), lag(status)),
    ];
  },
};

const sum = (numbers) => Object.values(numbers).reduce((a, b) => a + b, 0);

function noteRate(status) {
  const sample = { at: status.as_of, total: sum(status.records) };
  if (previous && sample.at - previous.at < 1) return;
  rates = rates.filter(({ at }) => sample.at - at < SECONDS_SHOWN);
  if (previous && sample.at - previous.at < SECONDS_SHOWN) {
    const value = Math.max(sample.total - previous.total, 0) / (sample.at - previous.at);
    rates.push({ ...sample, value });
  }
  previous = sample;
}

function tiles({ as_of: now, lag, last_refresh: last, next_close: close }) {
  const tile = (name, value, note) =>
    el("div.card.tile", el("p", name), el("strong.number", value ?? "–"), el("p", note));
  const left = close.seconds === null ? null : close.seconds > 0 ? span(close.seconds) : "due";
  const age = last && `${span(now - last.finished_at)} ago`;
  return [
    tile("Throughput", rates.length ? whole(rates.at(-1).value) : null, "records a second"),
    tile("Lag", lag === null ? null : whole(lag), "offsets to be read"),
    close.blocked
      ? tile("Next close", "stopped", "until the fault is mended")
      : tile("Next close", left, "in the stream's time"),
    tile("Last refresh", age, last ? `${last.final ? "final" : "preview"} lists` : "none yet"),
    tile("Users", last && whole(last.users), last ? "at the last refresh" : "none yet"),
  ];
}

function throughput() {
  const plot = livePlot(rates, SECONDS_SHOWN, "Records a second over the last two minutes");
  return card("Throughput", "Records a second, while this page is open", plot);
}

function schedule(status, length) {
  const { next_close: close, stream_time: time, stream_delay_seconds: delay } = status;
  const fact = (name, text) => text && el("li", el("p.muted", name), text);
  const content = el(
    "ul.rows",
    fact("Window ends", close.window_end && moment(close.window_end)),
    fact("Stream time", time && `${moment(time)}, ${span(delay)} behind`),
    fact("Waiting for", close.waiting_for),
    fact(status.next_refresh.preview ? "Next preview" : "Next refresh", nextRefresh(status)),
  );
  return card("Next close", `Intervals of ${span(length)}`, content);
}

function nextRefresh({ as_of: now, next_close: close, next_refresh: refresh }) {
  const { due_since: due, not_before: at } = refresh;
  if (close.blocked) return "once the fault is mended";
  if (due) return `due since ${moment(due * 1000)}`;
  if (at <= now) return "with the next event";
  return `${moment(at * 1000)}, in ${span(at - now)}, if there are new events`;
}

function records(status) {
  const outcomes = Object.entries(status.records).map(([name, n]) => [name.replace("_", "-"), n]);
  const content = sum(status.records)
    ? meters(outcomes, whole)
    : empty("No events yet", "Try ", el("code", "signal-stream send FILE"));
  return card("Records", "Every record read, by outcome", content);
}

function stages(last) {
  if (!last)
    return card("Refresh time", null, empty("No refresh yet", "One follows the first events."));
  const note = facts(
    `${took(sum(last.stages))} for revision ${last.revision}`,
    counted(last.lists, "list"),
    counted(last.concepts, "concept"),
  );
  return card("Refresh time", note, meters(Object.entries(last.stages), took));
}

function deadLetters(letters) {
  const row = ([reason, n]) =>
    el(
      "li.row",
      el("a", { href: href("dead-letters", { reason }) }, reason),
      el("strong.number", whole(n)),
    );
  const content = drawn(letters, ({ by_reason: totals, unread }) => {
    const reasons = Object.entries(totals);
    const more = reasons.length > REASONS_SHOWN || unread > 0;
    return [
      rows(reasons.slice(0, REASONS_SHOWN), row, "None", "The topic holds no refused record."),
      more && el("a", { href: "#/dead-letters" }, "There are more"),
    ];
  });
  return card("Dead letters", "By reason", content);
}

function concepts(trending) {
  const row = ({ concept, users, users_by_interval: history }) =>
    el("li.row", clipped(concept), el("span.number.muted", whole(users)), spark(history));
  const draw = ({ concepts }) => rows(concepts, row, "None", "No recent event has a concept.");
  const note = facts("Users in the last seven intervals", timeOf(trending));
  return card("Trending concepts", note, drawn(trending, draw));
}

function items(trending) {
  const row = (item) => itemRow(item, counted(item.users, "reader"));
  const draw = (found) =>
    rows(beingRead(found).slice(0, 7), row, "None", "No recent event has an item.");
  const note = timeOf(trending);
  return card("Being read now", note, drawn(trending, draw));
}

function lag({ lag, lag_by_partition: partitions }) {
  const behind = Object.entries(partitions).filter(([, offsets]) => offsets);
  const [title, note] =
    lag === null
      ? ["Unknown", "Kafka does not answer."]
      : ["Caught up", "All that was written has been read."];
  behind.sort(([, a], [, b]) => b - a);
  const content = lag ? el("div.scrolls", meters(behind, whole)) : empty(title, note);
  return card("Lag", "Offsets to be read, by partition", content);
}

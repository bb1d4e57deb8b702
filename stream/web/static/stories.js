// For editors: what is being read and what is rising, and one story with its related ones.

import { known } from "./api.js";
import { signalPlot } from "./charts.js";
import { el } from "./dom.js";
import { counted, intervalLabels, moment, span, whole } from "./format.js";
import { ageOf, beingRead, itemRow, sectionPicker, sections, siteLink, titleOf } from "./items.js";
import { card, drawn, empty, facts, href, notice, picker, rows, timeOf } from "./parts.js";

const MOST_READ = 100;
const RELATED = 8;
// A story's share of the reading wavers, so a little above 1 means nothing.
const RISING_FROM = 1.5;
const RANGES = new Map([
  ["6h", { step: "5m", steps: 72 }],
  ["3d", { step: "1h", steps: 72 }],
  ["30d", { step: "12h", steps: 60 }],
]);
const rangeIn = ({ range }) => (RANGES.has(range) ? range : "6h");

export const stories = {
  sources: {
    sections,
    trending: { ask: ({ get }, asked) => get("trending", { limit: MOST_READ, with: asked.with }) },
    story: {
      async ask({ get }, asked) {
        const leading = async () => (await get("trending", { limit: 1, with: asked.with })).items;
        const item = asked.item || (await leading())[0]?.item;
        if (!item) return null;
        const signal = await get("items/signal", { item, ...RANGES.get(rangeIn(asked)) });
        if (signal.hidden) return signal;
        const rail = { item, limit: RELATED, with: asked.with };
        return { ...signal, related: await get("items/related", rail) };
      },
    },
  },
  draw({ service, sections, trending, story }, parameters, choose) {
    const kept = { with: parameters.with, range: parameters.range };
    const controls = el("div.controls", lookUp(), sectionPicker(sections, parameters.with, choose));
    const one = known(story)
      ? storyCards(story, parameters, kept, choose)
      : story === null
        ? notice("No stories", "Events with an item appear here.")
        : el("div.card", drawn(story, null, "No such story"));
    return [
      "Stories",
      el("div.heading", el("div", el("h1", "Stories"), catalogue(service)), controls),
      el("div.columns", el("div.stack", one), el("div.stack", lists(trending, kept))),
    ];
  },
};

function catalogue(service) {
  const { items, withdrawn, rejected, reasons } = known(service)?.status?.catalogue ?? {};
  const text = facts(
    items && `${counted(items, "item")} in the catalogue`,
    withdrawn && `${whole(withdrawn)} withdrawn`,
    rejected && `${counted(rejected, "record")} refused (${Object.keys(reasons).join("; ")})`,
  );
  return el("p.muted", text);
}

function lookUp() {
  function onsubmit(event) {
    event.preventDefault();
    location.hash = href("stories", { item: event.target.elements[0].value.trim() });
  }
  const label = "Look up a link or an item";
  return el("form", { onsubmit }, el("input", { "aria-label": label, placeholder: label }));
}

const rise = ({ rising }) => `${rising.toFixed(1)} times its six-hour share`;

function lists(trending, kept) {
  const none = kept.with
    ? "No story that is read has this section."
    : "No recent event has an item.";
  const now = (found) =>
    rows(beingRead(found), (one) => itemRow(one, counted(one.users, "reader"), kept), "None", none);
  const rising = ({ items }) =>
    rows(
      items.filter((one) => one.rising >= RISING_FROM).sort((a, b) => b.rising - a.rising),
      (one) => itemRow(one, rise(one), kept),
      "None",
      "No story's share of the reading is growing.",
    );
  const cut = known(trending) && beingRead(trending).length === MOST_READ && `The first ${MOST_READ}`;
  return [
    card("Being read now", facts(cut, timeOf(trending)), el("div.scrolls", drawn(trending, now))),
    card(
      "Rising",
      "Those whose share of the reading has grown",
      el("div.scrolls", drawn(trending, rising)),
    ),
  ];
}

function storyCards(story, parameters, kept, choose) {
  const { item, reads, step_seconds: step } = story;
  if (story.hidden) {
    const why = "It is hidden, or withdrawn from the catalogue, and is offered to nobody.";
    return card(item, null, empty("Hidden", why));
  }
  const start = Date.parse(story.end) - reads.length * step * 1000;
  const when = intervalLabels({
    window_start: new Date(start).toISOString(),
    interval_seconds: step,
  });
  const total = counted(
    reads.reduce((a, b) => a + b, 0),
    "new reader",
  );
  const site = siteLink(item);
  const about = [facts("Not hidden", ageOf(story), rise(story)), site && " · ", site];
  const ranges = picker("Last", [...RANGES.keys()], rangeIn(parameters), (range) =>
    choose({ range }),
  );
  const row = (one) => itemRow(one, one.score === 0 && "only fills the list", kept);
  return [
    card(
      titleOf(story),
      about,
      [
        signalPlot([{ counts: reads }], null, when, `The readers of ${titleOf(story)} over time`),
        el("p.muted.footnote", `${total}, in steps of ${span(step)} up to ${moment(story.end)}.`),
      ],
      ranges,
    ),
    card(
      "Related stories",
      facts("Read together with it, or alike in concepts", timeOf(story.related)),
      rows(story.related.items, row, "None", "No other story can be offered."),
    ),
  ];
}

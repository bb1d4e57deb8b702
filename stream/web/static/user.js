// One user: interests over time, a signal and its approximation, neighbours and recommendations.

import { known } from "./api.js";
import { heatMap, meter, signalPlot } from "./charts.js";
import { el } from "./dom.js";
import { counted, intervalLabels, moment, whole } from "./format.js";
import { itemRow, sectionPicker, sections } from "./items.js";
import {
  asOf,
  card,
  chip,
  drawn,
  empty,
  facts,
  href,
  levelPicker,
  numberIn,
  pager,
  rows,
  timeOf,
  userLink,
} from "./parts.js";

const ROWS = 18;
const USUAL_LEVEL = 3;

export const user = {
  sources: {
    profile: {
      async ask({ getFor, namesOf }, { id = "", concept, offset }) {
        const asked = { concept, offset: numberIn(offset) };
        const profile = await getFor(id, "profile", { ...asked, limit: ROWS });
        return { ...profile, asked, name: (await namesOf([id]))(id) };
      },
    },
    list: {
      async ask({ getFor, namesOf }, { id = "" }) {
        const list = await getFor(id, "similar");
        return { ...list, nameOf: await namesOf(list.similar.map((entry) => entry.user)) };
      },
    },
    picks: {
      ask: ({ getFor }, { id = "", with: section }) =>
        getFor(id, "recommendations", { with: section }),
    },
    sections,
  },
  draw({ service, profile, list, picks, sections }, parameters, choose) {
    const { id = "" } = parameters;
    const found = known(profile);
    const name = found?.name ?? id;
    const about =
      found && facts(name !== id && id, counted(found.concepts, "concept"), timeOf(found));
    const title = el("div", el("h1", { dir: "auto" }, name), el("p.muted", about));
    const trends = found && ["rising", "fading"].map((way) => trendChips(found, way, choose));
    const signals = found
      ? signalCards(found, parameters, choose)
      : el("div.card", drawn(profile, null, "Not in the window"));
    // The list of a user who was forgotten a moment ago lasts until the next refresh.
    const similar = profile?.status !== 404 && neighbours(id, list, found, service);
    return [
      name,
      el("div.heading", title, el("div.trends", trends)),
      el(
        "div.columns",
        el("div.stack", signals),
        el(
          "div.stack",
          similar,
          recommended(picks, sectionPicker(sections, parameters.with, choose)),
        ),
      ),
    ];
  },
};

function trendChips(profile, way, choose) {
  const button = (concept) =>
    el(
      `button.chip.clipped.${way}`,
      { title: concept, onclick: () => choose({ concept }) },
      concept,
    );
  const label = el("span.muted", way === "rising" ? "↗ Rising" : "↘ Fading");
  return profile[way].length > 0 && el("div.chips", label, profile[way].map(button));
}

function signalCards(profile, parameters, choose) {
  const { signals, asked, concepts: total } = profile;
  if (!total) {
    return card("Interests", null, empty("No interests", "None of the kinds that are compared."));
  }
  const concept = parameters.concept ?? signals[0]?.concept;
  const when = intervalLabels(profile);
  const shown = Math.max(Math.min(total - asked.offset, ROWS), 0);
  const note = `Mentions in each interval up to ${moment(profile.window_end)}.`;
  return [
    card("Interests over time", `${note} Choose a row to see its signal.`, [
      signals.length > 0 && heatMap(signals, concept, when, (concept) => choose({ concept })),
      pager({ offset: asked.offset, size: ROWS, shown, total }, (offset) => choose({ offset })),
    ]),
    concept !== undefined && signalCard(profile, concept, parameters, choose),
  ];
}

function signalCard(profile, concept, parameters, choose) {
  const signal = profile.signals.find((one) => one.concept === concept);
  if (!signal) {
    const none = empty("No mentions", "This user has none of it in the window.");
    return card(concept, null, profile.asked.concept === concept ? none : drawn(undefined));
  }
  const level = Math.min(numberIn(parameters.level, USUAL_LEVEL), signal.haar.length - 1);
  const sizes = `${counted(signal.total, "mention")}, energy ${whole(signal.energy)}.`;
  return card(
    concept,
    `${sizes} The line is the Haar approximation with ${counted(2 ** level, "coefficient")}.`,
    signalPlot([signal], level, intervalLabels(profile), `The signal of ${concept}`),
    levelPicker(signal, level, choose),
  );
}

function neighbours(id, list, profile, service) {
  const least = known(service)?.status?.last_refresh?.min_active;
  const rule = `Lists leave out users who are active in fewer than ${least} intervals (--min-active).`;
  const row = ({ user, score, because }) =>
    el(
      "li",
      el(
        "div.row",
        userLink(user, list.nameOf(user), href("compare", { id, with: user })),
        meter(score),
        el("span.number", score.toFixed(3)),
      ),
      el("div.chips", because.map(chip)),
    );
  const none = ["Nobody to list", "No user who may be listed scores above 0. ", least > 1 && rule];
  const draw = ({ similar }) => [
    el("div.scrolls", rows(similar, row, ...none)),
    profile?.active_intervals < least &&
      el("p.muted.footnote", `This user is in nobody's list. ${similar.length ? rule : ""}`),
  ];
  const note =
    known(list) &&
    facts(
      `${list.final ? "Final" : "Preview"}, by ${list.similarity}, up to ${moment(list.window_end)}`,
      asOf(service),
    );
  return card("Similar users", note, drawn(list, draw, "No list yet"));
}

function recommended(picks, picker) {
  const row = (item) => itemRow(item, item.neighbours > 0 && counted(item.neighbours, "neighbour"));
  const none = ["Nothing to recommend", "No fresh item that may be offered is new to this user."];
  const title = known(picks)?.trending ? "What a new reader gets" : "Recommended now";
  const content = drawn(picks, ({ items }) => rows(items, row, ...none));
  return card(title, timeOf(picks), el("div.scrolls", content), picker);
}

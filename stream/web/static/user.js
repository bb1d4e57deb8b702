// One user: interests over time, a signal and its approximation, neighbours and recommendations.

import { getFor, namesOf, orNull } from "./api.js";
import { heatMap, meter, signalPlot } from "./charts.js";
import { el, update } from "./dom.js";
import { counted, intervalLabels, whole } from "./format.js";
import {
  card,
  chip,
  chosenLevel,
  empty,
  href,
  itemRow,
  levelPicker,
  remember,
  userLink,
} from "./parts.js";

const ROWS = 18;

export async function user(page, parameters) {
  const id = parameters.get("id") ?? "";
  const [profile, list, picks] = await Promise.all([
    getFor(id, "profile", { limit: 200 }),
    getFor(id, "similar").catch(orNull),
    getFor(id, "recommendations").catch(orNull),
  ]);
  const name = await namesOf([id, ...(list?.similar ?? []).map((entry) => entry.user)]);
  const [trends, signals] = [el("div"), el("div.stack")];

  function choose(changes) {
    remember("user", parameters, changes);
    update(signals, signalCards(profile, parameters, choose));
  }
  update(signals, signalCards(profile, parameters, choose));
  update(
    trends,
    ["rising", "fading"].map((way) => trendChips(profile, way, choose)),
  );

  const facts = [name(id) !== id && id, counted(profile.concepts, "concept")].filter(Boolean);
  const title = el("div", el("h1", { dir: "auto" }, name(id)), el("p.muted", facts.join(" · ")));
  page.show(
    name(id),
    el("div.heading", title, trends),
    el("div.columns", signals, el("div.stack", neighbours(id, list, name), recommended(picks))),
  );
}

function trendChips(profile, way, choose) {
  const button = (concept) =>
    el(`button.chip.clipped.${way}`, { onclick: () => choose({ concept }) }, concept);
  const label = el("span.muted", way === "rising" ? "↗ Rising" : "↘ Fading");
  return profile[way].length > 0 && el("div.chips", label, profile[way].slice(0, 4).map(button));
}

function signalCards(profile, parameters, choose) {
  const { signals } = profile;
  if (!signals.length) {
    return card("Interests", null, empty("No interests", "None of the kinds that are compared."));
  }
  const chosen = signals.find(({ concept }) => concept === parameters.get("concept")) ?? signals[0];
  const deepest = chosen.haar.length - 1;
  const level = chosenLevel(parameters, deepest, 3);
  const when = intervalLabels(profile);
  const rows = [...new Set([...signals.slice(0, ROWS), chosen])];
  const facts = `${counted(chosen.total, "mention")}, energy ${whole(chosen.energy)}.`;
  return [
    card(
      "Interests over time",
      "Mentions in each interval, up to the open one. Choose a row to see its signal.",
      heatMap(rows, chosen, when, (concept) => choose({ concept })),
    ),
    card(
      chosen.concept,
      `${facts} The line is the Haar approximation with ${counted(2 ** level, "coefficient")}.`,
      signalPlot([chosen], level, when, `The signal of ${chosen.concept}`),
      levelPicker(deepest, level, (level) => choose({ level })),
    ),
  ];
}

function neighbours(id, list, name) {
  const row = ({ user, score, because }) =>
    el(
      "li",
      el(
        "div.row",
        userLink(user, name(user), href("compare", { id, with: user })),
        meter(score),
        el("span.number", score.toFixed(3)),
      ),
      el("div.chips", because.map(chip)),
    );
  const content = list?.similar.length
    ? el("ol.rows.scrolls", list.similar.slice(0, 99).map(row))
    : empty(
        ...(list
          ? ["Nobody alike", "No other user shares a concept."]
          : ["No list yet", "It comes with the next refresh."]),
      );
  const note =
    list && `${list.final ? "Final" : "Preview"}, by ${list.similarity}. Choose one to compare.`;
  return card("Similar users", note, content);
}

function recommended(picks) {
  const row = (item) =>
    itemRow(
      item,
      item.neighbours ? `shared by ${counted(item.neighbours, "neighbour")}` : "trending",
    );
  const content = picks?.items.length
    ? el("ol.rows.scrolls", picks.items.map(row))
    : empty("Nothing to recommend", "No fresh item is new to this user.");
  return card("Recommended", null, content);
}

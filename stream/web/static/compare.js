// Two users: their signals overlaid, for each concept that they share.

import { getFor, namesOf, orNull } from "./api.js";
import { signalPlot } from "./charts.js";
import { el, update } from "./dom.js";
import { counted, intervalLabels } from "./format.js";
import { card, chip, chosenLevel, empty, href, levelPicker, remember } from "./parts.js";

const PLOTS = 12;

export async function compare(page, parameters) {
  const users = [parameters.get("id") ?? "", parameters.get("with") ?? ""];
  const [found, list, name] = await Promise.all([
    getFor(users[0], "compare", { with: users[1] }),
    getFor(users[0], "similar").catch(orNull),
    namesOf(users),
  ]);
  const listed = list?.similar.find(({ user }) => user === users[1]);
  const rank = ({ concept }) => (listed?.because.includes(concept) ? 0 : 1);
  const shared = found.shared.toSorted((a, b) => rank(a) - rank(b)).slice(0, PLOTS);
  const [picker, plots] = [el("div"), el("div.small-plots")];
  const when = intervalLabels(found);

  function draw() {
    const deepest = shared[0].signals[0].haar.length - 1;
    const level = chosenLevel(parameters, deepest, found.level);
    const plot = ({ concept, signals, cosine }) =>
      card(
        concept,
        `${signals[0].total} and ${signals[1].total} mentions · cosine ${cosine.toFixed(2)} at level ${found.level}`,
        signalPlot(signals, level, when, `Both users' signals of ${concept}`),
      );
    update(plots, shared.map(plot));
    update(picker, levelPicker(deepest, level, choose));
  }
  function choose(level) {
    remember("compare", parameters, { level });
    draw();
  }
  if (shared.length) draw();

  const link = (id, n) =>
    el(n ? "a.second" : "a.first", { href: href("user", { id }), dir: "auto" }, name(id));
  const facts = [
    listed && `Score ${listed.score.toFixed(3)}`,
    counted(found.concepts, "shared concept"),
  ];
  const title = el(
    "div",
    el("h1", link(users[0], 0), el("span.muted", " and "), link(users[1], 1)),
    el("p.muted", facts.filter(Boolean).join(" · ")),
  );
  const only = (concepts, n) =>
    card(
      `Only ${name(users[n])}`,
      null,
      concepts.length ? el("div.chips", concepts.map(chip)) : empty("Nothing"),
    );
  page.show(
    users.map(name).join(" and "),
    el("div.heading", title, picker),
    shared.length
      ? plots
      : el("div.card", empty("Nothing in common", "They share no concept in this window.")),
    el("div.small-plots", found.only.map(only)),
  );
}

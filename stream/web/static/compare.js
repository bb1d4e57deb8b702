// Two users: their signals overlaid, for each concept that they share.

import { known } from "./api.js";
import { signalPlot } from "./charts.js";
import { el } from "./dom.js";
import { counted, intervalLabels, moment, whole } from "./format.js";
import {
  card,
  chip,
  drawn,
  empty,
  facts,
  href,
  levelPicker,
  notice,
  numberIn,
  pager,
  timeOf,
} from "./parts.js";

const PLOTS = 12;

export const compare = {
  sources: {
    found: {
      async ask({ getFor, namesOf }, { id = "", with: other = "", level, offset: written }) {
        const offset = numberIn(written);
        const asked = { with: other, level: numberIn(level, null), offset, limit: PLOTS };
        const found = await getFor(id, "compare", asked);
        return { ...found, offset, nameOf: await namesOf(found.users) };
      },
    },
  },
  draw({ found }, _, choose) {
    if (!known(found)) return ["Compare", el("div.card", drawn(found, null, "Not in the window"))];
    const { users, nameOf, shared, level, offset, concepts: total } = found;
    const when = intervalLabels(found);
    const plot = ({ concept, signals, cosine }) =>
      card(
        concept,
        facts(
          `${signals.map((signal) => whole(signal.total)).join(" and ")} mentions`,
          `cosine ${cosine.toFixed(2)} at level ${level}`,
        ),
        signalPlot(signals, level, when, `Both users' signals of ${concept}`),
      );
    const link = (id, n) =>
      el(n ? "a.second" : "a.first", { href: href("user", { id }), dir: "auto" }, nameOf(id));
    const about = facts(
      found.score !== null && `Score ${found.score.toFixed(3)}`,
      counted(total, "shared concept"),
      `up to ${moment(found.window_end)}`,
      timeOf(found),
    );
    const title = el("h1", link(users[0], 0), el("span.muted", " and "), link(users[1], 1));
    const picker = shared.length > 0 && levelPicker(shared[0].signals[0], level, choose);
    return [
      users.map(nameOf).join(" and "),
      el("div.heading", el("div", title, el("p.muted", about)), picker),
      total
        ? el("div.small-plots", shared.map(plot))
        : notice("Nothing in common", "They share no concept in this window."),
      pager({ offset, size: PLOTS, shown: shared.length, total }, (offset) => choose({ offset })),
      el(
        "div.small-plots",
        users.map((user, n) => only(user, nameOf(user), found.only[n], found.only_counts[n])),
      ),
    ];
  },
};

function only(id, name, concepts, total) {
  const all = el("a", { href: href("user", { id }) }, "All are on the user's page");
  const note = total > concepts.length && [
    `The strongest ${concepts.length} of ${whole(total)}. `,
    all,
  ];
  return card(
    `Only ${name}`,
    note || null,
    total ? el("div.chips", concepts.map(chip)) : empty("Nothing"),
  );
}

// The two plain lists: users, and dead letters.

import { get } from "./api.js";
import { el } from "./dom.js";
import { moment } from "./format.js";
import { card, empty, userLink } from "./parts.js";

const LIMIT = 100;

export async function users(page, parameters) {
  const prefix = parameters.get("prefix") ?? "";
  const found = await get("users", { prefix, limit: LIMIT });
  const content = found.length
    ? el(
        "ul.directory",
        found.map(({ user, handle }) => el("li", userLink(user, handle))),
      )
    : empty("No users", "They appear with the first refresh after their events.");
  const note = found.length === LIMIT ? `The first ${LIMIT}. Search to find the others.` : null;
  page.show(
    "Users",
    el("h1", "Users"),
    card(prefix ? `Beginning with ${prefix}` : "In the window", note, content),
  );
}

export async function deadLetters(page) {
  const { letters } = await get("dead-letters", { limit: LIMIT });
  const row = ({ time, reason, topic, partition, offset, value_start: value }) =>
    el(
      "li",
      el("strong", reason),
      el("p.muted", `${moment(time)} · ${topic}, partition ${partition}, offset ${offset}`),
      el("code", value),
    );
  const content = letters.length
    ? el("ol.rows", letters.map(row))
    : empty("No dead letters", "No record was refused lately.");
  const note = el(
    "span",
    "To send them again: ",
    el("code", "signal-stream dead-letters --resend"),
  );
  page.show("Dead letters", el("h1", "Dead letters"), card("Newest first", note, content));
}

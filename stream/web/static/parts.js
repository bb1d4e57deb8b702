// The pieces that several views are made of.

import { failed, known, query } from "./api.js";
import { el } from "./dom.js";
import { moment, whole } from "./format.js";

export const href = (view, parameters) => `#/${view}?${query(parameters)}`;

export const clipped = (text) => el("span.clipped", { title: text, dir: "auto" }, text);

export const chip = (text) => el("span.chip.clipped", { title: text, dir: "auto" }, text);

export const userLink = (user, name, to = href("user", { id: user })) =>
  el("a.clipped", { href: to, title: user, dir: "auto" }, name ?? user);

export const empty = (title, ...more) => el("div.empty", el("strong", title), el("div", more));

export const notice = (...content) => el("div.card", empty(...content));

export const facts = (...each) => each.filter(Boolean).join(" · ");

export function card(title, note, content, controls) {
  const heading = el("div", el("h2", clipped(title)), note && el("p", note));
  return el("section.card", el("div.heading", heading, controls), content);
}

/** What `draw` makes of an answer, or why there is none. Only a 404 means that it is `absent`. */
export function drawn(answer, draw, absent = "Not found") {
  if (answer === undefined) return el("div.skeleton", { "aria-busy": true });
  if (!failed(answer)) return draw(answer);
  return empty(answer.status === 404 ? absent : "Not available", answer.message);
}

/** A list of rows, or else `empty(...none)`. */
export const rows = (entries, row, ...none) =>
  entries.length ? el("ol.rows", entries.map(row)) : empty(...none);

/** For whatever comes from the last refresh. */
export function asOf(service) {
  const time = known(service)?.status?.lists_as_of;
  return time && `as of ${moment(time * 1000)}`;
}

/** For a live answer. */
export const timeOf = (answer) => known(answer) && `as of ${moment(answer.as_of)}`;

/** A whole number from the URL, or `usual`. */
export const numberIn = (written, usual = 0) => (/^\d{1,9}$/.test(written) ? +written : usual);

export const button = (text, onclick, enabled = true) =>
  el("button.plain", { onclick, disabled: enabled ? null : "" }, text);

/** The way through a long list. With no `total`, `more` says whether it goes on. */
export function pager({ offset, size, shown, total, more = offset + shown < total }, go) {
  if (!offset && !more) return null;
  const range = shown ? `${whole(offset + 1)}–${whole(offset + shown)}` : "Past the end";
  const back = Math.min(offset, total ?? offset) - size;
  return el(
    "div.pager",
    el("span.muted.number", total === undefined ? range : `${range} of ${whole(total)}`),
    button("Previous", () => go(back > 0 ? back : null), offset > 0),
    button("Next", () => go(offset + size), more),
  );
}

export function picker(label, values, chosen, choose) {
  const one = (value) =>
    el("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, value);
  return el(
    "div.picker",
    { role: "group", "aria-label": label },
    el("span", label),
    values.map(one),
  );
}

/** For the levels of approximation that a signal has. */
export const levelPicker = ({ haar }, chosen, choose) =>
  picker("Level", [...haar.keys()], chosen, (level) => choose({ level }));

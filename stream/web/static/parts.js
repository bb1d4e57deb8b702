// The pieces that several views are made of.

import { el } from "./dom.js";

export const href = (view, parameters) => `#/${view}?${new URLSearchParams(parameters)}`;

export const clipped = (text) => el("span.clipped", { title: text, dir: "auto" }, text);

export const chip = (text) => el("span.chip.clipped", { title: text, dir: "auto" }, text);

export const userLink = (user, name, to = href("user", { id: user })) =>
  el("a.clipped", { href: to, title: user, dir: "auto" }, name ?? user);

export const empty = (title, ...more) => el("div.empty", el("strong", title), el("div", more));

export function card(title, note, content, controls) {
  const heading = el("div", el("h2", clipped(title)), note && el("p", note));
  return el("section.card", el("div.heading", heading, controls), content);
}

/** An item is any text, so only a web address becomes a link. */
export function itemRow({ item, title }, note) {
  const url = /^https?:\/\//i.test(item) ? URL.parse(item) : null;
  const name = clipped(title ?? (url ? item.replace(/^https?:\/\//i, "") : item));
  return el(
    "li",
    url ? el("a", { href: url.href, rel: "noopener noreferrer", target: "_blank" }, name) : name,
    el("p.muted.clipped", [title && url?.host, note].filter(Boolean).join(" · ")),
  );
}

/** Buttons for the levels of approximation, from 0 to `deepest`. */
export function levelPicker(deepest, chosen, choose) {
  const buttons = Array.from({ length: deepest + 1 }, (_, level) =>
    el("button", { "aria-pressed": level === chosen, onclick: () => choose(level) }, level),
  );
  const group = { role: "group", "aria-label": "Level of approximation" };
  return el("div.levels", group, el("span", "Level"), buttons);
}

export function chosenLevel(parameters, deepest, usual) {
  const level = Number.parseInt(parameters.get("level"));
  return Math.min(level >= 0 ? level : usual, deepest);
}

/** Changes the URL's parameters without loading the view again. */
export function remember(view, parameters, changes) {
  for (const [name, value] of Object.entries(changes)) parameters.set(name, value);
  history.replaceState(null, "", href(view, parameters));
}

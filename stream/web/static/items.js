// What the views that list items share: a row, and the filter by section.

import { known } from "./api.js";
import { el } from "./dom.js";
import { span } from "./format.js";
import { clipped, facts, href } from "./parts.js";

/** An item is any text, so only a web address becomes a link to another site. */
export function siteLink(item) {
  const url = /^https?:\/\//i.test(item) && URL.parse(item);
  const away = { rel: "noopener noreferrer", target: "_blank" };
  return url ? el("a", { href: url.href, ...away }, `${url.host} ↗`) : null;
}

export const titleOf = ({ item, title }) => title ?? item.replace(/^https?:\/\//i, "");

export const ageOf = ({ age_seconds: age }) => age != null && `${span(age)} old`;

/** The trends end with the catalogue's unread stories, so that a section's list is full. */
export const beingRead = ({ items }) => items.filter(({ users }) => users > 0);

/** It leads to the item's story, keeping the `kept` parameters. */
export function itemRow(entry, note, kept = {}) {
  const [site, about] = [siteLink(entry.item), facts(ageOf(entry), note)];
  return el(
    "li",
    el("a", { href: href("stories", { ...kept, item: entry.item }) }, clipped(titleOf(entry))),
    el("p.muted.clipped", about, about && site && " · ", site),
  );
}

export const sections = { seconds: 30, ask: ({ get }) => get("items/sections") };

/** Any other concept or label can be given in the URL. */
export function sectionPicker(found, chosen, choose) {
  const names = new Set([...(known(found) ?? []).map(({ name }) => name), chosen || ""]);
  names.delete("");
  const option = (value, text) =>
    el("option", { value, selected: value === (chosen ?? "") ? "" : null }, text);
  const onchange = ({ target }) => choose({ with: target.value || null });
  return (
    names.size > 0 &&
    el(
      "select",
      { "aria-label": "Section", onchange },
      option("", "All sections"),
      [...names].sort().map((name) => option(name, name)),
    )
  );
}

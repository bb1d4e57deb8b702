// The users in the window, or those who match a search.

import { el } from "./dom.js";
import { asOf, card, drawn, empty, numberIn, pager, userLink } from "./parts.js";

const PAGE = 96;

export const users = {
  sources: {
    found: {
      // One more than a page shows whether there is another.
      async ask({ get }, { q, prefix, offset: written }) {
        const offset = numberIn(written);
        return { offset, all: await get("users", { q, prefix, offset, limit: PAGE + 1 }) };
      },
    },
  },
  draw({ service, found }, parameters, choose) {
    const text = parameters.q ?? parameters.prefix;
    const entry = ({ user, handle }) => el("li", userLink(user, handle));
    const none = text
      ? ["No match", "No id or handle in the window has this text."]
      : ["No users", "They appear with the first refresh after their events."];
    const draw = ({ offset, all }) => {
      const some = all.slice(0, PAGE);
      const place = { offset, size: PAGE, shown: some.length, more: all.length > PAGE };
      return [
        some.length || offset ? el("ul.directory", some.map(entry)) : empty(...none),
        pager(place, (offset) => choose({ offset })),
      ];
    };
    const title = text ? `Matching ${text}` : "In the window";
    return ["Users", el("h1", "Users"), card(title, asOf(service), drawn(found, draw))];
  },
};

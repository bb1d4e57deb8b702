// The records that were refused: totals by reason, and a page of them.

import { known } from "./api.js";
import { el } from "./dom.js";
import { counted, moment, whole } from "./format.js";
import { button, card, drawn, facts, href, rows } from "./parts.js";

const PAGE = 25;

export const deadLetters = {
  sources: {
    page: {
      ask: ({ get }, { reason, before }) => get("dead-letters", { limit: PAGE, reason, before }),
    },
    opened: {
      ask: async ({ get }, { open }) => open && get(`dead-letters/${encodeURIComponent(open)}`),
    },
  },
  draw({ page, opened }, parameters, choose) {
    const resend = el("code", "signal-stream dead-letters --resend");
    const title = el(
      "div",
      el("h1", "Dead letters"),
      el("p.muted", "To send them again: ", resend),
    );
    if (!known(page)) return ["Dead letters", title, el("div.card", drawn(page))];
    const row = (letter) => letterRow(letter, letter.id === parameters.open, opened, choose);
    const none = Object.keys(page.by_reason).length
      ? ["None here", "Choose another reason, or the newest."]
      : ["No dead letters", "The topic holds no refused record."];
    const list = card(parameters.reason ?? "All reasons", "Newest first", [
      rows(page.letters, row, ...none),
      pages(page, parameters),
    ]);
    const columns = el(
      "div.columns.aside-first",
      el("div", reasons(page, parameters.reason)),
      list,
    );
    return ["Dead letters", title, columns];
  },
};

function reasons({ by_reason: totals, unread }, chosen) {
  const row = ([reason, n]) => {
    const link = { href: href("dead-letters", { reason }), "aria-current": reason === chosen };
    return el("li.row", el("a", link, reason ?? "All reasons"), el("strong.number", whole(n)));
  };
  const all = [undefined, Object.values(totals).reduce((a, b) => a + b, 0)];
  const note = unread
    ? `${counted(unread, "older letter")} not in these totals`
    : "All that the topic holds";
  return card("Reasons", note, rows([all, ...Object.entries(totals)], row));
}

function letterRow(letter, isOpen, opened, choose) {
  const { id, time, reason, topic, partition, offset, bytes, cut, withheld } = letter;
  const full = isOpen && opened?.id === id ? opened : null;
  const shown = withheld ? letter : (full ?? letter);
  const mark = full ? "The topic keeps only this part of" : "The start of";
  return el(
    "li",
    el("strong", reason),
    el("p.muted", facts(moment(time), `${topic}, partition ${partition}, offset ${offset}`)),
    shown.withheld
      ? el("p.muted", `Not shown. ${shown.withheld}`)
      : el("code.record.scrolls", shown.value_start, shown.cut && "…"),
    cut &&
      el(
        "div.pager",
        el("span.muted", `${shown.cut ? mark : "All"} ${counted(bytes, "byte")}`),
        button(isOpen ? "Show less" : "Show all", () => choose({ open: isOpen ? null : id })),
      ),
  );
}

function pages({ next }, { reason, before }) {
  const link = (text, before) =>
    el("a.plain", { href: href("dead-letters", { reason, before }) }, text);
  return el("div.pager", before && link("Newest"), next && link("Older", next));
}

// The search box: a combobox of the users whose id or handle has what is typed.

import { client, failed } from "./api.js";
import { el } from "./dom.js";
import { href } from "./parts.js";

const MATCHES = 8;

/** The service puts an exact match first. A hidden user is no match, but opens by the whole id. */
function optionsFor(text, found) {
  const users = found.slice(0, MATCHES).map(({ user, handle }) => ({
    to: href("user", { id: user }),
    label: [handle ?? user, handle && el("span.muted", ` ${user}`)],
  }));
  const other = (label, to) => ({ to, label: el("span.muted", label) });
  const id = text.trim();
  return [
    ...users,
    found.length > MATCHES && other("All matches…", href("users", { q: text })),
    !found.some(({ user }) => user === id) && other(`Open the id ${id}`, href("user", { id })),
  ].filter(Boolean);
}

export function startSearch(input, list) {
  let [options, remark, active] = [[], null, 0];
  let [pending, asking] = [Promise.resolve(), new AbortController()];

  function draw(open) {
    const option = ({ to, label }, n) => {
      const state = { id: `match-${n}`, role: "option", "aria-selected": n === active };
      return el("li.clipped", { ...state, onclick: () => visit(to) }, label);
    };
    list.replaceChildren(...(remark ? [el("li.remark", remark)] : []), ...options.map(option));
    list.hidden = !open;
    input.setAttribute("aria-expanded", open);
    input.setAttribute("aria-activedescendant", open && options.length ? `match-${active}` : "");
  }

  function visit(to) {
    input.value = "";
    input.blur();
    location.hash = to;
  }

  async function search() {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const text = input.value;
    if (!text.trim()) return draw(false);
    const ask = client(signal).get("users", { q: text, limit: MATCHES + 1 }, 6);
    const found = await ask.catch((error) => error);
    if (signal.aborted) return;
    remark = failed(found) ? `Not available. ${found.message}` : found.length ? null : "No match";
    [options, active] = [optionsFor(text, failed(found) ? [] : found), 0];
    draw(document.activeElement === input);
  }

  for (const type of ["input", "focus"]) input.addEventListener(type, () => (pending = search()));
  input.addEventListener("blur", () => draw(false));
  // Or the box would lose the focus, and close, before the click arrives.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !list.hidden) {
      event.preventDefault();
      active = (active + step + options.length) % options.length;
      draw(true);
    } else if (event.key === "Enter" && input.value.trim() && !event.isComposing) {
      await pending;
      if (!list.hidden) visit(options[active].to);
    } else if (event.key === "Escape") {
      input.blur();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      input.focus();
    }
  });
}

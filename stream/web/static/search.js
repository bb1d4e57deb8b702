// The search box: a combobox of the users whose id or handle begins with what is typed.

import { get } from "./api.js";
import { el } from "./dom.js";
import { href } from "./parts.js";

export function startSearch(input, list) {
  let matches = [];
  let active = 0;
  let pending = Promise.resolve();

  function draw(open) {
    const option = ({ user, handle }, n) =>
      el(
        "li.clipped",
        {
          id: `match-${n}`,
          role: "option",
          "aria-selected": n === active,
          onclick: () => visit(user),
        },
        handle ?? user,
        handle && el("span.muted", ` ${user}`),
      );
    list.replaceChildren(...(matches.length ? matches.map(option) : [el("li.muted", "No match")]));
    list.hidden = !open;
    input.setAttribute("aria-expanded", open);
    input.setAttribute("aria-activedescendant", open && matches.length ? `match-${active}` : "");
  }

  function visit(id) {
    input.value = "";
    input.blur();
    location.hash = href("user", { id });
  }

  async function search() {
    const prefix = input.value;
    const found = prefix ? await get("users", { prefix, limit: 8 }).catch(() => []) : [];
    if (prefix !== input.value) return;
    [matches, active] = [found, 0];
    draw(Boolean(prefix) && document.activeElement === input);
  }

  input.addEventListener("input", () => (pending = search()));
  input.addEventListener("blur", () => draw(false));
  // Or the box would lose the focus, and close, before the click arrives.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && matches.length) {
      event.preventDefault();
      active = (active + step + matches.length) % matches.length;
      draw(true);
    } else if (event.key === "Enter" && input.value && !event.isComposing) {
      await pending;
      // A hidden user is not among the matches, and can still be opened by the whole id.
      visit(matches[active]?.user ?? input.value);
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

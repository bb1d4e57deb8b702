// Shows the view that the URL names, with its loading, failed and signed-out states.

import { Disconnected, Refused, get, hasToken, keepToken } from "./api.js";
import { compare } from "./compare.js";
import { el } from "./dom.js";
import { deadLetters, users } from "./listings.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";
import { startSearch } from "./search.js";
import { user } from "./user.js";

const MILLISECONDS_A_TURN = 2000;
const main = document.querySelector("main");

/** A view that is loaded once. Later turns only notice a lost connection. */
function once(view) {
  return (page, parameters) => {
    let loaded = false;
    return async () => {
      await (loaded ? get("status") : view(page, parameters));
      loaded = true;
    };
  };
}

// Each takes the page and the URL's parameters, and gives the function to call on every turn.
const VIEWS = new Map([
  ["", overview],
  ["users", once(users)],
  ["user", once(user)],
  ["compare", once(compare)],
  ["dead-letters", once(deadLetters)],
]);
const SECTIONS = { user: "users", compare: "users" };

let current;

async function route() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${SECTIONS[name] ?? name}` ? "page" : null;
  }
  const page = (current = {
    show(title, ...content) {
      if (page !== current || (main.firstChild === content[0] && main.lastChild === content.at(-1)))
        return;
      document.title = `${title} · signal-stream`;
      main.ariaBusy = title === "Loading";
      main.replaceChildren(...content);
    },
  });
  const notice = (title, ...more) => page.show(title, el("div.card", empty(title, ...more)));
  if (!VIEWS.has(name))
    return notice("No such page", el("a", { href: "#/" }, "Go to the overview"));

  page.show("Loading", el("div.skeleton"), el("div.skeleton"));
  const turn = VIEWS.get(name)(page, new URLSearchParams(query));
  while (page === current) {
    try {
      await turn();
    } catch (error) {
      if (error.status === 401) return askForToken(notice);
      if (error instanceof Refused)
        notice(error.status === 404 ? "Not found" : "Not available", error.message);
      else if (!(error instanceof Disconnected)) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_A_TURN));
  }
}

function askForToken(notice) {
  const rules = {
    type: "password",
    required: "",
    autocomplete: "current-password",
    pattern: " *[!-~]+ *",
    "aria-label": "Token",
  };
  const input = el("input", rules);
  function onsubmit(event) {
    event.preventDefault();
    keepToken(input.value.trim());
    route();
  }
  notice(
    hasToken() ? "That token was refused" : "This service needs its token",
    "It is the value of STREAM_TOKEN, and is kept in this tab only.",
    el("form", { onsubmit }, input, el("button.action", "Open")),
  );
  input.focus();
}

function startTheme(button) {
  const { dataset } = document.documentElement;
  dataset.theme = localStorage.getItem("theme") ?? "";
  button.addEventListener("click", () => {
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme || usual) === "dark" ? "light" : "dark";
    localStorage.setItem("theme", dataset.theme);
  });
}

startTheme(document.getElementById("theme"));
startSearch(document.getElementById("search"), document.getElementById("matches"));
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  route();
});
route();

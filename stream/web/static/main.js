// Shows the view that the URL names, and keeps it current.
//
// A view has `sources`, each of which is asked again and again, and `draw`, which makes the page
// from their latest answers. No source waits for another, and a failure replaces the last answer,
// so nothing stays on the page that the service no longer says.

import { client, failed, hasToken, keepToken, query } from "./api.js";
import { compare } from "./compare.js";
import { deadLetters } from "./dead-letters.js";
import { el, update } from "./dom.js";
import { banner } from "./health.js";
import { overview } from "./overview.js";
import { notice } from "./parts.js";
import { startSearch } from "./search.js";
import { stories } from "./stories.js";
import { user } from "./user.js";
import { users } from "./users.js";

const VIEWS = new Map([
  ["", overview],
  ["stories", stories],
  ["users", users],
  ["user", user],
  ["compare", compare],
  ["dead-letters", deadLetters],
]);
const SECTIONS = { user: "users", compare: "users" };
const NO_VIEW = {
  draw: () => [
    "No such page",
    notice("No such page", el("a", { href: "#/" }, "Go to the overview")),
  ],
};

// Every view has this source. It answers within two seconds, even in an outage.
const SERVICE = { seconds: 2, ask: ({ get }) => get("status", {}, 6) };
const USUAL_SECONDS = 4;

const main = document.querySelector("main");
let visit = new AbortController();

function show([title, ...content]) {
  document.title = `${title} · signal-stream`;
  update(main, content);
}

/** `answers` are those to draw until the first new ones come. */
function open(answers = {}) {
  const [, name, written] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${SECTIONS[name] ?? name}` ? "page" : null;
  }
  visit.abort();
  const { signal } = (visit = new AbortController());
  const view = VIEWS.get(name) ?? NO_VIEW;
  const parameters = Object.fromEntries(new URLSearchParams(written));

  /** Changes the URL's parameters, and stays in the same place on the page. */
  function choose(changes) {
    history.replaceState(null, "", `#/${name}?${query({ ...parameters, ...changes })}`);
    open(answers);
  }
  function draw() {
    update(document.getElementById("banner"), banner(answers.service, view));
    show(view.draw(answers, parameters, choose));
  }
  async function follow([source, { ask, seconds = USUAL_SECONDS }]) {
    while (true) {
      const answer = await ask(client(signal), parameters).catch((error) => {
        if (failed(error)) return error;
        throw error;
      });
      if (signal.aborted) return;
      if (failed(answer) && answer.status === 401) return askForToken();
      answers[source] = answer;
      draw();
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    }
  }
  draw();
  // A tab that nobody sees asks nothing, and starts afresh when it is seen again.
  if (!document.hidden) Object.entries({ service: SERVICE, ...view.sources }).forEach(follow);
}

function askForToken() {
  const rules = {
    type: "password",
    required: "",
    autocomplete: "current-password",
    pattern: " *[!-~]+ *",
    "aria-label": "Token",
  };
  function onsubmit(event) {
    event.preventDefault();
    keepToken(event.target.elements[0].value.trim());
    main.replaceChildren();
    open();
  }
  visit.abort();
  const title = hasToken() ? "That token was refused" : "This service needs its token";
  const form = el("form", { onsubmit }, el("input", rules), el("button.action", "Open"));
  show([
    title,
    notice(title, "It is the value of STREAM_TOKEN, and is kept in this tab only.", form),
  ]);
  main.querySelector("input").focus();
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
document.addEventListener("visibilitychange", () => open());
addEventListener("hashchange", () => {
  main.replaceChildren();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  open();
});
open();

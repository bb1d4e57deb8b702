// What is wrong with the service: the overview's heading, and a banner over every other view.

import { failed } from "./api.js";
import { el } from "./dom.js";
import { bytes, moment } from "./format.js";

const TITLES = { good: "Healthy", warning: "Needs attention", error: "Not healthy" };

/** Messages put commands in backquotes. */
const withCode = (message) =>
  message.split("`").map((part, n) => (n % 2 ? el("code", part) : part));

export function health(service) {
  if (failed(service))
    return heading("error", "Disconnected", [`${service.message} Trying again…`]);
  const { problems, status, now } = service;
  const level = problems[0]?.level ?? "good";
  const facts = [
    status?.name,
    status?.leader && `led by ${status.leader}`,
    status?.redis_memory_bytes && `${bytes(status.redis_memory_bytes)} in Redis`,
    `as of ${moment(now * 1000)}`,
  ];
  const messages = problems.map(({ message }) => message);
  return heading(level, TITLES[level], messages, facts.filter(Boolean).join(" · "));
}

const heading = (level, title, messages, facts) =>
  el(
    `div.health.${level}`,
    el("h1", el("span.dot"), title),
    el(
      "ul",
      messages.map((message) => el("li", withCode(message))),
    ),
    el("p.muted", facts),
  );

export function banner(service, view) {
  if (!service || service.healthy || view.showsHealth) return null;
  const [title, message] = failed(service)
    ? ["Disconnected.", service.message]
    : ["Not healthy.", service.problems[0].message];
  return el("p", el("strong", title), " ", message, " What you see may be out of date.");
}

// Asking the API, with the token if one was given.

export class Refused extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : `The server answered with status ${status}.`);
    this.status = status;
  }
}

export class Disconnected extends Error {}

export const keepToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;

export async function get(path, parameters = {}) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  const url = `api/${path}?${new URLSearchParams(parameters)}`;
  const reply = await fetch(url, { headers, signal: AbortSignal.timeout(15_000) }).catch(
    () => null,
  );
  const body = await reply?.json().catch(() => null);
  // A proxy in front of a stopped server answers too, but not in JSON.
  document.getElementById("disconnected").hidden = Boolean(body);
  if (!body) throw new Disconnected();
  if (!reply.ok) throw new Refused(reply.status, body.detail);
  return body;
}

/** The id goes in the query, since a browser would drop "." and ".." from the path. */
export const getFor = (user, what, parameters) => get(`users/-/${what}`, { user, ...parameters });

/** For a part of a view that may rightly be absent. */
export function orNull(error) {
  if (error instanceof Refused && error.status !== 401) return null;
  throw error;
}

/** A function from each of these users to the name to show: the handle, or else the id. */
export async function namesOf(users) {
  const query = users.slice(0, 100).map((user) => ["user", user]);
  const found = await get("handles", query).catch(orNull);
  const handles = new Map(found?.map(({ user, handle }) => [user, handle]));
  return (user) => handles.get(user) ?? user;
}

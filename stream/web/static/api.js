// Asking the API, with the token if one was given.

const HANDLES_AT_ONCE = 100;

/** An error from the service, or with status 0 no answer at all. */
export class Failure extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : `The service answered with status ${status}.`);
    this.status = status;
  }
}

export const failed = (answer) => answer instanceof Failure;

/** The answer, unless it has failed or not come yet. */
export const known = (answer) => (failed(answer) ? undefined : answer);

export const keepToken = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;

/** A parameter may be a list, which repeats it, or null, which leaves it out. */
export const query = (parameters) =>
  new URLSearchParams(
    Object.entries(parameters).flatMap(([name, values]) =>
      [values ?? []].flat().map((value) => [name, value]),
    ),
  );

/** The client of one visit to a view. Its requests end when `signal` does. */
export function client(signal) {
  async function get(path, parameters = {}, seconds = 15) {
    const token = sessionStorage.getItem("token");
    const reply = await fetch(`api/${path}?${query(parameters)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(seconds * 1000)]),
    }).catch(() => null);
    // A proxy in front of a stopped service answers too, but not in JSON.
    const body = await reply?.json().catch(() => null);
    if (!body) throw new Failure(0, "The service does not answer.");
    if (!reply.ok) throw new Failure(reply.status, body.detail);
    return body;
  }

  /** The id goes in the query, since a browser would drop "." and ".." from the path. */
  const getFor = (user, what, parameters) => get(`users/-/${what}`, { user, ...parameters });

  /** A function from each of these users to the name to show: the handle, or else the id. */
  async function namesOf(users) {
    const found = [];
    for (let at = 0; at < users.length; at += HANDLES_AT_ONCE) {
      found.push(...(await get("handles", { user: users.slice(at, at + HANDLES_AT_ONCE) })));
    }
    const handles = new Map(found.map(({ user, handle }) => [user, handle]));
    return (user) => handles.get(user) ?? user;
  }

  return { get, getFor, namesOf };
}

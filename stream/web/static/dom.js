// Building the page. Strings only ever become text nodes, so users' text stays text.

const HANDLERS = ["onclick", "onchange", "onsubmit"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

function split(selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const given = rest[0]?.constructor === Object ? rest.shift() : {};
  return [tag, { class: classes.join(" ") || null, ...given }, rest];
}

/** `el("p.muted", {title}, "text", child)`; the attributes are optional. */
export function el(selector, ...rest) {
  const [tag, attributes, children] = split(selector, rest);
  return fill(document.createElement(tag), attributes, children);
}

export function shape(selector, ...rest) {
  const [tag, attributes, children] = split(selector, rest);
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Puts in new content by changing the old, so that focus, selection and scrolling stay. */
export const update = (parent, ...content) => patchChildren(parent, el("div", content));

function patchChildren(parent, fresh) {
  const old = [...parent.childNodes];
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, n) => (old[n] ? patch(old[n], node) : parent.append(node)));
  for (const node of old.slice(wanted.length)) node.remove();
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) return old.data === fresh.data || (old.data = fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, fresh);
}

// Building the page. Strings only ever become text nodes, so users' text stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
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

/** Puts in new content, leaving alone what has not changed and keeping the keyboard's place. */
export function update(parent, ...content) {
  const fresh = fill(parent.cloneNode(), {}, content);
  if (fresh.isEqualNode(parent)) return;
  const stops = () => [...parent.querySelectorAll("a, button")];
  const place = stops().indexOf(document.activeElement);
  parent.replaceChildren(...fresh.childNodes);
  stops()[place]?.focus({ preventScroll: true });
}

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function byId(id, type) {
  const found = /** @type {Element | null} */ (document.getElementById(id));
  const expected = type ?? Element;
  if (!(found instanceof expected)) throw new Error(`The page lacks #${id}`);
  return /** @type {T} */ (found);
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * Strings become text nodes, so nothing that a user or a tracker wrote is parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * The server puts commands in backticks. One that has no partner is left as it is.
 * @param {string} text
 */
export function withCode(text) {
  return text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 1 ? element("code", {}, part) : new Text(part)))
    .filter((node) => node.textContent);
}

/** @param {string} name One of the symbols in index.html. */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", "aria-hidden": "true" },
    svg("use", { href: `#icon-${name}` }),
  );
}

/**
 * Leaves unchanged text alone, so that a screen reader does not repeat it.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Leaves a field that already has the value alone, so that typing in it is not interrupted.
 * @param {HTMLInputElement | HTMLSelectElement} field
 * @param {string} value
 */
export function setValue(field, value) {
  if (field.value !== value) field.value = value;
}

/**
 * Makes the children like those given, changing in place the ones that are there. So focus,
 * selected text and a click that is under way all survive a refresh. Listeners are not copied.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function setChildren(parent, children) {
  const existing = [...parent.childNodes];
  children.forEach((child, index) => {
    if (index < existing.length) makeLike(existing[index], child);
    else parent.appendChild(child);
  });
  for (const spare of existing.slice(children.length)) spare.remove();
}

/**
 * @param {ChildNode} node
 * @param {Node} model
 */
function makeLike(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName) {
    node.replaceWith(model);
  } else if (node instanceof Element && model instanceof Element) {
    copyAttributes(node, model);
    setChildren(node, [...model.childNodes]);
  } else {
    node.nodeValue = model.nodeValue;
  }
}

/**
 * @param {Element} node
 * @param {Element} model
 */
function copyAttributes(node, model) {
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy allows styles only through this property.
    if (name === "style" && node instanceof HTMLElement) node.style.cssText = value;
    else node.setAttribute(name, value);
  }
}

/** @typedef {[term: string, value: Child, detail?: string]} Fact */

/**
 * Fills a description list, leaving out facts that have no value.
 * @param {Element} list
 * @param {Fact[]} facts
 */
export function setFacts(list, facts) {
  const rows = facts
    .filter(([, value]) => value)
    .map(([term, value, detail]) =>
      element(
        "div",
        {},
        element("dt", {}, term),
        element("dd", {}, value),
        detail && element("dd", { class: "detail" }, detail),
      ),
    );
  setChildren(list, rows);
}

/**
 * @param {Element} button
 * @param {boolean} pressed
 */
export function setPressed(button, pressed) {
  button.setAttribute("aria-pressed", String(pressed));
}

/**
 * Wraps `draw` so that many requests make one call, just before the next frame.
 * @param {() => void} draw
 */
export function oncePerFrame(draw) {
  let requested = false;
  return () => {
    if (requested) return;
    requested = true;
    requestAnimationFrame(() => {
      requested = false;
      draw();
    });
  };
}

/**
 * In a field, Esc closes its own picker or clears its text.
 * @param {EventTarget | null} target
 */
export function keepsEscape(target) {
  if (target instanceof HTMLSelectElement) return true;
  if (!(target instanceof HTMLInputElement) || target.type === "range") return false;
  return target.type !== "search" || target.value !== "";
}

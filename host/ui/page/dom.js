// Builds the page from plain values, and changes only what differs, so that an update keeps focus, selection and
// scrolling. Text only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(["svg", "path", "line"]);

/** @type {WeakMap<Node, Tag>} */
const drawn = new WeakMap();

/**
 * Describes an element. A prop `.name` or `onname` is a property, and any other an attribute. An element is made anew
 * when its `key` changes.
 * @param {string} name The tag, with any classes after dots.
 * @param {Record<string, unknown> | null} [props]
 * @param {Child[]} children
 * @returns {Tag}
 */
export function h(name, props, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  return { tag, props: { class: classes.join(" ") || null, ...props }, children: flatten(children) };
}

/**
 * An absent child keeps its place as an empty text, so that its siblings stay the same elements when it comes.
 * @param {Child} child
 * @returns {(Tag | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return [typeof child === "number" ? String(child) : child || ""];
}

/**
 * Makes these an element's children.
 * @param {Element} parent
 * @param {Child} content
 */
export function render(parent, content) {
  const children = flatten(content);
  children.forEach((child, place) => {
    const old = parent.childNodes[place];
    const node = typeof child === "string" ? text(child, old) : element(child, old);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {string} data @param {Node | undefined} old */
function text(data, old) {
  if (!(old instanceof Text)) return new Text(data);
  if (old.data !== data) old.data = data;
  return old;
}

/** @param {Tag} wanted @param {Node | undefined} old */
function element(wanted, old) {
  const had = old && drawn.get(old);
  const isSame = had?.tag === wanted.tag && had.props.key === wanted.props.key;
  const node = /** @type {HTMLElement} */ (isSame ? old : create(wanted.tag));
  const before = isSame ? had.props : {};
  // A custom element draws its own content, and a select needs its options before its value.
  if (!wanted.tag.includes("-")) render(node, wanted.children);
  for (const name of Object.keys({ ...before, ...wanted.props })) {
    if (name !== "key" && before[name] !== wanted.props[name]) set(node, name, wanted.props[name]);
  }
  drawn.set(node, wanted);
  return node;
}

/** @param {string} tag */
function create(tag) {
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @param {HTMLElement} node @param {string} name @param {unknown} value */
function set(node, name, value) {
  if (name.startsWith(".") || name.startsWith("on")) Reflect.set(node, name.replace(".", ""), value ?? null);
  // The Content-Security-Policy forbids the attribute, and allows this.
  else if (name === "style") node.style.cssText = String(value ?? "");
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : String(value));
}

/**
 * An event handler that is given its field's value.
 * @param {(value: string) => void} use
 * @returns {(event: Event) => void}
 */
export const withValue = (use) => (event) => use(/** @type {HTMLInputElement} */ (event.target).value);

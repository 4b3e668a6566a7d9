// Building elements. Text only ever enters the page as text nodes and attribute values, never as markup.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A part of the page that is built again only when what it shows has changed. */
export class Region {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    /** @type {string | null} */
    this.key = null;
  }

  /**
   * @param {string} key Everything that `build` depends on.
   * @param {() => Child[] | Promise<Child[]>} build
   */
  update(key, build) {
    if (key === this.key) return;
    this.key = key;
    const built = build();
    if (Array.isArray(built)) return this.show(built);
    this.element.setAttribute("aria-busy", "true");
    built
      .catch((error) => [html("p", { class: "empty" }, `This view could not be read from the page: ${error}`)])
      .then((children) => key === this.key && this.show(children));
  }

  /** @param {Child[]} children */
  show(children) {
    const focused = this.element.contains(document.activeElement) ? document.activeElement?.id : null;
    this.element.replaceChildren();
    fill(this.element, {}, children).removeAttribute("aria-busy");
    for (const pane of this.element.querySelectorAll(".table, .canvas")) pane.dispatchEvent(new Event("attached"));
    if (typeof focused !== "string") return;
    const successor = document.getElementById(focused) ?? this.element.querySelector(".table") ?? this.element;
    /** @type {HTMLElement} */ (successor).focus({ preventScroll: true });
  }
}

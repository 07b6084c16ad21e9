/** Every element is built here, and strings only ever become text nodes or attribute values. */

export type Child = Node | string | null | undefined | false | 0;
type Attributes = Record<string, string | number | boolean | null | undefined>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes | string = {},
  ...children: Child[]
): SVGElementTagNameMap[Tag] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A string in place of the attributes is the class. */
function fill<Made extends Element>(element: Made, attributes: Attributes | string, children: Child[]): Made {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  return replace(element, children);
}

export function replace<Parent extends Element>(parent: Parent, children: Child[]): Parent {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

export function button(attributes: Attributes | string, run: () => void, ...children: Child[]): HTMLButtonElement {
  const element = h("button", attributes, ...children);
  element.type = "button";
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    run();
  });
  return element;
}

export function toggle(label: string, title: string, flip: () => void): HTMLButtonElement {
  return button({ class: "ad-toggle", title, "aria-pressed": false }, flip, label);
}

export function press(element: HTMLElement, isPressed: boolean): void {
  element.setAttribute("aria-pressed", String(isPressed));
}

/** Runs the handler for the key, if there is one, and keeps the key from the page. */
export function onKeys(element: HTMLElement | SVGElement, handlers: Record<string, () => void>): void {
  (element as HTMLElement).addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(handlers, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    handlers[event.key]();
  });
}

export function onResize(element: Element, run: () => void, until: AbortSignal): void {
  // Deferred, because the work may itself change the element's size. A hidden element has none to work with.
  const observer = new ResizeObserver(() =>
    requestAnimationFrame(() => until.aborted || (element.clientWidth && run())),
  );
  observer.observe(element);
  until.addEventListener("abort", () => observer.disconnect());
}

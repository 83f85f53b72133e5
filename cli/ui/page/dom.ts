/** Creates an element. The page creates all content this way: strings become text nodes, never markup. */
export function element(
  tag: string,
  attributes: Record<string, string>,
  ...children: (Node | string | undefined)[]
): HTMLElement {
  const created = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children.filter((child) => child !== undefined));
  return created;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * Replaces the children only if they differ, so that selected text stays selected and screen readers do not
 * repeat it.
 */
export function fill(parent: HTMLElement, ...children: (Node | string)[]): void {
  const next = parent.cloneNode() as HTMLElement;
  next.append(...children);
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

/** Sets the children in this order, and moves only those that are out of place. */
export function arrange(parent: HTMLElement, children: HTMLElement[]): void {
  const wanted = new Set<Element>(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children)
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
}

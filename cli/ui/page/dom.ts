/** The only way in which the page makes content. Strings become text nodes, never markup. */
export function element(
  tag: string,
  attributes: Record<string, string>,
  ...children: (Node | string | undefined)[]
): HTMLElement {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== undefined));
  return made;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page lacks #${id}`);
  return found;
}

/** Leaves equal content alone, so that selected text stays selected and nothing is read out again. */
export function fill(parent: HTMLElement, ...children: (Node | string)[]): void {
  const next = parent.cloneNode() as HTMLElement;
  next.append(...children);
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

/** Moves only the children that are out of place. */
export function arrange(parent: HTMLElement, children: HTMLElement[]): void {
  const wanted = new Set<Element>(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children)
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
}

import type { Entry } from "../protocol.ts";
import { arrange, element, fill } from "./dom.ts";
import { labelOf, type Layout, type Row } from "./layout.ts";

const CURSOR_ID = "cursor";
const PAGE = 20;

/**
 * The table of clusters and add-ons. Focus stays on the grid element, and the cursor stays on the same
 * cluster and add-on when the rows are reordered.
 */
export class Grid {
  readonly #root: HTMLElement;
  readonly #head = element("div", { role: "row", class: "head" });
  readonly #onMove: () => void;
  #drawn = new Map<string, { content: string; node: HTMLElement }>();
  #layout: Pick<Layout, "rows" | "columns"> = { rows: [], columns: [] };
  #cursor: { row: string; column: string } | undefined;

  constructor(root: HTMLElement, onMove: () => void) {
    this.#root = root;
    this.#onMove = onMove;
    root.addEventListener("keydown", (event) => this.#onKey(event));
    root.addEventListener("click", ({ target }) => {
      const cell = (target as Element).closest("[role=gridcell]");
      if (cell?.parentElement) this.#moveTo(indexAmongSiblings(cell.parentElement), indexAmongSiblings(cell));
    });
    root.addEventListener("focus", () => {
      if (root.matches(":focus-visible")) this.#moveTo(...(this.#position() ?? this.#start()));
    });
  }

  /** The entry under the cursor. */
  get entry(): Entry | undefined {
    const [row, column] = this.#position() ?? [-1, -1];
    return this.#layout.rows[row]?.cells[column];
  }

  draw(layout: Layout): void {
    const previous = this.#drawn;
    this.#layout = layout;
    this.#drawn = new Map(
      layout.rows.map((row) => {
        const content = row.cells.map((cell) => cell && `${cell.state} ${labelOf(cell)}`).join("\n");
        const drawn = previous.get(row.key);
        return [row.key, drawn?.content === content ? drawn : { content, node: rowElement(row) }];
      }),
    );
    const longest = layout.rows.reduce((most, { label }) => Math.max(most, label.length), 0);
    this.#root.style.setProperty("--name-length", String(longest));
    this.#root.style.setProperty("--columns", String(Math.max(1, layout.columns.length)));
    fill(
      this.#head,
      ...["Cluster", ...layout.columns].map((name) =>
        element("div", { role: "columnheader", title: name }, name),
      ),
    );
    arrange(this.#root, [this.#head, ...[...this.#drawn.values()].map(({ node }) => node)]);
    this.#markCursor();
  }

  #position(): [row: number, column: number] | undefined {
    const row = this.#layout.rows.findIndex(({ key }) => key === this.#cursor?.row);
    const column = this.#layout.columns.indexOf(this.#cursor?.column ?? "");
    return row < 0 || column < 0 ? undefined : [row, column];
  }

  /** The cursor's initial position: the first cell with a problem, if there is one. */
  #start(): [row: number, column: number] {
    return [0, this.#layout.rows[0]?.cells.findIndex((cell) => cell && cell.state !== "ready") ?? 0];
  }

  #onKey(event: KeyboardEvent): void {
    const [row, column] = this.#position() ?? this.#start();
    const moves: Record<string, [number, number]> = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      PageUp: [row - PAGE, column],
      PageDown: [row + PAGE, column],
      Home: [event.ctrlKey ? 0 : row, 0],
      End: [event.ctrlKey ? Infinity : row, Infinity],
    };
    const move = moves[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#moveTo(...move);
  }

  #moveTo(rowIndex: number, columnIndex: number): void {
    const row = nearest(this.#layout.rows, rowIndex);
    const column = nearest(this.#layout.columns, columnIndex);
    if (!row || column === undefined) return;
    this.#cursor = { row: row.key, column };
    this.#markCursor()?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.#onMove();
  }

  #markCursor(): Element | undefined {
    const position = this.#position();
    const cell = position && this.#root.children[position[0] + 1]?.children[position[1] + 1];
    const marked = document.getElementById(CURSOR_ID);
    if (cell === marked) return cell;
    marked?.removeAttribute("id");
    this.#root.removeAttribute("aria-activedescendant");
    cell?.setAttribute("id", CURSOR_ID);
    if (cell) this.#root.setAttribute("aria-activedescendant", CURSOR_ID);
    return cell;
  }
}

function rowElement({ label, cells }: Row): HTMLElement {
  return element(
    "div",
    { role: "row" },
    element("div", { role: "rowheader", title: label }, label),
    ...cells.map((cell) =>
      element("div", { role: "gridcell", class: cell?.state ?? "" }, cell && labelOf(cell)),
    ),
  );
}

/** Returns the index of a row or cell, not counting the header that comes first. */
function indexAmongSiblings(node: Element): number {
  return [...(node.parentElement?.children ?? [])].indexOf(node) - 1;
}

function nearest<T>(items: T[], index: number): T | undefined {
  return items[Math.max(0, Math.min(index, items.length - 1))];
}

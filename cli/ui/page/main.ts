// The page of `bundle ui`. It receives entries as server-sent events, filters and arranges them (layout.ts),
// and draws the grid (grid.ts), the cards and the details (panels.ts).

import type { Entry, Update } from "../protocol.ts";
import { arrange, byId, element, fill } from "./dom.ts";
import { Grid } from "./grid.ts";
import { FILTERS, type Filters, type Layout, layoutOf } from "./layout.ts";
import { cardContent, detailContent } from "./panels.ts";

const MAX_CARDS = 24;

const entries = new Map<string, Entry>();
const controls = FILTERS.map((name) => byId(name) as HTMLInputElement | HTMLSelectElement);
const grid = new Grid(byId("grid"), () => showDetails(undefined));
let cards = new Map<string, HTMLElement>();
let chosenCard: string | undefined;
let withNamespaces = false;
let isDrawDue = false;

function showDetails(card: string | undefined): void {
  chosenCard = card;
  fill(byId("detail"), ...detailContent(card ? entries.get(card) : grid.entry, entries));
}

function drawSoon(): void {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    const filters = Object.fromEntries(controls.map(({ id, value }) => [id, value])) as Filters;
    const layout = layoutOf([...entries.values()], filters, withNamespaces);
    grid.draw(layout);
    drawCards(layout.cards.slice(0, MAX_CARDS));
    fill(byId("count"), countOf(layout));
    showDetails(chosenCard);
  });
}

function drawCards(shown: Entry[]): void {
  const focused = document.activeElement;
  cards = new Map(
    shown.map((entry) => {
      const card = cards.get(entry.key) ?? element("button", { type: "button" });
      card.onclick = () => showDetails(entry.key);
      fill(card, ...cardContent(entry, withNamespaces));
      return [entry.key, card];
    }),
  );
  arrange(byId("cards"), [...cards.values()]);
  // Moving an element makes it lose focus, so restore the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus();
}

function countOf({ rows, clusters, hiddenColumns, cards: all }: Layout): string {
  if (entries.size === 0)
    return "No resources were found. To see another namespace, start bundle ui with -n or -A.";
  const notReady = rows.filter(({ cells }) => cells.some((cell) => cell && cell.state !== "ready")).length;
  const hidden = Math.max(hiddenColumns, all.length - MAX_CARDS);
  return `${rows.length} of ${clusters} clusters shown, ${notReady} not Ready${hidden > 0 ? `; filter by add-on to see ${hidden} more` : ""}`;
}

/** The filters are stored in the URL, so that a view survives a reload and can be bookmarked. */
function readFiltersFromUrl(): void {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) control.value = given.get(control.id) ?? "";
  if (entries.size > 0) drawSoon();
}

function warn(watchError: string | undefined): void {
  fill(byId("trouble"), ...(watchError ? [`Out of date: ${watchError}`] : []));
}

for (const control of controls)
  control.addEventListener("input", () => {
    const given = new URLSearchParams(
      controls.filter(({ value }) => value).map(({ id, value }) => [id, value]),
    );
    history.replaceState(null, "", `#${given.toString()}`);
    drawSoon();
  });
addEventListener("hashchange", readFiltersFromUrl);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  byId("cluster").focus();
});
readFiltersFromUrl();

let isNewStream = true;
const events = new EventSource("events");
events.onopen = () => (isNewStream = true);
events.onerror = () => warn("bundle ui does not answer; check that it is still running");
events.onmessage = ({ data }: MessageEvent<string>) => {
  const { server, namespace, trouble: watchError, changed, removed } = JSON.parse(data) as Update;
  if (isNewStream) entries.clear();
  isNewStream = false;
  for (const key of removed) entries.delete(key);
  for (const entry of changed) entries.set(entry.key, entry);
  withNamespaces = namespace === undefined;
  fill(byId("scope"), `${namespace ? `namespace ${namespace}` : "all namespaces"} at ${server}`);
  warn(watchError);
  drawSoon();
};

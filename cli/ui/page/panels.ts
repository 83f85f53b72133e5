import type { Entry, Rollout } from "../protocol.ts";
import { element } from "./dom.ts";

const HINT =
  "Select a cell to see its details. In the grid, move with the arrow keys, Page Up, Page Down, Home and End. Press / to go to the filters.";

/** Returns the card for a set with its progress, or for a Bundle that is not Ready. */
export function cardContent(entry: Entry, withNamespace: boolean): HTMLElement[] {
  const name = withNamespace ? `${entry.namespace}/${entry.name}` : entry.name;
  return [
    element("strong", {}, entry.kind === "Bundle" ? `Bundle ${name}` : name),
    badge(entry),
    ...(entry.rollout ? progress(entry.rollout) : []),
  ];
}

function progress({ matched, updated, ready, failed }: Rollout): HTMLElement[] {
  return [
    element("progress", { max: String(Math.max(matched, 1)), value: String(updated), "aria-hidden": "true" }),
    element(
      "small",
      {},
      `${updated} of ${matched} updated, ${ready} Ready${failed > 0 ? `, ${failed} failed` : ""}`,
    ),
  ];
}

/** Describes the resource, followed by its set and its Bundles. */
export function detailContent(entry: Entry | undefined, entries: Map<string, Entry>): HTMLElement[] {
  if (!entry) return [element("p", { class: "quiet" }, HINT)];
  const upstream = entry.upstream.toReversed().map((key) => {
    const found = entries.get(key);
    return found
      ? describe(found)
      : element("article", {}, element("h2", {}, key), element("p", { class: "failed" }, "Not found."));
  });
  return [describe(entry), ...upstream];
}

function describe(entry: Entry): HTMLElement {
  const facts = Object.entries({
    Cluster: entry.cluster,
    From: entry.url,
    Revision: entry.revision,
    Next: entry.advice,
  });
  return element(
    "article",
    {},
    element("h2", {}, element("small", {}, `${entry.kind} `), `${entry.namespace}/${entry.name}`),
    badge(entry),
    element("p", {}, entry.message),
    element(
      "dl",
      {},
      ...facts.flatMap(([term, value]) =>
        value
          ? [element("dt", {}, term), element("dd", {}, ...(term === "Next" ? withCode(value) : [value]))]
          : [],
      ),
    ),
  );
}

function badge({ state, reason }: Entry): HTMLElement {
  return element("span", { class: `badge ${state}` }, state === "ready" ? "Ready" : reason);
}

function withCode(text: string): (HTMLElement | string)[] {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

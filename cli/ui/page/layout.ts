import type { Entry, State } from "../protocol.ts";

export const FILTERS = ["cluster", "addOn", "text", "state"] as const;
export type Filters = Record<(typeof FILTERS)[number], string>;

export interface Row {
  key: string;
  label: string;
  /** One cell for each column. */
  cells: (Entry | undefined)[];
}

export interface Layout {
  columns: string[];
  rows: Row[];
  /** The BundleSets, and the Bundles that are not Ready. */
  cards: Entry[];
  /** The number of clusters before filtering. */
  clusters: number;
  /** The number of columns that are hidden because there are more than `MAX_COLUMNS`. */
  hiddenColumns: number;
}

const MAX_COLUMNS = 40;
const SEVERITY: Record<State, number> = { failed: 3, waiting: 2, paused: 1, ready: 0 };
const byName = new Intl.Collator("en", { numeric: true });

export function labelOf({ state, version, reason }: Entry): string {
  return state === "ready" ? (version ?? "Ready") : reason;
}

/** Filters the entries and arranges them in rows and columns, with the most severe problems first. */
export function layoutOf(entries: Entry[], filters: Filters, withNamespaces: boolean): Layout {
  const rows = new Map<string, { label: string; worst: number; cells: Map<string, Entry> }>();
  const columns = new Map<string, number>();
  const clusters = new Set<string>();
  for (const cell of cellsOf(entries)) {
    const { namespace, cluster = "", instance = "" } = cell;
    const key = `${namespace}/${cluster}`;
    const label = withNamespaces ? key : cluster;
    clusters.add(key);
    if (!contains(label, filters.cluster) || !contains(instance, filters.addOn) || !matches(cell, filters))
      continue;
    const row = rows.get(key) ?? { label, worst: 0, cells: new Map<string, Entry>() };
    const severity = SEVERITY[cell.state];
    const existing = row.cells.get(instance);
    if (!existing || severity > SEVERITY[existing.state]) row.cells.set(instance, cell);
    rows.set(key, { ...row, worst: Math.max(row.worst, severity) });
    columns.set(instance, Math.max(columns.get(instance) ?? 0, severity));
  }
  const shown = [...columns]
    .sort(([left, leftWorst], [right, rightWorst]) => rightWorst - leftWorst || byName.compare(left, right))
    .slice(0, MAX_COLUMNS)
    .map(([name]) => name)
    .sort(byName.compare);
  return {
    columns: shown,
    rows: [...rows]
      .sort(([, left], [, right]) => right.worst - left.worst || byName.compare(left.label, right.label))
      .map(([key, { label, cells }]) => ({ key, label, cells: shown.map((name) => cells.get(name)) })),
    cards: entries
      .filter(({ kind, state }) => kind === "BundleSet" || (kind === "Bundle" && state !== "ready"))
      .filter((entry) => contains(entry.name, filters.addOn))
      .sort(
        (left, right) =>
          SEVERITY[right.state] - SEVERITY[left.state] || byName.compare(left.name, right.name),
      ),
    clusters: clusters.size,
    hiddenColumns: columns.size - shown.length,
  };
}

/**
 * Returns the deployments, plus a placeholder for each cluster that has no deployment but is listed in a
 * set's status.
 */
function cellsOf(entries: Entry[]): Entry[] {
  const deployments = entries.filter(({ cluster }) => cluster);
  const cellKey = (namespace: string, cluster = "", instance = ""): string =>
    `${namespace}/${cluster}/${instance}`;
  const taken = new Set(
    deployments.map(({ namespace, cluster, instance }) => cellKey(namespace, cluster, instance)),
  );
  const placeholders = entries.flatMap(({ key, namespace, name: instance, upstream, rollout }) =>
    (rollout?.sample ?? [])
      .filter(({ name }) => !taken.has(cellKey(namespace, name, instance)))
      .map((problem): Entry => ({
        ...problem,
        key: `Cluster ${namespace}/${problem.name}`,
        kind: "Cluster",
        namespace,
        state: "waiting",
        upstream: [...upstream, key],
        cluster: problem.name,
        instance,
      })),
  );
  return [...deployments, ...placeholders];
}

function matches({ state, version = "", reason, message }: Entry, filters: Filters): boolean {
  const isInState =
    filters.state === "unready" ? state !== "ready" : !filters.state || state === filters.state;
  return isInState && [version, reason, message].some((text) => contains(text, filters.text));
}

function contains(text: string, part: string): boolean {
  return !part || text.toLowerCase().includes(part.trim().toLowerCase());
}

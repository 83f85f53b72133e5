import type { Entry, State } from "../protocol.ts";

export const FILTERS = ["cluster", "addOn", "text", "state"] as const;
export type Filters = Record<(typeof FILTERS)[number], string>;

export interface Row {
  key: string;
  label: string;
  /** One for each column. */
  cells: (Entry | undefined)[];
}

export interface Layout {
  columns: string[];
  rows: Row[];
  /** Sets, and Bundles that are not Ready. */
  cards: Entry[];
  /** Before filtering. */
  clusters: number;
  /** Past `MAX_COLUMNS`. */
  hiddenColumns: number;
}

const MAX_COLUMNS = 40;
const SEVERITY: Record<State, number> = { failed: 3, waiting: 2, paused: 1, ready: 0 };
const byName = new Intl.Collator("en", { numeric: true });

export function labelOf({ state, version, reason }: Entry): string {
  return state === "ready" ? (version ?? "Ready") : reason;
}

/** What is wrong comes first. */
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
    const [severity, rival] = [SEVERITY[cell.state], row.cells.get(instance)];
    if (!rival || severity > SEVERITY[rival.state]) row.cells.set(instance, cell);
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

/** The deployments, and a stand-in wherever a set explains why a cluster has none. */
function cellsOf(entries: Entry[]): Entry[] {
  const deployments = entries.filter(({ cluster }) => cluster);
  const placeOf = (namespace: string, cluster = "", instance = ""): string =>
    `${namespace}/${cluster}/${instance}`;
  const taken = new Set(
    deployments.map(({ namespace, cluster, instance }) => placeOf(namespace, cluster, instance)),
  );
  const standIns = entries.flatMap(({ key, namespace, name: instance, upstream, rollout }) =>
    (rollout?.sample ?? [])
      .filter(({ name }) => !taken.has(placeOf(namespace, name, instance)))
      .map((finding): Entry => ({
        ...finding,
        key: `Cluster ${namespace}/${finding.name}`,
        kind: "Cluster",
        namespace,
        state: "waiting",
        upstream: [...upstream, key],
        cluster: finding.name,
        instance,
      })),
  );
  return [...deployments, ...standIns];
}

function matches({ state, version = "", reason, message }: Entry, filters: Filters): boolean {
  const isInState =
    filters.state === "unready" ? state !== "ready" : !filters.state || state === filters.state;
  return isInState && [version, reason, message].some((text) => contains(text, filters.text));
}

function contains(text: string, part: string): boolean {
  return !part || text.toLowerCase().includes(part.trim().toLowerCase());
}

import { plural } from "../../src/base/failure.ts";
import { remedyFor, type Report } from "../../src/status/reports.ts";
import { formatTable } from "./print.ts";

const MAX_PROBLEMS = 20;

function nameOf({ kind, namespace, name }: Report): string {
  return `${kind} ${namespace}/${name}`;
}

/**
 * Formats a table with a row for each cluster and a column for each add-on, followed by the resources that
 * are not Ready.
 */
export function formatFleet(reports: Report[], withNamespaces: boolean): string {
  const cells = new Map<string, Map<string, string>>();
  for (const { namespace, cluster, instance, ready, version, reason } of reports) {
    if (!cluster || !instance) continue;
    const row = withNamespaces ? `${namespace}/${cluster}` : cluster;
    cells.set(
      row,
      (cells.get(row) ?? new Map<string, string>()).set(
        instance,
        ready ? (version ?? "Ready") : `! ${reason}`,
      ),
    );
  }
  const columns = [...new Set(reports.flatMap(({ instance }) => instance ?? []))].sort();
  const rows = [...cells.keys()]
    .sort()
    .map((row) => [row, ...columns.map((column) => cells.get(row)?.get(column) ?? "-")]);
  const unready = reports.filter(({ ready }) => !ready);
  return [
    rows.length > 0 ? formatTable([["CLUSTER", ...columns], ...rows]) : "",
    formatFirstReports(unready, (report) => `${nameOf(report)}: ${report.reason}: ${report.message}`),
    `${reports.length - unready.length} of ${plural(reports.length, "resource")} Ready${unready.length > 0 ? "; run bundle status KIND/NAME for details" : ""}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/**
 * Formats related resources in order from the registry to the clusters. Deployments that are not Ready come
 * first.
 */
export function formatRelatedResources(reports: Report[], missing: string[]): string {
  const deployments = reports
    .filter(({ cluster }) => cluster)
    .sort((left, right) => Number(left.ready) - Number(right.ready));
  const describe = (report: Report): string =>
    [
      `${report.ready ? " " : "!"} ${nameOf(report)}: ${report.ready ? "Ready" : report.reason}`,
      report.url && `from ${report.url}`,
      report.cluster && `in ${report.cluster}`,
      report.revision && `at ${report.revision}`,
      report.message,
      remedyFor(report)?.replace(/^/, "Next: "),
    ]
      .filter(Boolean)
      .join("\n    ");
  return [
    ...missing.map((name) => `! Bundle ${name}: not found; create it, or fix the reference`),
    ...reports.filter(({ cluster }) => !cluster).map(describe),
    formatFirstReports(deployments, describe),
  ]
    .filter(Boolean)
    .join("\n");
}

function formatFirstReports(reports: Report[], describe: (report: Report) => string): string {
  const more = reports.length - MAX_PROBLEMS;
  return [
    ...reports.slice(0, MAX_PROBLEMS).map(describe),
    ...(more > 0 ? [`and ${more} more; -o json lists all`] : []),
  ].join("\n");
}

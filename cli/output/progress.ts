import { SingleBar } from "cli-progress";
import { formatBytes } from "../../src/base/limits.ts";
import type { TransferListener } from "../../src/oci/registry.ts";

/**
 * Shows one progress bar for all transfers while `work` runs. The bar is shown only on a terminal, never in
 * CI.
 */
export async function withProgress<T>(
  work: (onTransfer: TransferListener | undefined) => Promise<T>,
): Promise<T> {
  if (!process.stderr.isTTY || process.env.CI || process.env.TERM === "dumb") return work(undefined);
  const bar = new SingleBar({
    format: "{bar} {percentage}% of {size}",
    clearOnComplete: true,
    linewrap: true,
    stream: process.stderr,
  });
  const transfers = new Map<string, { size: number; done: number }>();
  const sum = (field: "size" | "done"): number =>
    [...transfers.values()].reduce((total, transfer) => total + transfer[field], 0);
  try {
    return await work((transfer) => {
      const isFirst = transfers.size === 0;
      transfers.set(transfer.digest, transfer);
      const label = { size: formatBytes(sum("size")) };
      if (isFirst) bar.start(sum("size"), 0, label);
      bar.setTotal(sum("size"));
      bar.update(sum("done"), label);
    });
  } finally {
    bar.stop();
  }
}

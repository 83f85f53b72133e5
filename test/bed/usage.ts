import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export interface Usage {
  residentMiB: number;
  peakMiB: number;
  cpuSeconds: number;
  sockets: number;
}

const TICKS_PER_SECOND = 100;

/** What a running process uses, as Linux counts it. */
export function usageOf({ pid }: { pid: number | undefined }): Usage {
  const folder = `/proc/${String(pid)}`;
  const status = readFileSync(`${folder}/status`, "utf8");
  const mebibytes = (field: string): number =>
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
  const [user = 0, system = 0] = readFileSync(`${folder}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ")
    .slice(11, 13)
    .map(Number);
  const isSocket = (descriptor: string): boolean => {
    try {
      return readlinkSync(`${folder}/fd/${descriptor}`).startsWith("socket:");
    } catch {
      return false;
    }
  };
  return {
    residentMiB: mebibytes("VmRSS"),
    peakMiB: mebibytes("VmHWM"),
    cpuSeconds: (user + system) / TICKS_PER_SECOND,
    sockets: readdirSync(`${folder}/fd`).filter(isSocket).length,
  };
}

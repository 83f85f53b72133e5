import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI } from "../../test/bed/bed.ts";
import { makeCertificates } from "../../test/bed/certificates.ts";
import { output } from "../../test/bed/processes.ts";
import { program } from "../../test/bed/programs.ts";
import { relay } from "../../test/bed/relay.ts";
import { folderOfSize } from "./content.ts";
import { type Figure, interleave, type Sample, secondsFor, timeRatio, withBed } from "./measure.ts";

const ROUND_TRIP_MS = 50;

export function benchVersion(runs: number): Promise<Figure[]> {
  return withBed(async ({ env }) => {
    const side = (name: string, args: string[]) => async (): Promise<Sample> => ({
      [name]: await secondsFor(() => output(process.execPath, args, { env })),
    });
    const median = await interleave(runs * 7, [side("ours", [CLI, "--version"]), side("node", ["-e", "0"])]);
    return [timeRatio("bundle --version / node -e 0", median("ours"), median("node"), 2)];
  });
}

export function benchPush(runs: number): Promise<Figure[]> {
  return withBed(async (bed) => {
    // Use TLS, because flux would otherwise lose time by trying TLS before plain HTTP.
    const { ca, cert, key } = await makeCertificates(bed);
    const registry = await bed.startRegistry({ config: { http: { tls: { certificate: cert, key } } } });
    const { host } = await relay(bed, registry.host, ROUND_TRIP_MS);
    const env = { ...bed.env, SSL_CERT_FILE: ca };
    const flux = await program("flux");
    const oras = await program("oras");
    const compare = async (megabytes: number, flags: string[]): Promise<(name: string) => number> => {
      const cwd = await folderOfSize(bed, megabytes);
      const side =
        (name: string, file: string, args: (ref: string) => string[]) => async (): Promise<Sample> => {
          // Push new content to a new repository, so that no tool can skip an upload.
          const nonce = randomUUID();
          writeFileSync(join(cwd, "run.txt"), nonce);
          return {
            [name]: await secondsFor(() => output(file, args(`${host}/${nonce}:stable`), { cwd, env })),
          };
        };
      return interleave(runs * 3, [
        side("ours", process.execPath, (ref) => [CLI, "push", ".", ref, "--ca-file", ca, ...flags]),
        side("flux", flux, (ref) => [
          "push",
          "artifact",
          `oci://${ref}`,
          "--path=.",
          "--source=bench",
          "--revision=bench",
        ]),
        side("oras", oras, (ref) => ["push", ref, "."]),
      ]);
    };
    const against = (what: string, median: (name: string) => number, atMost: number): Figure[] => [
      timeRatio(`${what} / flux`, median("ours"), median("flux"), atMost),
      timeRatio(`${what} / oras`, median("ours"), median("oras")),
    ];
    const tenth = await compare(2.6, ["--no-lint"]);
    const large = await compare(26, ["--no-lint"]);
    return [
      ...against("push, 0.3 MB", await compare(0.3, []), 0.9),
      ...against("push, 2.6 MB", await compare(2.6, []), 0.9),
      ...against("push --no-lint, 26 MB", large, 1.25),
      timeRatio("push --no-lint, 26 MB / 2.6 MB", large("ours"), tenth("ours"), 12),
    ];
  });
}

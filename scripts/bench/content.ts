import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { push } from "../../src/operations/push.ts";
import type { TestBed } from "../../test/bed/bed.ts";
import { output } from "../../test/bed/processes.ts";
import { program } from "../../test/bed/programs.ts";

/** A real add-on of 32 objects, most of whose bytes are CRDs. */
export async function fluxManifests(): Promise<string> {
  return output(await program("flux"), ["install", "--export"]);
}

/** Fills a folder with copies of the Flux manifests, renamed so that no object is defined twice. */
export async function folderOfSize(bed: TestBed, megabytes: number): Promise<string> {
  const text = await fluxManifests();
  const folder = bed.folder("manifests");
  for (let copy = 0; copy < Math.round((megabytes * 1e6) / text.length); copy++)
    writeFileSync(join(folder, `copy-${copy}.yaml`), text.replaceAll(/flux(?=-|cd\.io)/g, `flux${copy}`));
  return folder;
}

/** Pushes the input, and returns the spec of a Bundle that follows its tag. */
export async function publish(
  input: string | Uint8Array,
  host: string,
  name: string,
): Promise<{ url: string; ref: { tag: string }; interval: string }> {
  const url = `oci://${host}/${name}`;
  await push(input, `${url}:stable`, { insecure: true, lint: false });
  return { url, ref: { tag: "stable" }, interval: "1h" };
}

import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ArtifactStore } from "../../../src/source/store.ts";
import { useBed } from "../../support/files.ts";

const bed = useBed();
const ROOMY = { maxBytes: Infinity, pinned: () => [] };

async function filled() {
  const root = bed.folder();
  const store = await ArtifactStore.open(root, ROOMY);
  const grant = { digest: await store.put(Buffer.from("content"), "one"), reader: "one" };
  const tarballs = () => readdirSync(root, { recursive: true }).filter((path) => path.endsWith(".tar.gz"));
  return { root, store, grant, tarballs };
}

it("stores equal content once, and lets only its downloaders read it", async () => {
  const { root, store, grant, tarballs } = await filled();
  expect(await store.has({ ...grant, reader: "two" })).toBe(false);
  await store.put(Buffer.from("content"), "two");
  expect(tarballs()).toHaveLength(1);
  const reopened = await ArtifactStore.open(root, ROOMY);
  expect(
    await Promise.all(["one", "two", "three"].map((reader) => reopened.has({ ...grant, reader }))),
  ).toEqual([true, true, false]);
});

it("treats a damaged or deleted file as a miss, and stores it again", async () => {
  const { root, store, grant, tarballs } = await filled();
  writeFileSync(join(root, tarballs()[0]), "damaged!");
  expect(await store.has(grant)).toBe(false);
  rmSync(root, { recursive: true });
  expect(await store.has(grant)).toBe(false);
  await store.put(Buffer.from("content"), "one");
  expect(await store.has(grant)).toBe(true);
});

it("garbage-collects only files that are neither wanted nor within their grace period", async () => {
  const { store, grant, tarballs } = await filled();
  await store.collectGarbage([grant], 0);
  await store.collectGarbage([], 3_600_000);
  expect(tarballs()).toHaveLength(1);
  await store.collectGarbage([], 0);
  expect(tarballs()).toEqual([]);
});

it("evicts files that are not pinned, and fails when that does not free enough space", async () => {
  const { root, store, grant } = await filled();
  const other = { digest: await store.put(Buffer.from("earlier"), "one"), reader: "one" };
  const small = await ArtifactStore.open(root, { maxBytes: 15, pinned: () => [grant] });
  await expect(small.put(Buffer.from("far too much content"), "one")).rejects.toThrow(
    /limit of 15 B; raise --storage-limit/,
  );
  expect(await small.has(other)).toBe(true);
  await small.put(Buffer.from("newest"), "one");
  expect([await small.has(grant), await small.has(other)]).toEqual([true, false]);
});

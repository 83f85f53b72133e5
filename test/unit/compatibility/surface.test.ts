import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { buildProgram } from "../../../cli/program.ts";
import { ANNOTATIONS } from "../../../schemas/api/annotations.ts";
import { ReleaseDocument, RolloutRecord } from "../../../schemas/api/bundle-set.ts";
import { HoldRecord } from "../../../schemas/api/lifecycle.ts";
import { REASONS } from "../../../schemas/api/reasons.ts";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { LINT_RULES } from "../../../schemas/stored/bundlefile.ts";
import { InventoryDocument } from "../../../schemas/stored/inventory.ts";
import * as client from "../../../src/client.ts";
import * as main from "../../../src/index.ts";
import { ROOT } from "../../bed/programs.ts";
import { listSurface, readSource } from "./surface.ts";

// The fixture is what `listSurface` returns for the released commit. Its "literals" were copied from that source.
// A later version may add to the surface, but no line of the fixture may be changed or removed.
const { literals, ...released } = JSON.parse(
  readFileSync(new URL("fixtures/4ecb465.json", import.meta.url), "utf8"),
);

const current = listSurface({
  root: ROOT,
  program: await buildProgram(() => true),
  modules: { kubebundle: main, "kubebundle/client": client },
  stored: {
    inventory: InventoryDocument,
    release: ReleaseDocument,
    rollout: RolloutRecord,
    hold: HoldRecord,
  },
  reasons: REASONS,
  lintRules: LINT_RULES,
  annotations: ANNOTATIONS,
  limits: DEFAULT_LIMITS,
});
const source = readSource(ROOT);

it.each(Object.keys(released))("keeps the %s of 4ecb465", (group) => {
  const lines = new Set(current[group]);
  expect(released[group].filter((line) => !lines.has(line))).toEqual([]);
});

it.each(Object.keys(literals))("keeps the %s of 4ecb465 in its source", (group) => {
  expect(literals[group].filter((literal) => !source.includes(`"${literal}"`))).toEqual([]);
});

// `npm run generate`: writes the CRDs, the JSON schemas and docs/reference from the zod schemas and the
// command definitions. With --check it writes nothing, and fails if a file is out of date.

import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { Command } from "commander";
import * as z from "zod";
import { define } from "../cli/commands/controller.ts";
import { configSchemaOf } from "../cli/flags/config-file.ts";
import { ANNOTATIONS } from "../schemas/api/annotations.ts";
import { RESOURCES, toCrd } from "../schemas/api/crd.ts";
import { type Reason, REASONS, REMEDIES } from "../schemas/api/reasons.ts";
import { type LimitName, LIMITS } from "../schemas/limits.ts";
import { Bundlefile, LINT_RULES } from "../schemas/stored/bundlefile.ts";
import { formatLimit } from "../src/base/limits.ts";
import { writeYaml } from "../src/manifest/yaml/write.ts";
import { commandsPage } from "./reference/commands.ts";
import { code, page, table } from "./reference/markdown.ts";
import { resourcesPage } from "./reference/resources.ts";

const FOLDERS = ["schemas/generated", "docs/reference"];

const controller = new Command();
define(controller);

function toSchemaFile(schema: z.ZodType): string {
  return `${JSON.stringify(z.toJSONSchema(schema, { target: "draft-7", io: "input" }), undefined, 2)}\n`;
}

const files: Record<string, string> = {
  "schemas/generated/crds.yaml": writeYaml(RESOURCES.map(toCrd)),
  "schemas/generated/bundlefile.schema.json": toSchemaFile(Bundlefile),
  "schemas/generated/controller-config.schema.json": toSchemaFile(configSchemaOf(controller)),
  "docs/reference/lint.md": page(
    "Lint rules",
    "A finding is an error, unless the rule's description says that it is a warning.",
    table(
      ["Rule", "What it finds"],
      Object.entries(LINT_RULES).map(([rule, meaning]) => [code(rule), meaning]),
    ),
  ),
  "docs/reference/resources.md": resourcesPage(),
  "docs/reference/commands.md": await commandsPage(),
  "docs/reference/reasons.md": page(
    "Reasons in conditions and Events",
    table(
      ["Reason", "Meaning", "What to do"],
      Object.entries(REASONS).map(([reason, meaning]) => [
        code(reason),
        meaning,
        REMEDIES[reason as Reason] ?? "",
      ]),
    ),
  ),
  "docs/reference/annotations.md": page(
    "Annotations",
    table(
      ["Annotation", "On", "Meaning"],
      Object.values(ANNOTATIONS).map(({ key, on, meaning }) => [code(key), on, meaning]),
    ),
  ),
  "docs/reference/limits.md": page(
    "Limits",
    "Input that exceeds a limit is rejected, with an error that names the limit. To change a limit, pass `--limit NAME=N`, such as `--limit download=200Mi`, to the controller or to any command that reads a bundle.",
    table(
      ["Name", "Default", "What is limited"],
      Object.entries(LIMITS).map(([name, limit]) => [
        code(name),
        formatLimit(name as LimitName, limit.default),
        limit.meaning,
      ]),
    ),
  ),
};

const existing: string[] = [];
for (const folder of FOLDERS) {
  await mkdir(folder, { recursive: true });
  existing.push(...(await readdir(folder)).map((name) => `${folder}/${name}`));
}
for (const path of new Set([...Object.keys(files), ...existing])) {
  const content = files[path];
  if (content === (await readFile(path, "utf8").catch(() => undefined))) continue;
  if (process.argv.includes("--check")) {
    console.error(`${path} is out of date; run npm run generate`);
    process.exitCode = 1;
  } else {
    await (content === undefined ? rm(path) : writeFile(path, content));
  }
}

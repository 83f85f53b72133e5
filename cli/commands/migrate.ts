import type { Command } from "commander";
import type { KubeObject } from "../../schemas/external/object.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import type { Conversion } from "../../src/migrate/conversion.ts";
import { convertHelmChartProxy } from "../../src/migrate/helm-chart-proxy.ts";
import { convertOciRepository } from "../../src/migrate/oci-repository.ts";
import { ADDONS_GROUP } from "../../src/migrate/resource-sets.ts";
import { define as defineCrs } from "../migrate/crs.ts";
import { addSourceOptions, readSources, registryArgument, type SourceFlags } from "../migrate/sources.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

interface Flags extends SourceFlags, OutputFlags {
  registry?: string;
}

export function define(command: Command): void {
  defineCrs(command.command("crs"));
  defineConversion(
    command,
    ADDONS_GROUP,
    "HelmChartProxy",
    "a Bundle and a BundleSet",
    (proxy, { registry, limit }) => convertHelmChartProxy(proxy, { registry, limits: limit }),
  ).option(
    "--registry <prefix>",
    "the registry prefix to which charts from an HTTP Helm repository will be pushed",
    registryArgument,
  );
  defineConversion(command, "source.toolkit.fluxcd.io", "OCIRepository", "a Bundle", convertOciRepository);
}

function defineConversion(
  parent: Command,
  group: string,
  kind: string,
  result: string,
  convert: (source: KubeObject, flags: Flags) => Conversion,
): Command {
  const command = parent
    .command(kind.toLowerCase())
    .description(
      `Print ${result} for each ${kind}, with warnings about what could not be converted. Exits with 1 if any ${kind} was skipped.`,
    )
    .addOption(outputOption(["yaml", "json"]));
  return addSourceOptions(command).action(async (flags: Flags) => {
    const conversions = (await readSources(group, kind, flags)).resources.map((source) => ({
      name: source.metadata.name,
      ...convert(source, flags),
    }));
    const notes = conversions.flatMap(({ name, notes: own }) => own.map((note) => `${name}: ${note}`));
    const items = conversions.flatMap(({ resources }) => resources);
    notes.forEach(printWarning);
    printResult(flags, { apiVersion: "v1", kind: "List", items }, () => writeYaml(items));
    if (conversions.some(({ resources }) => resources.length === 0)) process.exitCode = 1;
  });
}

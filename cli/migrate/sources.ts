import { type Command, InvalidArgumentError } from "commander";
import { groupOf, type KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { listAll } from "../../src/kube/watch.ts";
import { readObjects } from "../../src/manifest/objects.ts";
import { failOnErrors } from "../../src/manifest/problem.ts";
import { newParseContext } from "../../src/manifest/yaml/documents.ts";
import { parseReference } from "../../src/oci/reference.ts";
import { asArgument, type LimitFlags, limitOption } from "../flags/arguments.ts";
import { addClusterOptions, type ClusterFlags, connectToCluster } from "../flags/cluster.ts";
import { readFileArgument } from "../flags/input.ts";
import { UsageError } from "../flags/usage-error.ts";

export interface SourceFlags extends ClusterFlags, LimitFlags {
  filename?: string;
}

export function addSourceOptions(command: Command): Command {
  return addClusterOptions(
    command
      .option("-f, --filename <file>", "read this file, not the management cluster")
      .addOption(limitOption()),
    "their namespace",
  );
}

/** The resources of one kind, with the rest of their file or else a way to their cluster. */
export async function readSources(
  group: string,
  kind: string,
  flags: SourceFlags,
): Promise<{ resources: KubeObject[]; around: KubeObject[] | KubeApi }> {
  const found =
    flags.filename === undefined
      ? await fromCluster(group, kind, flags)
      : { objects: await fromFile(flags.filename, flags), api: undefined };
  const resources = found.objects.filter(
    (object) => object.kind === kind && groupOf(object.apiVersion) === group,
  );
  if (resources.length === 0) throw new Failure("InvalidSpec", `no ${kind} was found; check the file, or -n`);
  return { resources, around: found.api ?? found.objects };
}

async function fromCluster(
  group: string,
  kind: string,
  flags: SourceFlags,
): Promise<{ objects: KubeObject[]; api: KubeApi }> {
  const { api, namespace } = await connectToCluster(flags);
  const type = await new Discovery(api, new Map()).findInGroup(group, kind);
  return { objects: type ? (await listAll(api, { type, namespace })).objects : [], api };
}

export function registryArgument(text: string): string {
  const prefix = (text.startsWith("oci://") ? text : `oci://${text}`).replace(/\/+$/, "");
  if (asArgument(() => parseReference(`${prefix}/name`)).kind !== "registry")
    throw new InvalidArgumentError("Write it as oci://HOST/PREFIX.");
  return prefix;
}

async function fromFile(filename: string, flags: SourceFlags): Promise<KubeObject[]> {
  if (flags.kubeconfig ?? flags.context)
    throw new UsageError("-f reads no cluster, so --kubeconfig and --context do not go with it");
  const reading = { ...newParseContext(flags.limit), keepsPlaceholders: true };
  const objects = readObjects(filename, await readFileArgument(filename, flags.limit), reading).map(
    ({ object }) => object,
  );
  failOnErrors(reading.problems);
  for (const { metadata } of objects) metadata.namespace ||= flags.namespace;
  return objects.filter(
    ({ metadata }) =>
      !flags.namespace || metadata.namespace === flags.namespace || metadata.namespace?.includes("${"),
  );
}

// The input side of `bundle migrate`: reads another tool's resources from a file or from the management
// cluster. src/migrate converts them, and crs.ts writes the result for ClusterResourceSets.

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
      .option(
        "-f, --filename <file>",
        "read the resources from this file instead of from the management cluster",
      )
      .addOption(limitOption()),
    "the namespace of the resources to convert",
  );
}

/**
 * Reads the resources of one kind. `origin` is where the objects that they refer to can be found: all objects
 * of the file, or a client for the cluster.
 */
export async function readSources(
  group: string,
  kind: string,
  flags: SourceFlags,
): Promise<{ resources: KubeObject[]; origin: KubeObject[] | KubeApi }> {
  const found =
    flags.filename === undefined
      ? await fromCluster(group, kind, flags)
      : { objects: await fromFile(flags.filename, flags), api: undefined };
  const resources = found.objects.filter(
    (object) => object.kind === kind && groupOf(object.apiVersion) === group,
  );
  if (resources.length === 0) throw new Failure("InvalidSpec", `no ${kind} was found; check the file, or -n`);
  return { resources, origin: found.api ?? found.objects };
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
    throw new UsageError("-f reads no cluster, so it cannot be combined with --kubeconfig or --context");
  const context = { ...newParseContext(flags.limit), keepsPlaceholders: true };
  const objects = readObjects(filename, await readFileArgument(filename, flags.limit), context).map(
    ({ object }) => object,
  );
  failOnErrors(context.problems);
  for (const { metadata } of objects) metadata.namespace ||= flags.namespace;
  return objects.filter(
    ({ metadata }) =>
      !flags.namespace || metadata.namespace === flags.namespace || metadata.namespace?.includes("${"),
  );
}

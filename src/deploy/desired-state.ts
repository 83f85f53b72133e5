import type { KubeObject, Role } from "../../schemas/external/object.ts";
import type { ApplyContext } from "../apply/context.ts";
import { resolveObjects, type ResolveOptions } from "../apply/resolve.ts";
import { secretValuesIn } from "../base/redact.ts";
import type { SampledRendering } from "../render/render.ts";
import { restoreGeneratedValues } from "./generated-values.ts";
import type { DesiredRevision } from "./plan.ts";

export interface LoadOptions extends Omit<ResolveOptions, "roles"> {
  /** Objects that the deployment adds to the bundle, such as copied Secrets. */
  extraObjects?: KubeObject[];
  /** Renders a chart again, without any cache, to get generated values that no other cluster has. */
  renderAgain: () => Promise<KubeObject[]>;
  /** Receives the cluster's own generated values, which must not appear in any message. */
  addSecrets: (values: string[]) => void;
}

/** Turns a rendering, which several clusters may share, into the desired objects for this target. */
export async function loadDesiredState(
  context: ApplyContext,
  rendering: SampledRendering,
  options: LoadOptions,
): Promise<DesiredRevision> {
  const { defaultNamespace, extraObjects = [], renderAgain, addSecrets } = options;
  const { objects, secrets, generated } = await restoreGeneratedValues(
    context,
    { ...rendering, defaultNamespace, renderAgain },
    context.inventory.state.generated,
  );
  if (secrets.length > 0) addSecrets([...secrets, ...secretValuesIn(objects)]);
  const roles = [...rendering.roles, ...extraObjects.map((): Role => "extra")];
  const resolved = await resolveObjects([...objects, ...extraObjects], context.discovery, {
    ...options,
    roles,
  });
  return { ...resolved, defaultNamespace, releaseName: rendering.releaseName, generated };
}

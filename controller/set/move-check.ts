import type { BundleDeploymentSpec } from "../../schemas/api/bundle-deployment.ts";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import { builtInsOf } from "../../src/clusterapi/cluster.ts";
import { isMovedAlong } from "../../src/clusterapi/move.ts";
import { withBuiltIns } from "../../src/render/variables/built-ins.ts";
import { keyOf } from "../runtime/cache.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";

const MAX_LISTED = 20;

export interface SetReferences {
  namespace: string;
  bundles: Bundle[];
  deployments: { spec: BundleDeploymentSpec; cluster: KubeObject; version: string | undefined }[];
}

/** Returns the Secrets and ConfigMaps that a set needs but `clusterctl move` would not move, as `Kind/name`. */
export async function findUnmovedReferences(
  { namespace, bundles, deployments }: SetReferences,
  stores: { secrets: ObjectReader; configMaps: ObjectReader },
  ctx: Pick<ReconcileContext, "track">,
): Promise<string[] | undefined> {
  const secrets = new Set<string>();
  const configMaps = new Set<string>();
  for (const { spec } of bundles) {
    for (const reference of [
      spec.secretRef,
      spec.certSecretRef,
      spec.proxySecretRef,
      spec.verify?.secretRef,
      spec.verify?.trustedRootSecretRef,
    ])
      if (reference) secrets.add(reference.name);
  }
  for (const { spec, cluster, version } of deployments) {
    const note = (names: Set<string>, name: string | undefined): void => {
      try {
        if (name)
          names.add(
            withBuiltIns(name, { ...builtInsOf(cluster), KUBERNETES_VERSION: version }, "") as string,
          );
      } catch (error) {
        // The deployment itself reports a name whose variables cannot be substituted.
        if (!(error instanceof Failure)) throw error;
      }
    };
    for (const { from } of spec.secrets ?? []) note(secrets, from);
    for (const { secretRef, configMapRef } of [
      ...(spec.variablesFrom ?? []),
      ...(spec.helm?.valuesFrom ?? []),
    ])
      note(secretRef ? secrets : configMaps, (secretRef ?? configMapRef)?.name);
  }
  const wanted = [
    ...[...secrets].map((name) => ({ store: stores.secrets, name })),
    ...[...configMaps].map((name) => ({ store: stores.configMaps, name })),
  ];
  const clusters = new Set(deployments.map(({ cluster }) => cluster.metadata.name));
  const staying = await mapConcurrently(wanted, 16, async ({ store, name }) => {
    ctx.track(store.type.kind, { namespace, name });
    const object = store.changes.get(keyOf({ namespace, name })) && (await store.get({ namespace, name }));
    return object && !isMovedAlong(object, clusters) ? [`${store.type.kind}/${name}`] : [];
  });
  const names = staying.flat().sort();
  return names.length > 0 ? names.slice(0, MAX_LISTED) : undefined;
}

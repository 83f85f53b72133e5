import { CRD } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { Handle } from "./tenant.ts";

const LABEL = "clusterctl.cluster.x-k8s.io";

/** Replays `clusterctl move` between two fleets, and lets both controllers react after every step. Gives what was moved. */
export async function move(source, target, clusters) {
  for (const cluster of clusters) await cluster.pause(true);
  const objects = await findMovable(source);
  const letReact = async (fleet) => {
    for (const { kind, metadata, apiVersion } of objects.filter((object) => object.kind === "BundleSet")) {
      const set = new Handle(fleet, await fleet.management.typeOf({ apiVersion, kind }), metadata.name);
      const live = await set.get();
      if (live && !(`${LABEL}/delete-for-move` in (live.metadata.annotations ?? {}))) await set.reconcile();
    }
  };

  const uids = new Map();
  for (const { status, metadata, ...object } of objects) {
    const { uid, resourceVersion, managedFields, ownerReferences, ...kept } = metadata;
    const owners = ownerReferences?.map((owner) => ({ ...owner, uid: uids.get(owner.uid) }));
    const created = await target.management.api.create(await target.management.typeOf(object), {
      ...object,
      metadata: { ...kept, ownerReferences: owners },
    });
    uids.set(uid, created.metadata.uid);
    await letReact(target);
  }
  for (const object of objects.toReversed()) {
    const handle = new Handle(source, await source.management.typeOf(object), object.metadata.name);
    await handle.patch([
      { op: "add", path: "/metadata/annotations", value: { [`${LABEL}/delete-for-move`]: "" } },
    ]);
    await handle.delete();
    await handle.gone();
    await letReact(source);
  }
  for (const cluster of clusters) {
    const arrived = new Handle(target, cluster.type, cluster.name);
    await arrived.patch({ spec: { paused: null } });
    await letReact(target);
    // Cluster API's controllers find the status again once they may run.
    for (const object of objects.filter(({ metadata, status }) => metadata.name === cluster.name && status))
      await new Handle(target, await target.management.typeOf(object), cluster.name).setStatus(object.status);
    await letReact(target);
  }
  return objects;
}

/** Owners first. Our own kinds come before the Clusters, which is the harder order. */
async function findMovable({ management, namespace }) {
  const list = async (apiVersion, kind) =>
    (await listAll(management.api, { type: await management.typeOf({ apiVersion, kind }), namespace }))
      .objects;
  const labelled = ({ metadata: { labels = {} } }) =>
    `${LABEL}/move` in labels || `${LABEL}/move-hierarchy` in labels;
  const definitions = (await listAll(management.api, { type: CRD })).objects;
  const ofKinds = async (chosen) =>
    (
      await Promise.all(
        chosen.map(({ spec }) => list(`${spec.group}/${spec.versions[0].name}`, spec.names.kind)),
      )
    ).flat();
  const roots = [
    ...(await ofKinds(definitions.filter(labelled))).toReversed(),
    ...(await ofKinds(definitions.filter(({ spec }) => spec.group.endsWith("cluster.x-k8s.io")))),
  ];
  const others = [...(await list("v1", "Secret")), ...(await list("v1", "ConfigMap"))].filter(
    (object) =>
      labelled(object) ||
      object.metadata.name.endsWith("-kubeconfig") ||
      object.metadata.ownerReferences?.some(({ uid }) => roots.some(({ metadata }) => metadata.uid === uid)),
  );
  return [...roots, ...others].sort(
    (left, right) => Number("ownerReferences" in left.metadata) - Number("ownerReferences" in right.metadata),
  );
}

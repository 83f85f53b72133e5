import { readFileSync } from "node:fs";
import { request } from "node:https";
import { json } from "node:stream/consumers";
import { makeCertificates } from "../bed/certificates.ts";
import { reservePort } from "../bed/ports.ts";
import { until } from "../bed/until.ts";
import { INFRASTRUCTURE } from "./fleet.ts";
import { Handle, uniqueName } from "./tenant.ts";

const GROUP = "hooks.runtime.cluster.x-k8s.io/v1alpha1";

/** Makes the calls that Cluster API's core controller makes to a Runtime SDK extension. */
export class HookCaller {
  static async start(bed) {
    const caller = Object.assign(new HookCaller(), {
      port: await reservePort(),
      certificates: await makeCertificates(bed),
    });
    caller.flags = [
      "--extension-addr",
      `127.0.0.1:${caller.port}`,
      "--extension-cert-dir",
      caller.certificates.cert.replace(/[^/]*$/, ""),
    ];
    return caller;
  }

  /** As Cluster API sends it: with a query, and no Content-Type. */
  post(path, body, authority = this.certificates.ca) {
    const options = { method: "POST", ca: readFileSync(authority), agent: false };
    return new Promise((resolve, reject) => {
      request(`https://127.0.0.1:${this.port}/${GROUP}/${path}?timeout=10s`, options, (response) =>
        response.statusCode === 200
          ? resolve(json(response))
          : reject(new Error(`answered ${response.resume().statusCode}`)),
      )
        .on("error", reject)
        .end(JSON.stringify(body));
    });
  }

  discover(authority) {
    return this.post("discovery", { apiVersion: GROUP, kind: "DiscoveryRequest" }, authority);
  }

  /** Gives the message of a hold, or undefined if the hook does not block. */
  async call(hook, { metadata }, { apiVersion = "cluster.x-k8s.io/v1beta2", ...fields } = {}) {
    const { name } = (await this.discover()).handlers.find(({ requestHook }) => requestHook.hook === hook);
    const answer = await this.post(`${hook.toLowerCase()}/${name}`, {
      apiVersion: GROUP,
      kind: `${hook}Request`,
      cluster: { apiVersion, kind: "Cluster", metadata },
      ...fields,
    });
    if (answer.status !== "Success" || answer.kind !== `${hook}Response`)
      throw new Error(JSON.stringify(answer));
    return answer.retryAfterSeconds > 0 ? answer.message : undefined;
  }

  /** Calls again and again, as Cluster API does, until the hook holds with these words, or, without words, unblocks. */
  until(hook, cluster, words) {
    return until(`${hook} to ${words ?? "unblock"}`, async () => {
      const message = await this.call(hook, cluster);
      if (words ? message?.match(words) : message === undefined) return message ?? true;
      throw new Error(message ?? "the hook did not block");
    });
  }
}

export function setTopology(cluster, version) {
  const topology = cluster.type.apiVersion.endsWith("v1beta2")
    ? { classRef: { name: "class" }, version }
    : { class: "class", version };
  return cluster.patch({ spec: { topology } });
}

/** A Machine with a finalizer, and the transitions that Cluster API's controller takes it through. */
export async function addMachine(fleet, cluster, { node = uniqueName("node") } = {}) {
  const type = await fleet.management.typeOf({
    apiVersion: `cluster.x-k8s.io/${fleet.contract}`,
    kind: "Machine",
  });
  const machine = new Handle(fleet, type, uniqueName("machine"));
  const spec = {
    clusterName: cluster.name,
    bootstrap: { dataSecretName: "data" },
    infrastructureRef: {
      ...(fleet.contract === "v1beta2"
        ? { apiGroup: INFRASTRUCTURE }
        : { apiVersion: `${INFRASTRUCTURE}/v1` }),
      kind: "TestMachine",
      name: "m",
    },
  };
  await fleet.put({
    apiVersion: type.apiVersion,
    kind: "Machine",
    metadata: { name: machine.name, finalizers: ["machine.cluster.x-k8s.io/test"] },
    spec,
  });
  const reach = (reason) =>
    machine.setStatus({
      conditions: [
        {
          type: "Deleting",
          status: reason === "NotDeleting" ? "False" : "True",
          reason,
          message: "As the test says.",
          lastTransitionTime: "2026-01-01T00:00:00Z",
        },
      ],
    });
  await reach("NotDeleting");
  if (node) {
    await fleet.workload.apply({ apiVersion: "v1", kind: "Node", metadata: { name: node } });
    await machine.setStatus({ nodeRef: { name: node } });
  }
  const points = ({ metadata }) =>
    Object.keys(metadata.annotations ?? {})
      .flatMap((key) => /^([\w-]+)\.delete\.hook/.exec(key)?.[1] ?? [])
      .sort();
  return Object.assign(machine, {
    node,
    reach,
    heldAt: (...expected) =>
      machine.until(`hooks at ${expected}`, (live) => `${points(live)}` === `${expected}`),
  });
}

// Applies every deployment that has `provisioner: kubectl`, in the namespace of your kubeconfig.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type Provision, provision } from "kubebundle/client";

/** The fields that have no default and that this provisioner honours. */
const HONOURED = ["bundleRef", "revision", "target", "instance", "dependsOn", "suspend"];
/** The API server fills these in. It neither prunes nor uninstalls, whatever they say. */
const DEFAULTED = ["provisioner", "prune", "driftDetection", "deletionPolicy", "interval", "timeout"];

async function apply({ deployment, folder, kubeconfig, signal }: Provision): Promise<void> {
  const others = Object.keys(deployment.spec).filter((field) =>
    field === "mode" ? deployment.spec.mode !== "Reconcile" : ![...HONOURED, ...DEFAULTED].includes(field),
  );
  if (others.length > 0) throw new Error(`kubectl cannot honour spec.${others.join(", spec.")}; remove that`);
  const args = [
    "apply",
    "--server-side",
    "--recursive",
    `--filename=${folder}`,
    `--kubeconfig=${kubeconfig}`,
  ];
  await promisify(execFile)("kubectl", args, { signal, timeout: 300_000 });
}

await provision("kubectl", apply, { onError: (error) => console.error(error.message) });

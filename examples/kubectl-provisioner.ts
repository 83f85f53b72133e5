// Applies every deployment that has `provisioner: kubectl`, in the namespace of your kubeconfig.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type Provision, provision } from "kubebundle/client";

const SUPPORTED_FIELDS = [
  "bundleRef",
  "revision",
  "target",
  "instance",
  "dependsOn",
  "suspend",
  "provisioner",
  "interval",
  "timeout",
];
/** The fields for which kubectl supports only one value. */
const FIXED: Record<string, string> = {
  mode: "Reconcile",
  prune: "Never",
  deletionPolicy: "Orphan",
  driftDetection: "Interval",
};

const RUN_TIMEOUT_MS = 3_600_000;

async function apply({ deployment: { spec }, folder, kubeconfig, signal }: Provision): Promise<void> {
  for (const [field, value] of Object.entries(spec)) {
    if (SUPPORTED_FIELDS.includes(field) || FIXED[field] === value) continue;
    throw new Error(
      `kubectl cannot honour spec.${field}; ${FIXED[field] ? `set it to ${FIXED[field]}` : "remove it"}`,
    );
  }
  const args = [
    "apply",
    "--server-side",
    "--recursive",
    `--filename=${folder}`,
    `--kubeconfig=${kubeconfig}`,
    `--request-timeout=${spec.timeout}`,
  ];
  await promisify(execFile)("kubectl", args, { signal, timeout: RUN_TIMEOUT_MS });
}

await provision("kubectl", apply, { onError: (error) => console.error(error.message) });

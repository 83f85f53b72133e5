// `npm run demo`: runs real commands against local servers, and prints each command with its output. If the
// programs for a control plane are not available, it runs the part that needs no cluster.

import { parseArgs } from "node:util";
import { TestBed } from "../test/bed/bed.ts";
import { MissingProgram, program } from "../test/bed/programs.ts";
import { DemoShell } from "./demo/shell.ts";
import { runWithClusters } from "./demo/with-clusters.ts";
import { runWithoutClusters } from "./demo/without-clusters.ts";

const { keep } = parseArgs({ options: { keep: { type: "boolean" } } }).values;
const bed = new TestBed();
let ending: Promise<void> | undefined;

function end(exitCode: number): Promise<void> {
  return (ending ??= bed.stop().then(() => {
    console.log("\nEverything is stopped, and its files are removed.");
    process.exit(exitCode);
  }));
}

async function findMissingProgram(): Promise<string | undefined> {
  try {
    for (const name of ["etcd", "kube-apiserver", "kubectl", "registry"] as const) await program(name);
    return undefined;
  } catch (error) {
    if (error instanceof MissingProgram) return error.message;
    throw error;
  }
}

let interruptedCode = 130;
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void end(interruptedCode));
process.stdout.on("error", () => void end(1));

try {
  const shell = new DemoShell(bed);
  const missingProgram = await findMissingProgram();
  if (missingProgram)
    console.log(
      `No control plane can be started here, so this demo runs without Kubernetes.\n${missingProgram}`,
    );
  const suggestions = await (missingProgram ? runWithoutClusters(shell) : runWithClusters(bed, shell));
  if (keep) {
    interruptedCode = 0;
    shell.say("Everything stays up until you press Ctrl-C here. In another terminal, try:");
    const kubeconfig = missingProgram ? "" : ` KUBECONFIG='${shell.env.KUBECONFIG ?? ""}'`;
    console.log(
      [`cd '${shell.folder}'`, `export PATH='${shell.bin}':"$PATH"${kubeconfig}`, ...suggestions].join("\n"),
    );
  } else {
    await end(0);
  }
} catch (error) {
  if (!ending) console.error(error instanceof Error ? error.message : error);
  await end(1);
}

import { parseArgs } from "node:util";
import { TestBed } from "../test/bed/bed.ts";
import { MissingProgram, program } from "../test/bed/programs.ts";
import { Stage } from "./demo/stage.ts";
import { playWithClusters } from "./demo/with-clusters.ts";
import { playWithoutClusters } from "./demo/without-clusters.ts";

const { keep } = parseArgs({ options: { keep: { type: "boolean" } } }).values;
const bed = new TestBed();
let ending: Promise<void> | undefined;

function end(exitCode: number): Promise<void> {
  return (ending ??= bed.stop().then(() => {
    console.log("\nEverything is stopped, and its files are removed.");
    process.exit(exitCode);
  }));
}

async function whyNoControlPlane(): Promise<string | undefined> {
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
  const stage = new Stage(bed);
  const obstacle = await whyNoControlPlane();
  if (obstacle)
    console.log(`No control plane can be had here, so this demo runs without Kubernetes.\n${obstacle}`);
  const suggestions = await (obstacle ? playWithoutClusters(stage) : playWithClusters(bed, stage));
  if (keep) {
    interruptedCode = 0;
    stage.say("Everything stays up until you press Ctrl-C here. In another terminal, try:");
    const kubeconfig = obstacle ? "" : ` KUBECONFIG='${stage.env.KUBECONFIG ?? ""}'`;
    console.log(
      [`cd '${stage.folder}'`, `export PATH='${stage.bin}':"$PATH"${kubeconfig}`, ...suggestions].join("\n"),
    );
  } else {
    await end(0);
  }
} catch (error) {
  if (!ending) console.error(error instanceof Error ? error.message : error);
  await end(1);
}

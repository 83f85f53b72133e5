import { reservePort } from "../../test/bed/ports.ts";
import type { DemoShell } from "./shell.ts";

const BUNDLES = `apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata:
  name: node-agent
spec:
  url: oci-layout:layout
  ref: {tag: stable}
  interval: 2s
`;

/** Runs the part of the demo that needs only Node, and returns commands that the user can try afterwards. */
export async function runWithoutClusters(shell: DemoShell): Promise<string[]> {
  shell.say("Push the add-on to an OCI layout, which is a folder and needs no server.");
  await shell.run("bundle push examples/node-agent/v1 oci-layout:layout:stable");

  shell.say("Serve it, with the same code that the controller runs.");
  const address = `127.0.0.1:${await reservePort()}`;
  shell.write("bundles.yaml", BUNDLES);
  await shell.run("cat bundles.yaml");
  await shell.background(`bundle serve -f bundles.yaml --storage-dir store --artifact-addr ${address}`);

  shell.say("Fetch it, as any consumer would.");
  const fetch = `bundle fetch node-agent fetched --from http://${address}`;
  await shell.run(fetch);
  await shell.run("ls fetched");
  return ["bundle push examples/node-agent/v2 oci-layout:layout:stable", `curl http://${address}/`, fetch];
}

import { reservePort } from "../../test/bed/ports.ts";
import type { Stage } from "./stage.ts";

const BUNDLES = `apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata:
  name: node-agent
spec:
  url: oci-layout:layout
  ref: {tag: stable}
  interval: 2s
`;

/** Plays the part that needs nothing but Node, and gives commands to try afterwards. */
export async function playWithoutClusters(stage: Stage): Promise<string[]> {
  stage.say("Push the add-on to an OCI layout, which is a folder and needs no server.");
  await stage.run("bundle push examples/node-agent/v1 oci-layout:layout:stable");

  stage.say("Serve it, with the same code that the controller runs.");
  const address = `127.0.0.1:${await reservePort()}`;
  stage.write("bundles.yaml", BUNDLES);
  await stage.run("cat bundles.yaml");
  await stage.background(`bundle serve -f bundles.yaml --storage-dir store --artifact-addr ${address}`);

  stage.say("Fetch it, as any consumer would.");
  const fetch = `bundle fetch node-agent fetched --from http://${address}`;
  await stage.run(fetch);
  await stage.run("ls fetched");
  return ["bundle push examples/node-agent/v2 oci-layout:layout:stable", `curl http://${address}/`, fetch];
}

import { expect, it } from "vitest";
import { output } from "../../bed/processes.ts";
import { ROOT } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";

const bed = useBed();

it("gives a program its two small exports, and leaves the program's process alone", async () => {
  const script = `
    import * as main from "kubebundle";
    import * as client from "kubebundle/client";
    const [source, ref] = ["examples/node-agent/v1", "oci-layout:${bed.folder()}:v1"];
    const isSame = (await main.pack(source)).digest === (await main.push(source, ref)).digest;
    const handlers = process.listenerCount("uncaughtException") + process.listenerCount("unhandledRejection");
    console.log(JSON.stringify([Object.keys(main), Object.keys(client), isSame, handlers]));`;
  const printed = await output(process.execPath, ["--input-type=module", "-e", script], {
    cwd: ROOT,
    env: bed.env,
  });
  expect(JSON.parse(printed)).toEqual([
    ["Failure", "pack", "pull", "push", "verify"],
    ["Failure", "connect", "provision"],
    true,
    0,
  ]);
});

import { json } from "node:stream/consumers";
import { expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { mockServer } from "../../support/servers.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const configFile = (text) =>
  `${bed.files({ "a.yaml": `apiVersion: kubebundle.dev/v1alpha1\nkind: ControllerConfig\n${text}` })}/a.yaml`;
async function restart(args) {
  await tenant.controller.daemon.stop();
  await tenant.startController(args);
}

it("takes settings from a file, below the flags", async () => {
  await tenant.push("settings", [configMap("a")]);
  const config = configFile("allowRegistry: [other.example]\nlimit: {download: 10}");
  await restart(["--config", config]);
  const bundle = await tenant.bundle("settings");
  await bundle.until("a refusal", ({ status }) => status.conditions[0].message.includes("(other.example)"));
  await restart(["--config", config, "--allow-registry", tenant.registry]);
  await bundle.reason("LimitExceeded");
  await bundle.delete();
});

it.each([
  ["leaderElec: true", /a.yaml: .*leaderElec/],
  ["retention: soon", /a.yaml: retention is invalid. Write a duration/],
  ["---\nkind: Other", /a.yaml: the file contains 2 documents/],
])("refuses a configuration with %j", async (text, words) => {
  expect(
    await bed.bundle([
      "controller",
      "--config",
      configFile(text),
      ...tenant.clusterFlags,
      "--artifact-addr",
      "127.0.0.1:0",
    ]),
  ).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });
});

it("tells of a failure and its recovery once each, tries again, and is not held up by a webhook that hangs", async () => {
  const heard = { "/json": [], "/slack": [] };
  let refusals = 1;
  const host = await mockServer(bed, async (request, response) => {
    if (request.url === "/hangs") return;
    if (refusals-- > 0) return response.writeHead(500).end();
    heard[request.url].push(await json(request));
    response.end();
  });
  const folder = bed.files(
    Object.fromEntries(["json", "slack", "hangs"].map((name) => [name, `http://${host}/${name}\n`])),
  );
  await restart([
    "--notify-json",
    `${folder}/hangs`,
    "--notify-json",
    `${folder}/json`,
    "--notify-slack",
    `${folder}/slack`,
  ]);
  const told = (count) =>
    until(`${count} notices`, () => Object.values(heard).every(({ length }) => length >= count));
  const bundle = await tenant.bundle("late");
  await told(1);
  await bundle.reconcile();
  await tenant.push("late", [configMap("a")]);
  await bundle.reconcile();
  await told(2);
  expect(heard["/json"].flatMap(({ events }) => events.map(({ name, state }) => `${name} ${state}`))).toEqual(
    ["late failed", "late recovered"],
  );
  expect(heard["/slack"][1].text).toContain(`Bundle ${tenant.namespace}/late has recovered`);
  expect(await tenant.controller.daemon.stop("SIGTERM")).toBe(0);
});

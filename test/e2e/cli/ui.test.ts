import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../../schemas/api/bundle-deployment.ts";
import { mapConcurrently } from "../../../src/base/concurrency.ts";
import { CLI } from "../../bed/bed.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { startBrowser } from "../../support/browser.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { namespace } from "../../support/objects.ts";
import { Handle } from "../../support/tenant.ts";

const bed = useBed();
const fleet = new Fleet(bed);
let browser;
beforeAll(async () => {
  [browser] = await Promise.all([startBrowser(bed), fleet.startShared()]);
});

async function open(args) {
  const daemon = bed.daemon(process.execPath, [CLI, "ui", ...args]);
  const url = await daemon.ready(() => /http:\S+(?=\n)/.exec(daemon.log)?.[0]);
  const page = await browser.newPage();
  const oddities = [];
  page.on("pageerror", (error) => oddities.push(error.message));
  page.on("request", (sent) => sent.url().startsWith(url) || oddities.push(sent.url()));
  await page.goto(url);
  const shows = (selector, pattern) =>
    until(`${selector} to show ${pattern}`, async () => {
      const text = (await page.locator(selector).allTextContents()).join("|");
      if (!text.match(pattern)) throw new Error(text.slice(0, 500));
      return true;
    });
  return { daemon, url, page, oddities, shows };
}

it("follows a rollout live, explains a cell, and says when it is out of date", async () => {
  const set = await fleet.set(
    addOn("app:1"),
    { template: { timeout: "1s" }, rollout: { maxUnavailable: 1 } },
    "cni",
  );
  for (const name of ["one", "two"]) await fleet.cluster(set.labels, { name: `ui-${name}` });
  await set.ready("2 clusters");
  const path = await relay(bed, fleet.management.api.server.host);
  const config = fleet.management.kubeconfig.replace(fleet.management.api.server.host, path.host);
  const { daemon, page, oddities, shows } = await open([
    "--kubeconfig",
    join(bed.files({ config }), "config"),
    "-n",
    fleet.namespace,
  ]);
  await shows("[role=row]", /^Clustercni\|ui-onestable\|ui-twostable$/);
  await shows("#cards button", "2 of 2 updated, 2 Ready");

  await set.ship(addOn(NEVER_READY));
  await shows("#cards button", /RolloutFailed.*1 of 2 updated, 1 Ready, 1 failed/);
  await page.getByRole("gridcell", { name: "TimedOut" }).click();
  await shows(
    "#detail article",
    /^BundleDeployment.*DaemonSet.*agent.*NextCheck the pods.*\|BundleSet.*\|Bundle .*Fromoci:/s,
  );
  await page.getByRole("button", { name: /cni/ }).press("Enter");
  await shows("#detail article", /^BundleSet/);

  path.goDown();
  await shows("[role=alert]", "Out of date");
  await set.of({ name: "ui-one" }).patch({ spec: { suspend: true } });
  path.isDown = false;
  await shows("[role=alert]", /^$/);
  await shows("[role=row]", "ui-oneSuspended");
  await daemon.stop();
  await shows("[role=alert]", "does not answer");
  expect(oddities).toEqual([]);
});

it("finds one cluster in a thousand by keyboard, and shows its text as text", async () => {
  const crowd = { management: fleet.management, namespace: "crowd" };
  await fleet.management.apply(namespace(crowd.namespace));
  const markup = '<img src="http://127.0.0.1:1/x" onerror="document.title=1"><b>bold</b>';
  const handles = Array.from(
    { length: 1000 },
    (_, index) => new Handle(crowd, BUNDLE_DEPLOYMENT, `c-${index}`),
  );
  await mapConcurrently(handles, 16, (handle) =>
    handle.put({ bundleRef: { name: "cni" }, instance: "cni", target: { cluster: { name: handle.name } } }),
  );
  const { page, oddities, shows } = await open([
    "--kubeconfig",
    fleet.management.kubeconfigPath,
    "-n",
    crowd.namespace,
  ]);
  await shows("#count", "1000 of 1000 clusters");
  const cursor = "[role=row]:has(#cursor) [role=rowheader]";
  for (const key of ["/", "Tab", "Tab", "Tab", "Tab", "ArrowDown", "PageDown"])
    await page.keyboard.press(key);
  await shows(cursor, /^c-21$/);

  await handles[777].setStatus({
    conditions: [
      {
        type: "Ready",
        status: "False",
        reason: "ApplyFailed",
        message: markup,
        observedGeneration: 1,
        lastTransitionTime: "2026-01-01T00:00:00Z",
      },
    ],
  });
  await shows("[role=row]:nth-child(2)", "c-777ApplyFailed");
  await shows(cursor, /^c-21$/);
  await page.keyboard.press("Control+End");
  await shows(cursor, /^c-999$/);
  expect((await page.locator("#cursor").boundingBox()).y).toBeLessThan(page.viewportSize().height);
  await page.keyboard.press("Control+Home");
  await shows("#detail", /Bundle crowd\/cniNot found/);
  expect(await page.locator("#detail p").first().textContent()).toBe(markup);
  expect(await page.locator("img, b").count()).toBe(0);

  await page.keyboard.press("/");
  await page.keyboard.type("c-77");
  await shows("#count", "11 of 1000");
  await page.getByLabel("Show").selectOption("failed");
  await page.reload();
  await shows("[role=rowheader]", /^c-777$/);
  await handles[777].delete();
  await shows("#count", "0 of 999");
  expect(oddities).toEqual([]);
});

it("answers only to a loopback name, only reads, and starts only if it can see the fleet", async () => {
  const { url } = await open(fleet.clusterFlags);
  const statusOf = async (path, options) => {
    const [response] = await once(request(url + path, options).end(), "response");
    response.destroy();
    return response.statusCode;
  };
  for (const path of ["/", "/events"]) {
    expect(await statusOf(path, { headers: { host: "localhost:1234" } })).toBe(200);
    for (const host of ["other.example", "localhost.other.example"])
      expect(await statusOf(path, { headers: { host } })).toBe(403);
    expect(await statusOf(path, { method: "POST" })).toBe(405);
  }
  expect(await statusOf("/%2e%2e/bundle.js")).toBe(404);
  expect(await bed.bundle(["ui", "--kubeconfig", fleet.workload.kubeconfigPath])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("does not have the kubebundle CRDs"),
  });
});

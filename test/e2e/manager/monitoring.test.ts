import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { reservePort } from "../../bed/ports.ts";
import { output, run } from "../../bed/processes.ts";
import { program, ROOT } from "../../bed/programs.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { Tenant } from "../../support/tenant.ts";

const bed = useBed();
const RULES = join(ROOT, "examples/monitoring/alerts.yaml");
const { rules } = parse(readFileSync(RULES, "utf8")).groups[0];

it("raises each alert on its own trouble, and none on a healthy fleet", async () => {
  const resource = (kind, reason, ready = "False", suspended = false) =>
    `kubebundle_resources{kind="${kind}", ready="${ready}", reason="${reason}", suspended="${suspended}"}`;
  const healthy = {
    'kubebundle_leader{lease="kubebundle", instance="a"}': 1,
    'kubebundle_leader{lease="kubebundle", instance="b"}': 0,

    'nodejs_eventloop_lag_p99_seconds{instance="another-program"}': 9,
    [resource("BundleDeployment", "Succeeded", "True")]: 5,
    [resource("BundleSet", "ApprovalRequired")]: 1,
    [resource("Bundle", "ArtifactNotFound", "False", true)]: 1,
  };
  const troubles = {
    KubebundleDown: {},
    KubebundleNoLeader: { ...healthy, 'kubebundle_leader{lease="kubebundle-shard-1"}': 0 },
    KubebundleShardDown: { ...healthy, [resource("BundleDeployment", "AwaitingShard", "Unknown")]: 2 },
    KubebundleRolloutFailed: { ...healthy, [resource("BundleSet", "RolloutFailed")]: 1 },
    KubebundleVerificationFailed: { ...healthy, [resource("Bundle", "VerificationFailed")]: 1 },
    KubebundleNotReady: { ...healthy, [resource("BundleDeployment", "ClusterUnreachable")]: 1 },
    KubebundleEventLoopStalls: { ...healthy, 'nodejs_eventloop_lag_p99_seconds{instance="a"}': 2 },
  };
  expect(Object.keys(troubles)).toEqual(rules.map(({ alert }) => alert));
  const tests = [[undefined, healthy], ...Object.entries(troubles)].map(([alert, values]) => ({
    interval: "1m",
    input_series: Object.entries(values).map(([series, value]) => ({ series, values: `${value}+0x20` })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: "20m",
        exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
      },
    ],
  }));
  const file = join(
    bed.files({ "tests.json": JSON.stringify({ rule_files: [RULES], tests }) }),
    "tests.json",
  );
  const promtool = await program("promtool");
  expect(await output(promtool, ["check", "rules", RULES])).toContain("7 rules");
  expect(await run(promtool, ["test", "rules", file])).toMatchObject({ code: 0, stderr: "" });
});

it("gives a real Prometheus data for every panel of the dashboard, and the alert for a failing Bundle", async () => {
  const metrics = `127.0.0.1:${await reservePort()}`;
  const web = `127.0.0.1:${await reservePort()}`;
  const tenant = await new Tenant(bed).start({ args: ["--metrics-addr", metrics] });
  const config = {
    global: { scrape_interval: "200ms", evaluation_interval: "200ms" },
    rule_files: [RULES],
    scrape_configs: [{ job_name: "pods", static_configs: [{ targets: [metrics] }] }],
  };
  const cwd = bed.files({ "config.json": JSON.stringify(config) });
  bed.daemon(
    await program("prometheus"),
    ["--config.file=config.json", "--storage.tsdb.path=data", `--web.listen-address=${web}`],
    { cwd },
  );
  const settings = configMap("settings");
  await (await tenant.addOn([settings], { defaultNamespace: await tenant.workloadNamespace() })).ready();
  await (await tenant.bundle("missing")).reason("ArtifactNotFound");
  await tenant.bundle("resting", { suspend: true });

  const { panels } = JSON.parse(readFileSync(join(ROOT, "examples/monitoring/dashboard.json"), "utf8"));
  const answerTo = (query) =>
    until(query, async () => {
      const answer = await (
        await fetch(`http://${web}/api/v1/query?${new URLSearchParams({ query })}`)
      ).json();
      return answer.data.result[0];
    });
  const values = {};
  for (const { title, targets } of panels)
    values[title] = (
      await answerTo(targets[0].expr.replace(" or vector(0)", "").replace("$__rate_interval", "1m"))
    ).value[1];
  expect(values).toMatchObject({
    "Deployments Ready": "1",
    Suspended: "1",
    "Leases with no leader": "0",
    Leaders: "1",
  });
  expect((await answerTo('ALERTS{reason="ArtifactNotFound"}')).metric).toMatchObject({
    alertname: "KubebundleNotReady",
    kind: "Bundle",
  });
});

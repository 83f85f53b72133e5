import { type Command, InvalidArgumentError, Option } from "commander";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { collect } from "../flags/arguments.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";

interface Flags extends OutputFlags {
  service?: { namespace: string; name: string; port: number };
  url?: string;
  caFile?: string;
  caSecret?: string;
  forNamespace?: string[];
  apiVersion: string;
}

export function define(command: Command): void {
  command
    .description("Print the ExtensionConfig that makes Cluster API call the controller's --extension-addr.")
    .addOption(
      new Option(
        "--service <namespace/name[:port]>",
        "the Service that routes to the controller's --extension-addr",
      )
        .argParser(serviceArgument)
        .conflicts("url"),
    )
    .option("--url <url>", "the extension's HTTPS URL, instead of --service", httpsArgument)
    .addOption(
      new Option(
        "--ca-secret <namespace/name>",
        "a Secret whose ca.crt Cluster API injects as the extension's CA, and keeps up to date",
      )
        .argParser(secretArgument)
        .conflicts("caFile"),
    )
    .option("--ca-file <file>", "a file with the CA of the extension's certificate, instead of --ca-secret")
    .option(
      "--for-namespace <name>",
      "call the extension only for Clusters in this namespace (repeatable; default: all)",
      collect,
    )
    .addOption(
      new Option(
        "--api-version <version>",
        "the ExtensionConfig's API version; use v1alpha1 for Cluster API before 1.11",
      )
        .choices(["v1beta2", "v1alpha1"])
        .default("v1beta2"),
    )
    .addOption(outputOption(["yaml", "json"]))
    .action(async (flags: Flags) => {
      const { service, url, caFile, caSecret, forNamespace: values } = flags;
      if (!(service ?? url) || !(caFile ?? caSecret))
        throw new UsageError("pass --service or --url, and --ca-secret or --ca-file");
      const config = {
        apiVersion: `runtime.cluster.x-k8s.io/${flags.apiVersion}`,
        kind: "ExtensionConfig",
        metadata: {
          name: "kubebundle",
          annotations: caSecret && { "runtime.cluster.x-k8s.io/inject-ca-from-secret": caSecret },
        },
        spec: {
          clientConfig: {
            service,
            url,
            caBundle: caFile && (await readWholeFile(caFile)).toString("base64"),
          },
          namespaceSelector: values
            ? { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values }] }
            : {},
        },
      };
      printResult(flags, config, () => writeYaml([config]));
    });
}

function serviceArgument(text: string): NonNullable<Flags["service"]> {
  const [, namespace = "", name = "", port = "443"] = /^([^/]+)\/([^:]+)(?::(\d{1,5}))?$/.exec(text) ?? [];
  if (![namespace, name].every((label) => NamespaceName.safeParse(label).success))
    throw new InvalidArgumentError("Write it as NAMESPACE/NAME[:PORT].");
  return { namespace, name, port: Number(port) };
}

function secretArgument(text: string): string {
  if (!/^[a-z0-9-]+\/[a-z0-9.-]+$/.test(text)) throw new InvalidArgumentError("Write it as NAMESPACE/NAME.");
  return text;
}

function httpsArgument(text: string): string {
  if (!/^https:\/\/[^/?#]+\/?$/.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError("Write it as https://HOST[:PORT].");
  return text;
}

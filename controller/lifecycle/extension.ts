import { createServer } from "node:https";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { NamespaceName, ObjectName } from "../../schemas/api/resource.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { objectsAt, textAt, tryParseJson } from "../../src/base/json.ts";
import { readAtMost } from "../../src/base/limits.ts";
import {
  DISCOVERY_PATH,
  discoveryResponse,
  HOOK_TIMEOUT_SECONDS,
  hookAt,
  hookResponse,
  type RuntimeHook,
} from "../../src/clusterapi/runtime-hooks.ts";
import {
  listen,
  type ListenAddress,
  rejectOtherMethods,
  type Route,
  sendJson,
  sendText,
} from "../../src/net/server.ts";
import type { Log } from "../runtime/log.ts";
import { ResponseCache } from "./response-cache.ts";

export interface ExtensionSettings {
  address: ListenAddress;
  /** The folder that contains `tls.crt` and `tls.key`. */
  certDir: string;
}

/** The only fields that are read from a hook request. */
export interface HookCall {
  hook: RuntimeHook;
  cluster: { namespace: string; name: string };
  /** The versions of the upgrade's steps. */
  intermediateVersions: string[];
}

export interface Extension {
  /** Returns the reasons to block, if there are any. Until this is set, every hook blocks. */
  handleHook: ((call: HookCall) => Promise<string | undefined>) | undefined;
  stop(): Promise<void>;
}

const MAX_REQUEST_BYTES = 4 * 1024 * 1024;
const RELOAD_MS = 1000;
const ANSWER_WITHIN_MS = (HOOK_TIMEOUT_SECONDS - 3) * 1000;

/**
 * Serves the hooks of Cluster API's Runtime SDK. It starts without any other component, because Cluster API exits if
 * discovery keeps failing.
 */
export async function startExtension({ address, certDir }: ExtensionSettings, log: Log): Promise<Extension> {
  let certificate = await readCertificate(certDir);
  const https = createServer(certificate);
  const responses = new ResponseCache(ANSWER_WITHIN_MS);
  const route: Route = async (request, response, path) => {
    const hook = hookAt(path);
    if (!hook && path !== DISCOVERY_PATH) return false;
    if (rejectOtherMethods(request, response, ["POST"])) return true;
    const body = tryParseJson((await readAtMost(request, MAX_REQUEST_BYTES)) ?? "");
    if (!hook) return sendJson(response, 200, discoveryResponse());
    const namespace = NamespaceName.safeParse(textAt(body, "cluster", "metadata", "namespace")).data;
    const name = ObjectName.safeParse(textAt(body, "cluster", "metadata", "name")).data;
    if (!namespace || !name) return sendText(response, 400, "the request names no cluster");
    const intermediateVersions = objectsAt(body, "controlPlaneUpgrades").flatMap(
      (step) => textAt(step, "version") ?? [],
    );
    // The key makes sure that a late result is returned only for an identical request.
    const key = [
      hook,
      namespace,
      name,
      textAt(body, "cluster", "metadata", "uid"),
      textAt(body, "toKubernetesVersion"),
      textAt(body, "kubernetesVersion"),
    ].join();
    const reasons = await responses.answer(key, async () =>
      extension.handleHook
        ? extension.handleHook({ hook, cluster: { namespace, name }, intermediateVersions })
        : "kubebundle is starting",
    );
    return sendJson(response, 200, hookResponse(hook, reasons));
  };
  const server = await listen(
    address,
    [route],
    (error) => log.warn({ error: messageOf(error) }, "cannot answer Cluster API"),
    https,
  );

  let problem = "";
  const reload = async (): Promise<void> => {
    try {
      const next = await readCertificate(certDir);
      if (next.cert.equals(certificate.cert)) return;
      certificate = next;
      https.setSecureContext(next);
    } catch (error) {
      // During a renewal, only one of the two files may have been replaced so far.
      if (problem === messageOf(error)) return;
      problem = messageOf(error);
      log.warn({ error: problem }, "cannot reload the extension's certificate; keeping the current one");
    }
  };
  const timer = setInterval(() => void reload(), RELOAD_MS);
  const extension: Extension = {
    handleHook: undefined,
    stop() {
      clearInterval(timer);
      return server.close();
    },
  };
  log.info({ address: new URL(server.url).host }, "serving the extension");
  return extension;
}

async function readCertificate(folder: string): Promise<{ cert: Buffer; key: Buffer }> {
  const pair = {
    cert: await readWholeFile(join(folder, "tls.crt")),
    key: await readWholeFile(join(folder, "tls.key")),
  };
  try {
    createSecureContext(pair);
    return pair;
  } catch (error) {
    throw new Failure(
      "InvalidKey",
      `tls.crt and tls.key in ${folder} are not a matching certificate and key (${messageOf(error)}); issue them again`,
    );
  }
}

import type { Bundle } from "../../schemas/api/bundle.ts";
import type { DockerConfig } from "../../schemas/external/docker-config.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject } from "../../schemas/json.ts";
import { Failure } from "../../src/base/failure.ts";
import { objectsAt, textAt } from "../../src/base/json.ts";
import { secretValue } from "../../src/kube/resource-types.ts";
import type { TlsSettings } from "../../src/net/pools.ts";
import {
  type CredentialSource,
  findInDockerConfig,
  fromLogin,
  parseDockerConfig,
} from "../../src/oci/auth/credentials.ts";
import type { Trust } from "../../src/signature/verify.ts";
import type { Secrets } from "../../src/source/oci/fetch.ts";
import { type ObjectReader, requireReferenced } from "../runtime/object-reader.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";

export interface SecretStores {
  secrets: ObjectReader;
  serviceAccounts: ObjectReader;
}

type SecretReader = (name: string) => Promise<KubeObject>;

/** Reads every Secret that a Bundle names, all from its own namespace. */
export async function readSecrets(
  { metadata, spec }: Bundle,
  stores: SecretStores,
  ctx: Pick<ReconcileContext, "track">,
): Promise<Secrets> {
  const read: SecretReader = (name) => requireReferenced(stores.secrets, metadata.namespace, name, ctx);
  const account =
    spec.serviceAccountName &&
    (await requireReferenced(stores.serviceAccounts, metadata.namespace, spec.serviceAccountName, ctx));
  const names = [spec.secretRef, ...objectsAt(account, "imagePullSecrets")].flatMap(
    (reference) => textAt(reference, "name") ?? [],
  );
  const logins = (await Promise.all(names.map(read))).map(toCredentialSource);
  return {
    credentials: async (location) =>
      (await Promise.all(logins.map((login) => login(location)))).find(Boolean),
    tls: spec.certSecretRef && toTls(await read(spec.certSecretRef.name)),
    proxy: spec.proxySecretRef && toProxy(await read(spec.proxySecretRef.name)),
    trust: spec.verify && (await toTrust(spec.verify, read)),
  };
}

function text(secret: KubeObject, ...keys: string[]): string | undefined {
  return keys.map((key) => secretValue(secret, key)?.toString()).find(Boolean);
}

function nameOf({ metadata }: KubeObject): string {
  return `the Secret ${metadata.namespace ?? ""}/${metadata.name}`;
}

function missingKey(secret: KubeObject, what: string): Failure {
  return new Failure("SecretUnavailable", `${nameOf(secret)} needs ${what}; add it`);
}

function toCredentialSource(secret: KubeObject): CredentialSource {
  const legacy = text(secret, ".dockercfg");
  const json = text(secret, ".dockerconfigjson") ?? (legacy && `{"auths":${legacy}}`);
  const config: DockerConfig | undefined = json
    ? parseDockerConfig(Buffer.from(json), nameOf(secret))
    : undefined;
  if (config) return (location) => Promise.resolve(findInDockerConfig(config, location));
  const username = text(secret, "username");
  const password = text(secret, "password");
  if (!username || !password)
    throw missingKey(secret, 'the key ".dockerconfigjson", or "username" and "password"');
  return () => Promise.resolve(fromLogin(username.trim(), password.replace(/\r?\n$/, "")));
}

function toTls(secret: KubeObject): TlsSettings {
  const tls = {
    ca: text(secret, "ca.crt", "caFile"),
    cert: text(secret, "tls.crt", "certFile"),
    key: text(secret, "tls.key", "keyFile"),
  };
  if (!tls.ca && !tls.cert) throw missingKey(secret, 'the key "ca.crt", or "tls.crt" and "tls.key"');
  return tls;
}

function toProxy(secret: KubeObject): URL {
  const address = text(secret, "address")?.trim() ?? "";
  if (!/^https?:\/\//.test(address) || !URL.canParse(address))
    throw missingKey(secret, 'an http or https address in the key "address"');
  const proxy = new URL(address);
  for (const field of ["username", "password"] as const) {
    const value = text(secret, field);
    if (value) proxy[field] = encodeURIComponent(value.replace(/\r?\n$/, ""));
  }
  return proxy;
}

async function toTrust(
  { secretRef, matchOIDCIdentity = [], trustedRootSecretRef }: NonNullable<Bundle["spec"]["verify"]>,
  read: SecretReader,
): Promise<Trust> {
  if (secretRef) {
    const secret = await read(secretRef.name);
    const names = Object.keys(isJsonObject(secret.data) ? secret.data : {}).filter((name) =>
      name.endsWith(".pub"),
    );
    if (names.length === 0) throw missingKey(secret, 'a key whose name ends in ".pub"');
    return { keys: Object.fromEntries(names.map((name) => [name, text(secret, name) ?? ""])) };
  }
  const secret = trustedRootSecretRef && (await read(trustedRootSecretRef.name));
  const trustedRoot = secret && text(secret, "trusted_root.json");
  if (secret && !trustedRoot) throw missingKey(secret, 'the key "trusted_root.json"');
  return { identities: matchOIDCIdentity, trustedRoot };
}

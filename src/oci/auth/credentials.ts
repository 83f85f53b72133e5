import { type DockerAuth, DockerConfig } from "../../../schemas/external/docker-config.ts";
import { describeIssues, Failure } from "../../base/failure.ts";
import { tryParseJson } from "../../base/json.ts";
import { normalHost, type RegistryLocation } from "../reference.ts";

export type Credentials =
  | { kind: "password"; username: string; password: string }
  /** A refresh token, which the token service exchanges for an access token. */
  | { kind: "identity"; token: string }
  /** A token that is sent to the registry unchanged. */
  | { kind: "bearer"; token: string };

/** Called only when a registry asks for credentials. Returns undefined for anonymous access. */
export type CredentialSource = (location: RegistryLocation) => Promise<Credentials | undefined>;

/** The username with which Docker marks a secret as an identity token. */
export const IDENTITY_USERNAME = "<token>";

export function fromLogin(username: string, password: string): Credentials {
  return username === IDENTITY_USERNAME
    ? { kind: "identity", token: password }
    : { kind: "password", username, password };
}

export function encodeLogin({ username, password }: { username: string; password: string }): string {
  return Buffer.from(`${username}:${password}`).toString("base64");
}

export function parseDockerConfig(bytes: Uint8Array, origin: string): DockerConfig {
  const body = /^\s*$/.test(Buffer.from(bytes).toString()) ? {} : tryParseJson(bytes);
  const config = DockerConfig.safeParse(body);
  if (config.success) return config.data;
  const finding = body === undefined ? "it is not JSON" : describeIssues(config.error);
  throw new Failure(
    "AuthenticationFailed",
    `${origin} is not a valid Docker config (${finding}); fix it or create it again`,
  );
}

/**
 * Splits a key of `auths` in a Docker config. A key may have a scheme and a path, as in `https://index.docker.io/v1/`
 * or `registry.example/team`.
 */
export function splitKey(key: string): { host: string; path: string } {
  const [host = "", ...path] = key
    .replace(/^https?:\/\//, "")
    .split("/")
    .filter(Boolean);
  return { host: normalHost(host), path: path.join("/").replace(/^v[12]$/, "") };
}

/**
 * Returns the credentials of the entry with the longest path that matches the repository. An exact host takes
 * precedence over `*.domain`, a form that the kubelet also accepts.
 */
export function findInDockerConfig(
  { auths }: DockerConfig,
  { host, repository }: RegistryLocation,
): Credentials | undefined {
  const ranked = Object.entries(auths ?? {}).flatMap(([key, entry]) => {
    const scope = splitKey(key);
    const credentials = fromEntry(entry);
    const isExact = scope.host === host;
    if (!credentials || !(isExact || scope.host === host.replace(/^[^.]+\./, "*."))) return [];
    // Docker ignores the path, so an entry whose path does not match is still used as a last resort.
    const fits = scope.path === "" || `${repository}/`.startsWith(`${scope.path}/`);
    return [{ credentials, rank: fits ? 2 * scope.path.length + Number(isExact) : -1 }];
  });
  return ranked.sort((left, right) => right.rank - left.rank)[0]?.credentials;
}

function fromEntry({
  auth,
  username,
  password,
  identitytoken,
  registrytoken,
}: DockerAuth): Credentials | undefined {
  if (registrytoken) return { kind: "bearer", token: registrytoken };
  if (identitytoken) return { kind: "identity", token: identitytoken };
  const [, name = username, secret = password] =
    /^([^:]*):(.*)$/s.exec(Buffer.from(auth ?? "", "base64").toString()) ?? [];
  // `echo user:pass | base64` leaves a newline at the end.
  return secret ? fromLogin(name ?? "", secret.replace(/\r?\n$/, "")) : undefined;
}

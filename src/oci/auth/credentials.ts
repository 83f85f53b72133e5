import { type DockerAuth, DockerConfig } from "../../../schemas/external/docker-config.ts";
import { describeIssues, Failure } from "../../base/failure.ts";
import { tryParseJson } from "../../base/json.ts";
import { normalHost, type RegistryLocation } from "../reference.ts";

export type Credentials =
  | { kind: "password"; username: string; password: string }
  /** A refresh token, which the token service exchanges. */
  | { kind: "identity"; token: string }
  /** Sent to the registry as it is. */
  | { kind: "bearer"; token: string };

/** Asked only once a registry wants credentials. Undefined means anonymous. */
export type CredentialSource = (location: RegistryLocation) => Promise<Credentials | undefined>;

/** Docker's own mark for a secret that is an identity token. */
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
    `${origin} is not a valid Docker config (${finding}); mend it or write it again`,
  );
}

/** A key may have a scheme and a path, as in `https://index.docker.io/v1/` or `registry.example/team`. */
export function splitKey(key: string): { host: string; path: string } {
  const [host = "", ...path] = key
    .replace(/^https?:\/\//, "")
    .split("/")
    .filter(Boolean);
  return { host: normalHost(host), path: path.join("/").replace(/^v[12]$/, "") };
}

/** The entry with the longest path that fits the repository. An exact host beats `*.domain`, which kubelets allow. */
export function findInDockerConfig(
  { auths }: DockerConfig,
  { host, repository }: RegistryLocation,
): Credentials | undefined {
  const ranked = Object.entries(auths ?? {}).flatMap(([key, entry]) => {
    const scope = splitKey(key);
    const credentials = fromEntry(entry);
    const isExact = scope.host === host;
    if (!credentials || !(isExact || scope.host === host.replace(/^[^.]+\./, "*."))) return [];
    // Docker itself ignores the path, so one that does not fit is the last resort.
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

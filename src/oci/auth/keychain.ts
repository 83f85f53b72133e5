import { execFile } from "node:child_process";
import { realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { DockerConfig } from "../../../schemas/external/docker-config.ts";
import { readFileIfPresent, writeFileAtomically } from "../../base/disk.ts";
import { codeOf, Failure } from "../../base/failure.ts";
import { textAt, tryParseJson } from "../../base/json.ts";
import { DOCKER_HUB, type RegistryLocation } from "../reference.ts";
import {
  type Credentials,
  encodeLogin,
  findInDockerConfig,
  fromLogin,
  IDENTITY_USERNAME,
  parseDockerConfig,
  splitKey,
} from "./credentials.ts";

const HELPER_TIMEOUT_MS = 60_000;

/** Returns the credentials that Docker or `bundle login` has stored for this user. */
export async function findStoredCredentials(location: RegistryLocation): Promise<Credentials | undefined> {
  const inline = process.env.DOCKER_AUTH_CONFIG;
  const fromEnvironment =
    inline && findInDockerConfig(parseDockerConfig(Buffer.from(inline), "DOCKER_AUTH_CONFIG"), location);
  if (fromEnvironment) return fromEnvironment;

  const config = await readConfig();
  const helper = helperFor(config, location.host);
  const answer = helper && tryParseJson((await runHelper(helper, "get", serverName(location.host))) ?? "");
  const secret = textAt(answer, "Secret");
  return secret ? fromLogin(textAt(answer, "Username") ?? "", secret) : findInDockerConfig(config, location);
}

/** Stores a login as Docker does. Returns the name of the credential helper or the path of the file that holds it. */
export async function storeCredentials(host: string, username: string, password: string): Promise<string> {
  const config = await readConfig();
  const helper = helperFor(config, host);
  if (helper)
    await runHelper(
      helper,
      "store",
      JSON.stringify({ ServerURL: serverName(host), Username: username, Secret: password }),
    );
  const entry =
    username === IDENTITY_USERNAME
      ? { identitytoken: password }
      : { auth: encodeLogin({ username, password }) };
  await writeConfig({
    ...config,
    auths: { ...otherEntries(config, host), [serverName(host)]: helper ? {} : entry },
  });
  return helper ? `docker-credential-${helper}` : configPath();
}

/** Removes the stored logins for a host. Returns true if there were any. */
export async function eraseCredentials(host: string): Promise<boolean> {
  const config = await readConfig();
  const helper = helperFor(config, host);
  const wasInHelper =
    helper !== undefined && (await runHelper(helper, "erase", serverName(host))) !== undefined;
  // Also remove the entries for paths on this host, because each would be used for the whole host as a last resort.
  const auths = Object.fromEntries(
    Object.entries(config.auths ?? {}).filter(([key]) => splitKey(key).host !== host),
  );
  const wasInFile = Object.keys(auths).length < Object.keys(config.auths ?? {}).length;
  if (wasInFile) await writeConfig({ ...config, auths });
  return wasInHelper || wasInFile;
}

function otherEntries({ auths }: DockerConfig, host: string): NonNullable<DockerConfig["auths"]> {
  return Object.fromEntries(
    Object.entries(auths ?? {}).filter(([key]) => splitKey(key).host !== host || splitKey(key).path !== ""),
  );
}

function serverName(host: string): string {
  return host === DOCKER_HUB ? "https://index.docker.io/v1/" : host;
}

function helperFor({ credHelpers, credsStore }: DockerConfig, host: string): string | undefined {
  return (
    (Object.entries(credHelpers ?? {}).find(([key]) => splitKey(key).host === host)?.[1] ?? credsStore) ||
    undefined
  );
}

function configPath(): string {
  return join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
}

async function readConfig(): Promise<DockerConfig> {
  return parseDockerConfig((await readFileIfPresent(configPath())) ?? new Uint8Array(), configPath());
}

async function writeConfig(config: DockerConfig): Promise<void> {
  // The file is often a symbolic link into a dotfiles folder. Write to its target, so that the link stays.
  const path = await realpath(configPath()).catch(configPath);
  await writeFileAtomically(path, `${JSON.stringify(config, undefined, "\t")}\n`, 0o600);
}

/** Runs a Docker credential helper. Returns its output, or undefined if it has no credentials for this server. */
function runHelper(helper: string, verb: string, input: string): Promise<string | undefined> {
  const program = `docker-credential-${helper}`;
  return new Promise((resolve, reject) => {
    const child = execFile(program, [verb], { timeout: HELPER_TIMEOUT_MS }, (error, stdout, stderr) => {
      if (!error || /credentials not found/i.test(stdout + stderr)) {
        resolve(error ? undefined : stdout);
        return;
      }
      const output = (stderr.trim() || (stdout.includes("Secret") ? "" : stdout.trim())).slice(0, 500);
      const finding = codeOf(error) === "ENOENT" ? "is not on PATH" : `failed${output ? `: ${output}` : ""}`;
      reject(
        new Failure(
          "AuthenticationFailed",
          `the credential helper ${program} ${finding}; fix the helper, or remove it from ${configPath()}`,
        ),
      );
    });
    child.stdin?.on("error", () => undefined).end(input);
  });
}

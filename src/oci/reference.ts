import { Digest, Tag } from "../../schemas/external/oci.ts";
import { Failure } from "../base/failure.ts";

export interface RegistryLocation {
  kind: "registry";
  /** The host name, with the port if there is one. */
  host: string;
  repository: string;
}

export interface LayoutLocation {
  kind: "layout";
  folder: string;
}

export type Location = RegistryLocation | LayoutLocation;

export type Reference = Location & { tag?: string | undefined; digest?: string | undefined };

export const DEFAULT_TAG = "latest";
export const DOCKER_HUB = "docker.io";
const LAYOUT_SCHEME = "oci-layout:";
const HOST = /^([a-zA-Z0-9][a-zA-Z0-9._-]*|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?$/;
const PATH_COMPONENT = /^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*$/;

/** Parses `[oci://]host/repo[:tag][@digest]` or `oci-layout:DIR[:tag][@digest]`. */
export function parseReference(text: string): Reference {
  const invalid = (problem: string): Failure =>
    new Failure("InvalidSpec", `${JSON.stringify(text)} is not a valid reference: ${problem}`, {
      permanent: true,
    });
  const isLayout = text.startsWith(LAYOUT_SCHEME);
  const rest = isLayout ? text.slice(LAYOUT_SCHEME.length) : text.replace(/^oci:\/\//, "");
  if (!isLayout && rest.includes("://"))
    throw invalid("write oci://host/repo:tag; --insecure selects plain HTTP");

  const [named, digest] = splitSuffix(rest, "@");
  const [name, tag] = splitSuffix(named, ":");
  if (digest !== undefined && !Digest.safeParse(digest).success) {
    throw invalid("a digest is sha256: and 64 lower-case hex digits");
  }
  if (isLayout && name === "") throw invalid("it names no folder; write oci-layout:DIR[:tag]");
  const location: Location = isLayout
    ? { kind: "layout", folder: name }
    : parseRegistryLocation(name, text, invalid);
  const problem = tag === undefined ? undefined : tagProblem(tag);
  if (problem) throw invalid(problem);
  return { ...location, tag, digest };
}

export function tagProblem(tag: string): string | undefined {
  if (Tag.safeParse(tag).success) return undefined;
  return tag.includes("+")
    ? `a tag cannot contain "+"; write ${tag.replaceAll("+", "_")}, as Helm does`
    : "a tag is 1 to 128 letters, digits, '.', '_' and '-', and does not start with '.' or '-'";
}

/** Splits at the first separator after the last slash. */
function splitSuffix(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator, Math.max(text.lastIndexOf("/"), text.lastIndexOf("\\")) + 1);
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}

function parseRegistryLocation(
  name: string,
  text: string,
  invalid: (why: string) => Failure,
): RegistryLocation {
  const [first = "", ...path] = name.split("/");
  // Require an explicit host. Docker reads a first word without a dot as a Docker Hub user, so a typing error would
  // publish the bundle there.
  const looksLikeHost = text.startsWith("oci://") || /[.:]/.test(first) || first === "localhost";
  if (path.length === 0 || !looksLikeHost || !HOST.test(first) || !URL.canParse(`https://${first}`)) {
    throw invalid("it needs a registry and a repository, as in oci://registry.example/addons/cni:1.0.0");
  }
  if (path.join("/").length > 255 || !path.every((component) => PATH_COMPONENT.test(component))) {
    throw invalid("a repository is up to 255 lower-case letters and digits, joined by '/', '.', '_' or '-'");
  }
  const host = normalHost(first);
  const library = host === DOCKER_HUB && path.length === 1 ? ["library"] : [];
  return { kind: "registry", host, repository: [...library, ...path].join("/") };
}

/** Parses the registry argument of `bundle login`, with or without a scheme. */
export function parseHost(text: string): string {
  const host = text.replace(/^(oci|https?):\/\//, "").replace(/\/(v[12]\/?)?$/, "");
  if (HOST.test(host) && URL.canParse(`https://${host}`)) return normalHost(host);
  throw new Failure(
    "InvalidSpec",
    `${JSON.stringify(text)} is not a registry; write its host alone, as in registry.example:5000`,
  );
}

/** Normalizes a host to lower case, and Docker Hub's aliases to `docker.io`. */
export function normalHost(host: string): string {
  const lower = host.toLowerCase();
  return ["index.docker.io", "registry-1.docker.io"].includes(lower) ? DOCKER_HUB : lower;
}

export function formatReference(reference: Reference): string {
  const name =
    reference.kind === "layout"
      ? `${LAYOUT_SCHEME}${reference.folder}`
      : `oci://${reference.host}/${reference.repository}`;
  return name + (reference.tag ? `:${reference.tag}` : "") + (reference.digest ? `@${reference.digest}` : "");
}

/** Returns the reference's digest if it has one, and otherwise its tag. */
export function versionOf(reference: Reference): string {
  return reference.digest ?? reference.tag ?? DEFAULT_TAG;
}

export function isDigest(version: string): boolean {
  return version.startsWith("sha256:");
}

import { posix } from "node:path";
import { type FileTree, sortedFiles } from "../../schemas/file-tree.ts";
import { valueAt } from "../base/json.ts";
import { isManifestPath } from "../manifest/classify.ts";
import type { ParsedObject } from "../manifest/objects.ts";
import type { Problem } from "../manifest/problem.ts";

const ENV_FILE = /^\.env(rc|\.(?!example$|sample$|template$|dist$).+)?$/i;
const KEY_STORE = /\.(p12|pfx|jks)$/i;
// The pattern requires key data after the header, so that documentation of the format does not match.
const PRIVATE_KEY =
  /-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY( BLOCK)?-----[^]{0,200}?[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1[A-Z0-9]{50}/;

function keyLine(data: Uint8Array): number | undefined {
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "latin1";
  if (!["PRIVATE KEY", "AGE-SECRET-KEY-"].some((mark) => bytes.includes(mark, 0, encoding))) return undefined;
  const text = bytes.toString(encoding);
  const at = text.search(PRIVATE_KEY);
  return at < 0 ? undefined : text.slice(0, at).split("\n").length;
}

/**
 * Reports files that may contain secrets. A private key in a manifest is only a warning, because some add-ons ship
 * a dummy key on purpose. A separate key file is almost always a mistake, so it is an error.
 */
export function findSecretFiles(tree: FileTree, objects: ParsedObject[]): Problem[] {
  const risk = "anyone who can pull the bundle could read it, so";
  const manifests = new Set(objects.map(({ place }) => place.file));
  const inFiles = sortedFiles(tree).flatMap(([file, { data }]): Problem[] => {
    const name = posix.basename(file);
    const line = keyLine(data);
    if (line === undefined && !ENV_FILE.test(name) && !KEY_STORE.test(name)) {
      // A file such as `prod.env` is only a warning, because Kustomize also reads harmless settings from such
      // files.
      return /\.env$/i.test(name)
        ? [
            {
              severity: "warning",
              rule: "secret-file",
              file,
              message: `this file may contain secrets; ${risk} check it`,
            },
          ]
        : [];
    }
    const isManifest = isManifestPath(file) && manifests.has(file);
    const finding = ENV_FILE.test(name) ? "this is a .env file" : "this file contains a private key";
    const message = `${finding}; ${risk} ${isManifest ? "make it a variable" : "list it in .bundleignore"}`;
    return [{ severity: isManifest ? "warning" : "error", rule: "secret-file", file, line, message }];
  });
  const inSecrets = objects
    .filter(({ object }) => object.kind === "Secret")
    .filter(({ object }) =>
      Object.values(valueAt(object, "data") ?? {}).some(
        (value) => typeof value === "string" && keyLine(Buffer.from(value, "base64")),
      ),
    )
    .map(({ place }): Problem => ({
      severity: "warning",
      rule: "secret-file",
      ...place,
      message: `this Secret contains a private key; ${risk} make it a variable`,
    }));
  return [...inFiles, ...inSecrets];
}

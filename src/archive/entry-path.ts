import { Failure } from "../base/failure.ts";

const MAX_PATH_BYTES = 1024;

/** Returns why a path is not allowed in an archive, or undefined if it is allowed. Flux rejects the same names. */
export function pathProblem(path: string): string | undefined {
  if (path.startsWith("/") || /^[a-zA-Z]:(\/|$)/.test(path)) return "is an absolute path";
  if (path.split("/").includes("..")) return "leaves the folder";
  if (path.includes("../")) return 'has a folder whose name ends in ".."';
  if (path.includes("\\")) return "has a backslash in its name";
  if (/\p{Cc}/u.test(path)) return "has a control character in its name";
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) return `has a path longer than ${MAX_PATH_BYTES} bytes`;
  return undefined;
}

export function unsafeEntry(name: string, problem: string): Failure {
  const shown = JSON.stringify(name.length > 200 ? `${name.slice(0, 200)}…` : name);
  return new Failure(
    "InvalidArchive",
    `the archive entry ${shown} ${problem}, so nothing was unpacked; pack the artifact again without it`,
    { permanent: true },
  );
}

/** Validates an entry's path and returns it without `.` and empty segments. The root is the empty string. */
export function safeEntryPath(name: string): string {
  const problem = pathProblem(name);
  if (problem) throw unsafeEntry(name, problem);
  return name
    .split("/")
    .filter((segment) => segment !== "" && segment !== ".")
    .join("/");
}

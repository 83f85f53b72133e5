import { spawn } from "node:child_process";
import { access, constants, mkdtemp, rm } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { replaceFolder } from "../archive/folder.ts";
import { Semaphore, startTimer } from "../base/concurrency.ts";
import { onDisk } from "../base/disk.ts";
import { Failure, messageOf } from "../base/failure.ts";
import { limitExceeded } from "../base/limits.ts";

export type ProgramName = "helm" | "kustomize";

export interface Run {
  program: ProgramName;
  /** Paths in the arguments are relative to the root of `files`. */
  args: string[];
  files: FileTree;
  /** A description of what is being built, for messages. */
  subject: string;
}

const MAX_ERROR_LENGTH = 4000;
const PROCESS_SLOTS = new Semaphore(Math.max(2, availableParallelism()));

/**
 * Runs a program on a temporary copy of the files, without this process's environment variables, and returns its
 * standard output. If `signal` aborts, the program is killed and the copy is removed before the promise rejects.
 */
export async function runProgram(run: Run, limits: Limits, signal?: AbortSignal): Promise<string> {
  const executable = await locate(run);
  return inProcessSlot(signal, async () => {
    const scratch = await onDisk("create a temporary folder", () =>
      mkdtemp(join(tmpdir(), "kubebundle-build-")),
    );
    try {
      await replaceFolder(join(scratch, "files"), run.files);
      return await capture(executable, run, scratch, limits, signal);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
}

/** An abort ends the wait for a slot immediately. After `work` has started, it must handle the abort itself. */
function inProcessSlot<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stopWaiting = (): void => reject(signal?.reason as Error);
    signal?.addEventListener("abort", stopWaiting);
    PROCESS_SLOTS.take(() => {
      signal?.removeEventListener("abort", stopWaiting);
      signal?.throwIfAborted();
      return work();
    }).then(resolve, reject);
  });
}

async function locate({ program, subject }: Run): Promise<string> {
  const variable = `KUBEBUNDLE_${program.toUpperCase()}`;
  const configuredPath = process.env[variable];
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  for (const path of configuredPath ? [configuredPath] : folders.map((folder) => join(folder, program))) {
    if (
      await access(path, constants.X_OK).then(
        () => true,
        () => false,
      )
    )
      return resolve(path);
  }
  const where = configuredPath ? `is not at ${configuredPath}` : "is not on PATH";
  throw new Failure(
    "ProgramMissing",
    `${subject} needs the program ${program}, which ${where}; install it, or set ${variable} to its path`,
  );
}

function capture(
  executable: string,
  { program, args, subject }: Run,
  scratch: string,
  limits: Limits,
  signal: AbortSignal | undefined,
): Promise<string> {
  return new Promise((done, fail) => {
    signal?.throwIfAborted();
    const cwd = join(scratch, "files");
    const child = spawn(executable, args, {
      cwd,
      env: { HOME: scratch, TMPDIR: scratch },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let stopReason: Error | undefined;
    const stop = (reason: Error): void => {
      stopReason ??= reason;
      child.kill("SIGKILL");
      // A subprocess of the program could keep these pipes open.
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const abort = (): void => stop(signal?.reason as Error);
    signal?.addEventListener("abort", abort);
    // A timeout is not a permanent failure, because a busy machine may be the cause.
    const timer = startTimer(limits.buildTime * 1000, () =>
      stop(new Failure("LimitExceeded", limitExceeded(limits, "buildTime", `building ${subject}`).message)),
    );
    const output: Buffer[] = [];
    let size = 0;
    let errors = "";
    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > limits.buildOutput) stop(limitExceeded(limits, "buildOutput", `the output of ${subject}`));
      else output.push(chunk);
    });
    child.stderr
      .setEncoding("utf8")
      .on("data", (text: string) => (errors = (errors + text).slice(-MAX_ERROR_LENGTH)));
    child.on("error", (error) =>
      stop(new Failure("ProgramMissing", `${program} cannot be run: ${messageOf(error)}; install it again`)),
    );
    child.on("close", (code, exitSignal) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (stopReason) return fail(stopReason);
      if (code === 0) return done(Buffer.concat(output).toString());
      const details = errors
        .replace(/^[^]*?^Error: /m, "")
        .replace(/^Use --debug.*/m, "")
        .replaceAll(`${cwd}/`, "")
        .replaceAll(/\s+/g, " ")
        .trim();
      fail(
        new Failure(
          "InvalidManifest",
          `${program} cannot build ${subject}: ${details || `the process exited with ${exitSignal ?? code ?? ""}`}`,
          { permanent: !exitSignal },
        ),
      );
    });
  });
}

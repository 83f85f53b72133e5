import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { basename } from "node:path";
import { Hopeless, until } from "./until.ts";

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string | Uint8Array;
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end, whatever its exit code. */
export async function run(
  file: string,
  args: string[],
  { env, cwd, input = "" }: RunOptions = {},
): Promise<Finished> {
  const child = spawn(file, args, {
    env: { ...process.env, ...env },
    cwd,
    timeout: 180_000,
    killSignal: "SIGKILL",
  });
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
  child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
  child.stdin.on("error", () => undefined).end(input);
  const [code] = (await once(child, "close")) as [number | null];
  return { code, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() };
}

/** Runs a program that must succeed, and gives its stdout. */
export async function output(file: string, args: string[], options: RunOptions = {}): Promise<string> {
  const { code, stdout, stderr } = await run(file, args, options);
  if (code !== 0)
    throw new Error(`${basename(file)} ${args.join(" ")} exited with ${String(code)}:\n${stderr}`);
  return stdout;
}

const MAX_LOG_LENGTH = 4 * 1024 * 1024;

/** A program in the background, which cannot outlive this process. */
export class Daemon {
  /** The end of its stdout and stderr. */
  log = "";
  /** Gives its exit code. */
  readonly ended: Promise<number | null>;
  readonly #name: string;
  readonly #child: ChildProcess;

  constructor(file: string, args: string[], { env, cwd }: RunOptions = {}) {
    this.#name = basename(file);
    // In a process group of its own, so that Ctrl-C reaches only us and we stop things in order.
    this.#child = spawn(file, args, {
      env: { ...process.env, ...env },
      cwd,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => {
        this.log += text;
        if (this.log.length > 2 * MAX_LOG_LENGTH) this.log = this.log.slice(-MAX_LOG_LENGTH);
      });
    }
    // The guard's stdin closes when we die, even by SIGKILL. A line on it means that the program ended first.
    const guard = spawn("/bin/sh", ["-c", 'read -r _ || kill -9 "$0"', String(this.#child.pid)], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    guard.stdin.on("error", () => undefined);
    this.ended = once(this.#child, "close").then(
      ([code]) => code as number | null,
      () => null,
    );
    void this.ended.then(() => guard.stdin.end("\n"));
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get isRunning(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Waits for `check`, and fails with the log if the program ends first. */
  ready<T>(check: () => T | Promise<T>): Promise<Exclude<T, false | undefined | null>> {
    const checkWhileRunning = (): T | Promise<T> => {
      if (!this.isRunning) throw new Hopeless(`${this.#name} ended:\n${this.log.slice(-4000)}`);
      return check();
    };
    return until(`${this.#name} to be ready`, checkWhileRunning, 120_000);
  }

  stop(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    this.#child.kill(signal);
    return this.ended;
  }
}

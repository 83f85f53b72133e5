// Runs rendering and linting in a worker thread, so that parsing a large bundle does not block the main thread.
// `inThread` sends a Request, the thread runs it with `runTask` (`tasks.ts`) and replies with an Answer.

import { deserialize } from "node:v8";
import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import type { Reason } from "../../schemas/api/reasons.ts";
import { mapYielding } from "../base/concurrency.ts";
import { codeOf, Failure } from "../base/failure.ts";
import type { TASKS } from "./tasks.ts";

type Tasks = typeof TASKS;

export interface Request {
  name: keyof Tasks;
  args: unknown[];
  /** Replaces the task's last argument, an AbortSignal, which cannot be sent to a thread. Any message means abort. */
  abortPort?: MessagePort;
}

/**
 * The objects of a result are serialized one by one, because deserializing all at once would block the main thread.
 */
export type Answer =
  | { result: object; objects: Uint8Array[] | undefined }
  | { failure: { reason: Reason; message: string; permanent: boolean } };

let entry: URL | undefined;
let spare: Worker | undefined;

/** Sets the thread's entry file, which only the CLI knows. Without this call, tasks run on the caller's thread. */
export function enableThreads(file: URL): void {
  entry = file;
}

/** Starts a thread early, so that it loads its code while the main thread is still loading. */
export function warmThread(): void {
  if (!entry || spare) return;
  spare = new Worker(entry).once("error", () => (spare = undefined));
  spare.unref();
}

/**
 * Runs a task in a new thread. The thread ends with the task, which releases all of its memory.
 * The last argument may be an AbortSignal. An aborted task kills its child processes and removes its temporary files,
 * and then the promise rejects with the signal's reason.
 */
export async function inThread<Name extends keyof Tasks>(
  name: Name,
  ...args: Parameters<Tasks[Name]>
): Promise<Awaited<ReturnType<Tasks[Name]>>> {
  type Result = Awaited<ReturnType<Tasks[Name]>>;
  const signal = args.find((arg): arg is AbortSignal => arg instanceof AbortSignal);
  signal?.throwIfAborted();
  if (!entry) return (await (await import("./tasks.ts")).runTask({ name, args })) as Result;
  const worker = spare ?? new Worker(entry);
  spare = undefined;
  worker.ref();
  // `terminate` would leave the child processes and temporary files behind, so an abort asks the task to stop.
  const { port1, port2: abortPort } = new MessageChannel();
  const abort = (): void => port1.postMessage("abort");
  signal?.addEventListener("abort", abort);
  const request: Request = signal ? { name, args: args.slice(0, -1), abortPort } : { name, args };
  worker.postMessage(request, signal && [abortPort]);
  const answer = await answerOf(worker).finally(() => {
    signal?.removeEventListener("abort", abort);
    port1.close();
    void worker.terminate();
    signal?.throwIfAborted();
  });
  if ("failure" in answer) throw new Failure(answer.failure.reason, answer.failure.message, answer.failure);
  const { result, objects } = answer;
  if (!objects) return result as Result;
  return { ...result, objects: await mapYielding(objects, (bytes): unknown => deserialize(bytes)) } as Result;
}

function answerOf(worker: Worker): Promise<Answer> {
  const noMemory =
    "there is not enough memory to parse the bundle; give the process more memory, or split the bundle";
  return new Promise((resolve, reject) => {
    worker
      .once("message", resolve)
      .once("messageerror", reject)
      .once("error", (error: Error) =>
        reject(codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? new Failure("LimitExceeded", noMemory) : error),
      )
      .once("exit", (code) =>
        reject(new Error(`the parsing thread exited with code ${code} before it returned a result`)),
      );
  });
}

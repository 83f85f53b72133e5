// The entry point of a worker thread. It runs one task from src/worker, and posts the result or the failure.

import { serialize } from "node:v8";
import { parentPort } from "node:worker_threads";
import { Failure } from "../src/base/failure.ts";
import type { Answer, Request } from "../src/worker/run.ts";
import { runTask } from "../src/worker/tasks.ts";

async function handleRequest(request: Request): Promise<Answer> {
  try {
    const { objects, ...result }: { objects?: unknown[] } = await runTask(request);
    return { result, objects: objects?.map((object) => serialize(object)) };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { failure: { reason: error.reason, message: error.message, permanent: error.permanent } };
  }
}

parentPort?.once(
  "message",
  (request: Request) => void handleRequest(request).then((answer) => parentPort?.postMessage(answer)),
);

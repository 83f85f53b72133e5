import { setMaxListeners } from "node:events";
import type { MessagePort } from "node:worker_threads";
import { analyze } from "../lint/analyze.ts";
import { render } from "../render/render.ts";
import { summarizeBundle } from "../render/summary.ts";
import type { Request } from "./run.ts";

/** The functions that can run in a worker thread. Each takes plain data, followed by an optional AbortSignal. */
export const TASKS = { render, summarizeBundle, analyze };

export async function runTask({ name, args, abortPort }: Request): Promise<object> {
  const task = TASKS[name] as (...given: unknown[]) => object;
  return await Promise.resolve(abortPort ? task(...args, signalFrom(abortPort)) : task(...args));
}

function signalFrom(port: MessagePort): AbortSignal {
  const controller = new AbortController();
  // Every helm or kustomize process of the task listens to this signal.
  setMaxListeners(0, controller.signal);
  port.once("message", () => controller.abort());
  return controller.signal;
}

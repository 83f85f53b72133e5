import { analyze } from "../lint/analyze.ts";
import { render } from "../render/render.ts";
import type { Request } from "./run.ts";

/** The work that can move to another thread: functions over plain data. */
export const TASKS = { render, review: analyze };

export function runTask({ name, args }: Request): Promise<object> {
  return (TASKS[name] as (...given: typeof args) => Promise<object>)(...args);
}

import { render } from "./render.ts";
import { review } from "./review.ts";
import type { Request } from "./threads.ts";

/** The work that can move to another thread: functions over plain data. */
export const TASKS = { render, review };

export function runTask({ name, args }: Request): Promise<object> {
  return (TASKS[name] as (...given: typeof args) => Promise<object>)(...args);
}

const MAX_REMEMBERED = 10_000;

/**
 * Measures the time since a wait last moved. Only a state that has not been seen before counts as progress,
 * so a DaemonSet that rolls for hours never runs out of time, and a pod that keeps crashing does.
 */
export class Patience {
  readonly #seen = new Set<string>();
  #input = "";
  #movedAtMs = 0;

  /** Starts afresh for other input, and after a pass with nothing awaited. */
  stalledForMs(input: string, awaited: string[], nowMs: number): number {
    if (input !== this.#input || awaited.length === 0) this.#seen.clear();
    this.#input = input;
    const news = [String(awaited.length), ...awaited].filter((state) => !this.#seen.has(state));
    if (news.length > 0) this.#movedAtMs = nowMs;
    if (this.#seen.size > MAX_REMEMBERED) this.#seen.clear();
    for (const state of news) this.#seen.add(state);
    return nowMs - this.#movedAtMs;
  }
}

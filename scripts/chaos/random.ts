import { createHash } from "node:crypto";

/** A deterministic random number generator: the same seed returns the same sequence. */
export class SeededRandom {
  readonly #seed: string;
  #counter = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(limit: number): number {
    return createHash("sha256").update(`${this.#seed} ${this.#counter++}`).digest().readUInt32BE() % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  /**
   * Returns a function that draws the items in random order. No item repeats until all have been drawn, so
   * that a short run includes every item.
   */
  shuffled<T>(items: readonly T[]): () => T {
    const remaining: T[] = [];
    return () => {
      if (remaining.length === 0) remaining.push(...items);
      return remaining.splice(this.below(remaining.length), 1)[0] as T;
    };
  }
}

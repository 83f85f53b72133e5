import { createHash } from "node:crypto";

/** The same seed gives the same throws. */
export class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(limit: number): number {
    return createHash("sha256").update(`${this.#seed} ${this.#throws++}`).digest().readUInt32BE() % limit;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  /** Gives each card once before any comes again, so that a short run misses none. */
  dealer<T>(cards: readonly T[]): () => T {
    const left: T[] = [];
    return () => {
      if (left.length === 0) left.push(...cards);
      return left.splice(this.below(left.length), 1)[0] as T;
    };
  }
}

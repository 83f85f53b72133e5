/**
 * Records which objects each resource read in its last reconcile, so that a change enqueues only the resources that
 * read the object.
 */
export class WatchIndex {
  readonly #dependents = new Map<string, Set<string>>();
  readonly #inputs = new Map<string, Set<string>>();

  add(dependent: string, input: string): void {
    this.#dependents.set(input, (this.#dependents.get(input) ?? new Set<string>()).add(dependent));
    this.#inputs.set(dependent, (this.#inputs.get(dependent) ?? new Set<string>()).add(input));
  }

  clear(dependent: string): void {
    for (const input of this.#inputs.get(dependent) ?? []) {
      const dependents = this.#dependents.get(input);
      dependents?.delete(dependent);
      if (dependents?.size === 0) this.#dependents.delete(input);
    }
    this.#inputs.delete(dependent);
  }

  dependentsOf(input: string): string[] {
    return [...(this.#dependents.get(input) ?? [])];
  }
}

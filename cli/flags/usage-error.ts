/** Flags that do not go together. The command exits with 2. */
export class UsageError extends Error {}

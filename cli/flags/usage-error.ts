/** The command was called with invalid arguments or conflicting flags. It exits with 2. */
export class UsageError extends Error {}

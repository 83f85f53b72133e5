// The package's main export. Everything exported here must keep working in every newer kubebundle version.
export { Failure } from "./base/failure.ts";
export { pack, type PackOptions, type PackResult } from "./operations/pack.ts";
export { pull, type PullOptions, type PullResult } from "./operations/pull.ts";
export { push, type PushOptions, type PushResult } from "./operations/push.ts";
export { verify, type VerifyResult } from "./operations/signing.ts";
export type { Trust } from "./signature/verify.ts";

// The package's main export. Whatever is exported here must keep working in every later release.
export { Failure } from "./failure.ts";
export { pack, type PackOptions, type PackResult } from "./release/pack.ts";
export { pull, type PullOptions, type PullResult } from "./release/pull.ts";
export { push, type PushOptions, type PushResult } from "./release/push.ts";
export { verify, type VerifyResult } from "./release/signing.ts";
export type { Trust } from "./signature/verify.ts";

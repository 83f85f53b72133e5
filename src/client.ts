// The package's export for consumers. Whatever is exported here must keep working in every later release.
export type { Artifact } from "../schemas/api/bundle.ts";
export type { FileTree } from "../schemas/file-tree.ts";
export {
  type BundleClient,
  connect,
  type ConnectOptions,
  type Revision,
  type WaitOptions,
} from "./client/client.ts";
export { type Provision, provision, type ProvisionOptions } from "./client/provision.ts";
export { Failure } from "./base/failure.ts";

// The `kubebundle/client` export. Everything exported here must keep working in every newer kubebundle version.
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

import { textAt } from "../json.ts";
import { toKubernetesVersion } from "../range.ts";
import type { KubeApi } from "./api.ts";

export async function askVersion(api: KubeApi): Promise<string | undefined> {
  return toKubernetesVersion(textAt(await api.getRecent("/version"), "gitVersion"));
}

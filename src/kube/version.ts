import { textAt } from "../json.ts";
import type { KubeApi } from "./api.ts";

/** As `v1.34.3`, from whatever a provider reports, such as `1.31` or `v1.31.2-eks-7f9249a`. */
export function toKubernetesVersion(text: string | undefined): string | undefined {
  const [, major, minor = "", patch = "0"] = /^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?/.exec(text ?? "") ?? [];
  return major && `v${Number(major)}.${Number(minor)}.${Number(patch)}`;
}

export async function askVersion(api: KubeApi): Promise<string | undefined> {
  return toKubernetesVersion(textAt(await api.send({ path: "/version" }), "gitVersion"));
}

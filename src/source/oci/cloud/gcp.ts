import { numberAt, textAt } from "../../../base/json.ts";
import { callCloud, type CloudProvider, required } from "./provider.ts";

export const gcp: CloudProvider = {
  hosts: /^(([a-z0-9-]+\.)?gcr\.io|[a-z0-9-]+-docker\.pkg\.dev)$/,
  async login(_registry, env) {
    const server = env.GCE_METADATA_HOST ?? "metadata.google.internal";
    const answer = await callCloud(
      `http://${server}/computeMetadata/v1/instance/service-accounts/default/token`,
      { headers: { "metadata-flavor": "Google" } },
    );
    const password = required(textAt(answer, "access_token"), "the metadata server's token");
    return {
      username: "oauth2accesstoken",
      password,
      lifetimeMs: (numberAt(answer, "expires_in") ?? 0) * 1000,
    };
  },
};

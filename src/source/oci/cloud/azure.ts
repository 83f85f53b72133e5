import { textAt } from "../../../base/json.ts";
import { callCloud, type CloudProvider, readTokenFile, required } from "./provider.ts";

/** An ACR refresh token is valid for three hours. */
const LIFETIME_MS = 3 * 3_600_000;

export const azure: CloudProvider = {
  hosts: /^[a-z0-9-]+\.azurecr\.(io|cn|us)$/,
  async login(registry, env) {
    const setting = (name: string): string => required(env[name], `the variable ${name}`);
    const tenant = setting("AZURE_TENANT_ID");
    const issued = await callCloud(
      `${setting("AZURE_AUTHORITY_HOST").replace(/\/$/, "")}/${tenant}/oauth2/v2.0/token`,
      {
        form: {
          grant_type: "client_credentials",
          client_id: setting("AZURE_CLIENT_ID"),
          client_assertion: await readTokenFile(env, "AZURE_FEDERATED_TOKEN_FILE"),
          client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
          scope: "https://containerregistry.azure.net/.default",
        },
      },
    );
    const form = {
      grant_type: "access_token",
      service: registry.host,
      tenant,
      access_token: required(textAt(issued, "access_token"), "the authority's token"),
    };
    const password = required(
      textAt(await callCloud(`${registry.origin}/oauth2/exchange`, { form }), "refresh_token"),
      "the registry's token",
    );
    return { username: "00000000-0000-0000-0000-000000000000", password, lifetimeMs: LIFETIME_MS };
  },
};

import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, it } from "vitest";
import { CloudLogins } from "../../../src/source/oci/cloud/logins.ts";
import { useBed } from "../../support/files.ts";
import { mockServer } from "../../support/servers.ts";

// Every endpoint is a mock on loopback.
const bed = useBed();
const tokenFile = join(bed.files({ token: "projected\n" }), "token");

/** Answers by path. A handler that gives nothing refuses the request. */
async function cloud(handlers) {
  const seen = [];
  const host = await mockServer(bed, async (request, response) => {
    seen.push(request.url);
    const answer = handlers[request.url]?.(
      request.headers,
      Object.fromEntries(new URLSearchParams(await text(request))),
    );
    response.writeHead(answer ? 200 : 403).end(JSON.stringify(answer || { error: "denied" }));
  });
  return { host, seen };
}

it.each([
  [
    "a role for the ServiceAccount",
    () => ({ AWS_ROLE_ARN: "arn:role", AWS_WEB_IDENTITY_TOKEN_FILE: tokenFile }),
  ],
  [
    "Pod Identity",
    (host) => ({
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://${host}/pod`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: tokenFile,
    }),
  ],
])("logs in to ECR with %s, once", async (_name, identity) => {
  const keys = { AccessKeyId: "KEYID", SecretAccessKey: "secret" };
  const { host, seen } = await cloud({
    "/sts": (_headers, form) =>
      form.WebIdentityToken === "projected" &&
      form.RoleArn === "arn:role" && {
        AssumeRoleWithWebIdentityResponse: {
          AssumeRoleWithWebIdentityResult: { Credentials: { ...keys, SessionToken: "session" } },
        },
      },
    "/pod": (headers) => headers.authorization === "projected" && { ...keys, Token: "session" },
    "/ecr": (headers) =>
      /^AWS4-HMAC-SHA256 Credential=KEYID\/\d{8}\/eu-west-1\/ecr\/aws4_request/.test(headers.authorization) &&
      headers["x-amz-security-token"] === "session" && {
        authorizationData: [
          { authorizationToken: btoa("AWS:pass:word"), expiresAt: Date.now() / 1000 + 43_200 },
        ],
      },
  });
  const source = new CloudLogins({
    ...identity(host),
    AWS_ENDPOINT_URL_STS: `http://${host}/sts`,
    AWS_ENDPOINT_URL_ECR: `http://${host}/ecr`,
  }).sourceFor("aws", false);
  for (let times = 0; times < 2; times++) {
    expect(await source({ host: "123456789012.dkr.ecr.eu-west-1.amazonaws.com" })).toEqual({
      kind: "password",
      username: "AWS",
      password: "pass:word",
    });
  }
  expect(seen).toHaveLength(2);
});

it("logs in to ACR, and names what is missing or refused", async () => {
  const { host } = await cloud({
    "/tenant/oauth2/v2.0/token": (_headers, form) =>
      form.client_assertion === "projected" && form.client_id === "client" && { access_token: "entra" },
    "/oauth2/exchange": (_headers, form) =>
      form.access_token === "entra" && form.tenant === "tenant" && { refresh_token: "refresh" },
  });
  const env = {
    AZURE_AUTHORITY_HOST: `http://${host}/`,
    AZURE_TENANT_ID: "tenant",
    AZURE_CLIENT_ID: "client",
    AZURE_FEDERATED_TOKEN_FILE: tokenFile,
  };
  const login = (changes) => new CloudLogins({ ...env, ...changes }).sourceFor("azure", true)({ host });
  expect(await login()).toMatchObject({
    username: "00000000-0000-0000-0000-000000000000",
    password: "refresh",
  });
  await expect(login({ AZURE_CLIENT_ID: "other" })).rejects.toThrow(/answered 403 denied/);
  await expect(login({ AZURE_TENANT_ID: undefined })).rejects.toThrow(/AZURE_TENANT_ID is missing/);
});

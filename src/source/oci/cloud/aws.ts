import aws4 from "aws4";
import { numberAt, objectsAt, textAt, valueAt } from "../../../base/json.ts";
import { callCloud, type CloudProvider, type Environment, readTokenFile, required } from "./provider.ts";

const ECR = /^\d{12}\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.(amazonaws\.com(?:\.cn)?|on\.aws)$/;

export const aws: CloudProvider = {
  hosts: ECR,
  async login(registry, env) {
    const region = required(ECR.exec(registry.hostname)?.[1] ?? env.AWS_REGION, "the variable AWS_REGION");
    const domain = region.startsWith("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    const keys = await sessionKeys(env.AWS_ENDPOINT_URL_STS ?? `https://sts.${region}.${domain}`, env);
    const endpoint = new URL(env.AWS_ENDPOINT_URL_ECR ?? `https://api.ecr.${region}.${domain}`);
    const headers = {
      "content-type": "application/x-amz-json-1.1",
      "x-amz-target": "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
    };
    const signed = aws4.sign(
      {
        host: endpoint.host,
        path: endpoint.pathname,
        method: "POST",
        service: "ecr",
        region,
        headers,
        body: "{}",
      },
      keys,
    );
    const texts = Object.entries(signed.headers ?? {}).map(([name, value]): [string, string] => [
      name,
      String(value),
    ]);

    const [granted] = objectsAt(
      await callCloud(endpoint.href, { headers: Object.fromEntries(texts), body: "{}" }),
      "authorizationData",
    );
    const login = Buffer.from(
      required(textAt(granted, "authorizationToken"), "ECR's token"),
      "base64",
    ).toString();
    return {
      username: "AWS",
      password: login.slice(login.indexOf(":") + 1),
      lifetimeMs: (numberAt(granted, "expiresAt") ?? 0) * 1000 - Date.now(),
    };
  },
};

/** Gets temporary AWS credentials through IAM roles for service accounts, or otherwise through EKS Pod Identity. */
async function sessionKeys(sts: string, env: Environment): Promise<aws4.Credentials> {
  let keys: unknown;
  if (env.AWS_ROLE_ARN) {
    const WebIdentityToken = await readTokenFile(env, "AWS_WEB_IDENTITY_TOKEN_FILE");
    const form = {
      Action: "AssumeRoleWithWebIdentity",
      Version: "2011-06-15",
      RoleArn: env.AWS_ROLE_ARN,
      RoleSessionName: "kubebundle",
      WebIdentityToken,
    };
    keys = valueAt(
      await callCloud(sts, { form }),
      "AssumeRoleWithWebIdentityResponse",
      "AssumeRoleWithWebIdentityResult",
      "Credentials",
    );
  } else {
    const agent = required(
      env.AWS_CONTAINER_CREDENTIALS_FULL_URI,
      "the variable AWS_ROLE_ARN or AWS_CONTAINER_CREDENTIALS_FULL_URI",
    );
    keys = await callCloud(agent, {
      headers: { authorization: await readTokenFile(env, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") },
    });
  }
  return {
    accessKeyId: required(textAt(keys, "AccessKeyId"), "the session's key"),
    secretAccessKey: required(textAt(keys, "SecretAccessKey"), "the session's secret"),
    sessionToken: textAt(keys, "SessionToken") ?? textAt(keys, "Token"),
  };
}

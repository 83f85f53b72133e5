import * as z from "zod";

// Go tools write absent values as null or "".
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);

export const KubeconfigCluster = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": text,
  "proxy-url": text,
});
export type KubeconfigCluster = z.infer<typeof KubeconfigCluster>;

export const KubeconfigUser = z.object({
  token: text,
  tokenFile: text,
  "token-file": text,
  username: text,
  password: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  as: text,
  "as-uid": text,
  "as-groups": z.array(z.string()).nullish(),
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
  exec: z.looseObject({ command: z.string() }).nullish(),
  "auth-provider": z.looseObject({ name: z.string() }).nullish(),
});
export type KubeconfigUser = z.infer<typeof KubeconfigUser>;

const KubeconfigContext = z.object({ cluster: text, user: text, namespace: text });

export const Kubeconfig = z.object({
  "current-context": text,
  clusters: z.array(z.object({ name: z.string(), cluster: KubeconfigCluster })).nullish(),
  users: z.array(z.object({ name: z.string(), user: KubeconfigUser.nullish() })).nullish(),
  contexts: z.array(z.object({ name: z.string(), context: KubeconfigContext })).nullish(),
});
export type Kubeconfig = z.infer<typeof Kubeconfig>;

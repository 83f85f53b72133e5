import * as z from "zod";

const DockerAuth = z.looseObject({
  auth: z.string().optional(),
  username: z.string().optional(),
  password: z.string().optional(),
  identitytoken: z.string().optional(),
  registrytoken: z.string().optional(),
});
export type DockerAuth = z.infer<typeof DockerAuth>;

/** Docker's config.json. Unknown fields are preserved, because `bundle login` writes the file back. */
export const DockerConfig = z.looseObject({
  auths: z.record(z.string(), DockerAuth).nullish(),
  credsStore: z.string().nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
});
export type DockerConfig = z.infer<typeof DockerConfig>;

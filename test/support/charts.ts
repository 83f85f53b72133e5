import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { output } from "../bed/processes.ts";
import { program } from "../bed/programs.ts";

/** The files of a chart. A list of objects becomes a template as it is. */
export function chart(templates, { folder = "", version = "1.0.0", more = "", files = {} } = {}) {
  const all = {
    "Chart.yaml": `apiVersion: v2\nname: agent\nversion: ${version}\n${more}`,
    ...Object.fromEntries(
      Object.entries(templates).map(([name, content]) => [`templates/${name}.yaml`, content]),
    ),
    ...files,
  };
  return Object.fromEntries(
    Object.entries(all).map(([path, content]) => [
      folder + path,
      Array.isArray(content) ? writeYaml(content) : content,
    ]),
  );
}

/** A ConfigMap template whose values are quoted pipelines. */
export function showing(name, pipelines) {
  const lines = Object.entries(pipelines).map(([key, pipeline]) => `  ${key}: {{ ${pipeline} | quote }}\n`);
  return `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n${lines.join("")}`;
}

export async function helm(bed, args, cwd) {
  return output(await program("helm"), args, { env: bed.env, cwd });
}

/** Packages and pushes with the real helm. The Bundle's url is `prefix/agent`. */
export async function helmPush(bed, files, prefix) {
  const folder = bed.files(files);
  const [, archive] = /saved it to: (.*)/.exec(await helm(bed, ["package", "."], folder));
  await helm(bed, ["push", archive, prefix, "--plain-http"]);
}

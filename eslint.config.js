import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

// Which folders of src/ each one may import. Files directly in src/ and schemas/ are open to all of them.
const LIBRARY = {
  oci: [],
  archive: [],
  manifest: [],
  kube: [],
  render: ["manifest", "archive"],
  bundle: ["oci", "archive", "manifest"],
  signature: ["oci"],
  source: ["bundle", "signature", "oci", "archive"],
  release: ["oci", "archive", "manifest", "render", "bundle", "signature"],
  consumer: ["kube", "archive"],
  apply: ["kube", "manifest"],
  clusterapi: ["kube"],
  fleet: ["clusterapi"],
  migrate: ["manifest", "render"],
};
const RECONCILERS = ["bundle", "deployment", "set", "lifecycle"];
const DEVELOPMENT = ["test", "scripts"];

function forbid(files, folders) {
  const regex = `^(\\.\\./)+(${folders.join("|")})/`;
  const message = "This import points the wrong way; see docs/architecture.md.";
  const selector = `ImportExpression[source.value=/${regex.replaceAll("/", "\\u002F")}/]`;
  return {
    files: [files],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex, message }] }],
      "no-restricted-syntax": ["error", { selector, message }],
    },
  };
}

export default defineConfig(
  { ignores: ["dist", ".tools"] },
  js.configs.recommended,
  ts.configs.strict,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["{schemas,src,controller,cli,scripts,test/bed}/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": [
        "error",
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "@typescript-eslint/switch-exhaustiveness-check": [
        "error",
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  forbid("schemas/**", ["src", "controller", "cli", ...DEVELOPMENT]),
  forbid("src/**", ["controller", "cli", ...DEVELOPMENT]),
  ...Object.entries(LIBRARY).map(([folder, allowed]) =>
    forbid(`src/${folder}/**`, [
      ...Object.keys(LIBRARY)
        .filter((other) => other !== folder && !allowed.includes(other))
        .map((other) => `(src/)?${other}`),
      "controller",
      "cli",
      ...DEVELOPMENT,
    ]),
  ),
  forbid("controller/**", ["cli", ...DEVELOPMENT]),
  ...["runtime", ...RECONCILERS].map((folder) =>
    forbid(`controller/${folder}/**`, [
      ...RECONCILERS.filter((other) => other !== folder),
      "cli",
      ...DEVELOPMENT,
    ]),
  ),
  forbid("cli/**", DEVELOPMENT),
);

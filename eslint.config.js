import { relative, resolve, sep } from "node:path";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

// The folders of src/ that each one may import. Every folder may import schemas/ and src/base/.
const LIBRARY = {
  base: [],
  net: [],
  archive: [],
  manifest: [],
  clusterapi: [],
  oci: ["net"],
  kube: ["net"],
  signature: ["oci"],
  bundle: ["oci", "archive", "manifest"],
  render: ["manifest", "archive"],
  lint: ["render", "manifest"],
  worker: ["render", "lint"],
  operations: ["oci", "net", "archive", "manifest", "bundle", "signature", "render", "worker"],
  source: ["oci", "net", "archive", "bundle", "signature"],
  apply: ["kube", "manifest"],
  deploy: ["apply", "kube", "render", "worker", "source", "archive", "manifest"],
  fleet: ["clusterapi"],
  lifecycle: ["clusterapi"],
  status: ["fleet"],
  install: ["kube", "apply", "manifest", "clusterapi", "lifecycle"],
  migrate: ["manifest", "lint"],
  client: ["kube", "net", "archive"],
};
// The folders of controller/ that each one may import. Every folder may import src/.
const SHARED = ["runtime", "clusterapi", "targets"];
const RECONCILERS = ["bundle", "deployment", "set", "lifecycle", "sharding"];
const CONTROLLER = {
  runtime: [],
  clusterapi: ["runtime"],
  targets: ["runtime"],
  notify: ["runtime"],
  ...Object.fromEntries(RECONCILERS.map((folder) => [folder, SHARED])),
  manager: [...SHARED, ...RECONCILERS, "notify", "offline"],
  offline: [...SHARED, ...RECONCILERS, "notify", "manager"],
};
// A top-level folder may import only those before it.
const LAYERS = ["schemas", "src", "controller", "cli", "scripts", "test"];

/** Reports an import that resolves to a folder which the importing file may not use. */
const importDirection = {
  create(context) {
    const folderOf = (path) => relative(import.meta.dirname, path).split(sep);
    const [top, folder] = folderOf(context.filename);
    const check = ({ source }) => {
      if (!source?.value?.startsWith(".")) return;
      const [targetTop, target, ...rest] = folderOf(resolve(context.filename, "..", source.value));
      const allowed = { src: LIBRARY, controller: CONTROLLER }[top]?.[folder];
      const isWrong =
        targetTop === top
          ? allowed && (rest.length === 0 || ![folder, "base", ...allowed].includes(target))
          : LAYERS.indexOf(targetTop) > LAYERS.indexOf(top);
      if (isWrong)
        context.report({
          node: source,
          message: "This import points the wrong way; see docs/architecture.md.",
        });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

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
  {
    files: ["{schemas,src,controller,cli}/**/*.ts"],
    plugins: { project: { rules: { "import-direction": importDirection } } },
    rules: { "project/import-direction": "error", "max-lines": ["error", 400] },
  },
);

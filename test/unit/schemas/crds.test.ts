import { expect, it } from "vitest";
import { parseKnownSpec } from "../../../controller/runtime/known-spec.ts";
import { BundleDeploymentSpec } from "../../../schemas/api/bundle-deployment.ts";
import { RESOURCES, SCHEMA_NUMBER, toCrd } from "../../../schemas/api/crd.ts";
import { shortHash } from "../../../src/base/digest.ts";

function fieldsOf(schema, path) {
  return [
    { path, schema },
    ...Object.entries(schema.properties ?? {}).flatMap(([name, child]) => fieldsOf(child, `${path}.${name}`)),
    ...(schema.items ? fieldsOf(schema.items, `${path}[]`) : []),
  ];
}

const FIELDS = RESOURCES.map(toCrd).flatMap(({ spec }) =>
  fieldsOf(spec.versions[0].schema.openAPIV3Schema, spec.names.kind),
);

// The API server would add a new default to every stored resource, and the controller that is still running would
// then meet a field that it does not know in all of them. Never add to this list.
it("gives no field a default but those of the first release", () => {
  const defaults = FIELDS.filter(({ schema }) => "default" in schema);
  expect(defaults.map(({ path, schema }) => `${path} ${JSON.stringify(schema.default)}`))
    .toMatchInlineSnapshot(`
    [
      "Bundle.spec.interval "5m"",
      "Bundle.spec.timeout "60s"",
      "Bundle.spec.verify.provider "cosign"",
      "Bundle.status {"observedGeneration":-1}",
      "BundleDeployment.spec.provisioner "apply"",
      "BundleDeployment.spec.mode "Reconcile"",
      "BundleDeployment.spec.prune "AfterHealthy"",
      "BundleDeployment.spec.deletionPolicy "Delete"",
      "BundleDeployment.spec.interval "10m"",
      "BundleDeployment.spec.timeout "5m"",
      "BundleDeployment.status {"observedGeneration":-1}",
      "BundleSet.spec.template.spec.provisioner "apply"",
      "BundleSet.spec.template.spec.mode "Reconcile"",
      "BundleSet.spec.template.spec.prune "AfterHealthy"",
      "BundleSet.spec.template.spec.deletionPolicy "Delete"",
      "BundleSet.spec.template.spec.interval "10m"",
      "BundleSet.spec.template.spec.timeout "5m"",
      "BundleSet.spec.onUnselect "Orphan"",
      "BundleSet.spec.lifecycle.timeout "30m"",
      "BundleSet.spec.lifecycle.onTimeout "Proceed"",
      "BundleSet.spec.interval "10m"",
      "BundleSet.status {"observedGeneration":-1}",
    ]
  `);
});

// When the fields change, raise SCHEMA_NUMBER unless that has been done since the last release.
it("has a schema number that matches its fields", () => {
  const fields = shortHash(FIELDS.map(({ path, schema }) => `${path} ${schema.enum ?? ""}`).join());
  expect({ number: SCHEMA_NUMBER, fields }).toMatchInlineSnapshot(`
    {
      "fields": "3ebd6910101602c9",
      "number": 2,
    }
  `);
});

const parse = (more) =>
  parseKnownSpec(BundleDeploymentSpec, { bundleRef: { name: "a" }, target: { local: {} }, ...more });

it("drops unknown fields and enum values at any depth, and reports them", () => {
  const { spec, unknownFields } = parse({
    later: 1,
    prune: "Later",
    dependsOn: [{ name: "b", later: true }],
  });
  expect(spec).toEqual(parse({ dependsOn: [{ name: "b" }] }).spec);
  expect(unknownFields.message).toMatch(/spec.dependsOn.0.later, spec.prune, spec.later/);
});

it("drops a list item whose only source is unknown", () => {
  const known = { secretRef: { name: "b" } };
  const { spec } = parse({
    variablesFrom: [{ vaultRef: {} }, known, { vaultRef: {} }],
    variables: [{ name: "A", valueFrom: {} }],
  });
  expect(spec).toMatchObject({ variablesFrom: [known], variables: [] });
});

it("does not treat an unknown deletion policy as Delete", () => {
  expect(() => parse({ deletionPolicy: "Later" })).toThrow("deletionPolicy");
});

export function configMap(name, data = { key: "value" }, metadata = {}) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data };
}

export function secret(name, stringData, metadata = {}) {
  return { apiVersion: "v1", kind: "Secret", metadata: { name, ...metadata }, stringData };
}

export function namespace(name, metadata = {}) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, ...metadata } };
}

export function workload(
  kind,
  name,
  { image = "registry.example/app:1", spec = {}, container = {}, ...metadata } = {},
) {
  const template = {
    metadata: { labels: { app: name } },
    spec: { containers: [{ name: "app", image, ...container }] },
  };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, ...metadata },
    spec: { selector: { matchLabels: { app: name } }, template, ...spec },
  };
}

/** Defines the kind Widget. The first version is the stored one. */
export function widgetCrd(group, { versions = ["v1"], ...metadata } = {}) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}`, ...metadata },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}

export function widget(group, name, metadata = {}, fields = { spec: { size: 1 } }) {
  return { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name, ...metadata }, ...fields };
}

export function inNamespace(name, objects) {
  return objects.map((object) => ({ ...object, metadata: { ...object.metadata, namespace: name } }));
}

/** The metadata of an object with one of our annotations. */
export function marked(name, value) {
  return { annotations: { [`kubebundle.dev/${name}`]: value } };
}

export function job(name, spec = {}, metadata = {}) {
  const template = {
    spec: { restartPolicy: "Never", containers: [{ name: "app", image: "registry.example/app:1" }] },
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, ...metadata },
    spec: { template, ...spec },
  };
}

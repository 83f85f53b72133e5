import {
  NamespaceName,
  ObjectName,
  type Resource,
  type ResourceDefinition,
} from "../../schemas/api/resource.ts";
import { describeId, idOf, type KubeObject, type ResourceType } from "../../schemas/external/object.ts";
import type { Limits } from "../../schemas/limits.ts";
import { normalize } from "../../src/apply/normalize.ts";
import { shortHash } from "../../src/base/digest.ts";
import { describeIssues } from "../../src/base/failure.ts";
import { findRepeatedObjects, type ParsedObject, readObjects } from "../../src/manifest/objects.ts";
import { failOnErrors, formatLocation, formatProblem, type Problem } from "../../src/manifest/problem.ts";
import { newParseContext } from "../../src/manifest/yaml/documents.ts";
import { keyOf } from "../runtime/cache.ts";
import { fixedObjectReader, type ObjectReader } from "../runtime/object-reader.ts";

/**
 * The documents of a file, used in place of a management cluster. They get the namespace, UID and validation that an
 * API server would provide.
 */
export class ResourceFile {
  readonly #warnings: Problem[];
  readonly namespaces: string[];
  readonly #unread: Set<ParsedObject>;

  constructor(file: string, bytes: Uint8Array, namespace: string, limits: Limits) {
    const reading = newParseContext(limits);
    const objects = readObjects(file, bytes, reading);
    for (const { object } of objects) {
      object.metadata.namespace ||= namespace;
      // The UID is derived from the name, so that artifact URLs stay the same after a restart.
      object.metadata.uid ??= shortHash(keyOf(object.metadata));
      object.metadata.generation ??= 1;
      delete object.metadata.resourceVersion;
      delete object.status;
    }
    failOnErrors([...reading.problems, ...findRepeatedObjects(objects)]);
    this.#warnings = reading.problems;
    this.namespaces = [...new Set(objects.flatMap(({ object }) => object.metadata.namespace ?? []))];
    this.#unread = new Set(objects);
  }

  /** Returns the parser's warnings, and one warning for each document that was not used. */
  describeLeftovers(command: string): string[] {
    return [
      ...this.#warnings.map(formatProblem),
      ...[...this.#unread].map(
        ({ object, place }) =>
          `${formatLocation(place)}: ${describeId(idOf(object))} is not used by ${command}`,
      ),
    ];
  }

  take<T extends Resource>(definition: ResourceDefinition<T["spec"]>): T[] {
    const problems: Problem[] = [];
    const resources = this.#takeKind(definition).map(({ object, place }) => {
      const spec = definition.spec.safeParse(object.spec);
      const { name, namespace } = object.metadata;
      const error = ObjectName.safeParse(name).error ?? NamespaceName.safeParse(namespace).error;
      const finding = error
        ? `the name or namespace ${describeIssues(error)}`
        : spec.error && `spec: ${describeIssues(spec.error)}`;
      if (finding)
        problems.push({
          severity: "error",
          rule: "incomplete-object",
          ...place,
          message: `${describeId(idOf(object))}: ${finding}`,
        });
      return { ...object, spec: spec.data } as unknown as T;
    });
    failOnErrors(problems);
    return resources;
  }

  /** Secrets get their `stringData` moved into `data`, as an API server would move it. */
  referenced(type: ResourceType): ObjectReader {
    return fixedObjectReader(
      type,
      this.#takeKind(type).map(({ object }) => normalize(object, object.metadata.namespace)),
    );
  }

  #takeKind({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): ParsedObject[] {
    const taken = [...this.#unread].filter(
      ({ object }) => object.apiVersion === apiVersion && object.kind === kind,
    );
    for (const item of taken) this.#unread.delete(item);
    return taken;
  }
}

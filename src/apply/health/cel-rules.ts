import type { HealthCheck } from "../../../schemas/api/bundle-deployment.ts";
import { groupKind, groupOf, type KubeObject } from "../../../schemas/external/object.ts";
import { compileExpression } from "../../base/cel.ts";
import { CURRENT, failed, type Health, progressing } from "./rules.ts";

/**
 * The rules from `spec.healthChecks`, by group and kind. The messages of failed results are hashed: see `failureIdsOf`.
 */
export type HealthRules = ReadonlyMap<string, (live: KubeObject) => Health>;

export function compileHealthChecks(checks: HealthCheck[] = []): HealthRules {
  return new Map(
    checks.map((check, index) => {
      const steps = (["inProgress", "failed", "current"] as const).flatMap((name) => {
        const source = check[name];
        return source
          ? [{ name, evaluate: compileExpression(source, `spec.healthChecks[${index}].${name}`) }]
          : [];
      });
      const rule = (live: KubeObject): Health => {
        for (const { name, evaluate } of steps) {
          const result = evaluate(live);
          // The usual cause is a field that the object's controller has not set yet.
          if ("error" in result)
            return progressing(`its check "${name}" cannot be evaluated: ${result.error}`);
          if (typeof result.value !== "boolean")
            return failed(`its health check "${name}" returns neither true nor false; fix the expression`);
          if (!result.value) continue;
          return name === "current"
            ? CURRENT
            : (name === "failed" ? failed : progressing)(`its check "${name}" is true`);
        }
        return progressing('its check "current" is false');
      };
      return [groupKind({ group: groupOf(check.apiVersion), kind: check.kind }), rule];
    }),
  );
}

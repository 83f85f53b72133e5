import { type Command, InvalidArgumentError } from "commander";
import type { ControllerSettings } from "../../controller/manager/manager.ts";
import { NamespaceName } from "../../schemas/api/resource.ts";
import { DEFAULT_SHARD } from "../../src/fleet/sharding.ts";
import { UsageError } from "./usage-error.ts";

export interface RoleFlags {
  role: ControllerSettings["role"];
  shard?: string;
  shards?: string[];
  leaderElect?: boolean;
  artifactUrl?: string | undefined;
}

const SOURCE_FLAGS = [
  "--storage-dir",
  "--storage-limit",
  "--retention",
  "--artifact-addr",
  "--webhook-addr",
  "--webhook-token-file",
  "--allow-registry",
  "--require-verification",
  "--cloud-identity-namespace",
];
const FLEET_FLAGS = ["--shards", "--extension-addr", "--extension-cert-dir", "--node-lease-namespace"];
const UNUSED_FLAGS = {
  all: [],
  source: FLEET_FLAGS,
  applier: SOURCE_FLAGS,
  shard: [...SOURCE_FLAGS, ...FLEET_FLAGS, "--notify-json", "--notify-slack"],
};

export function shardArgument(text: string): string {
  if (!NamespaceName.safeParse(text).success) throw new InvalidArgumentError("Write a lower-case DNS label.");
  return text;
}

/**
 * Returns the role that the flags select. A flag that this role would ignore is an error, because the user
 * may rely on it to enforce a policy.
 */
export function roleOf(command: Command): Pick<ControllerSettings, "role" | "shard" | "shards"> {
  const { role, shard, shards = [], leaderElect, artifactUrl } = command.opts<RoleFlags>();
  const isGiven = (name: string): boolean =>
    ["cli", "config"].includes(command.getOptionValueSource(name) ?? "");
  if (shard === DEFAULT_SHARD)
    throw new UsageError(`the shard ${DEFAULT_SHARD} is the controller that runs without --shard`);
  if (shard && isGiven("role") && role !== "applier")
    throw new UsageError("a shard is an applier; remove --role");
  if ((shard ?? shards[0]) && !leaderElect)
    throw new UsageError("shards hand deployments over through Leases; add --leader-elect");
  const effectiveRole = shard ? "applier" : role;
  const roleName = shard ? "a shard" : `--role ${role}`;
  const unusedFlags: string[] = UNUSED_FLAGS[shard ? "shard" : role];
  const unused = command.options.find(
    (option) => unusedFlags.includes(option.long ?? "") && isGiven(option.attributeName()),
  );
  if (unused)
    throw new UsageError(
      `${unused.long ?? ""} has no effect with ${roleName}; pass it to the process that does that work`,
    );
  if (effectiveRole === "applier" && !artifactUrl)
    throw new UsageError(
      `${roleName} downloads from the source process; set --artifact-url to the address of that process`,
    );
  return { role: effectiveRole, shard: shard ?? DEFAULT_SHARD, shards };
}

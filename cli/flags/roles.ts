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

const OF_SOURCE = [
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
const OF_FLEET = ["--shards", "--extension-addr", "--extension-cert-dir", "--node-lease-namespace"];
const UNUSED = {
  all: [],
  source: OF_FLEET,
  applier: OF_SOURCE,
  shard: [...OF_SOURCE, ...OF_FLEET, "--notify-json", "--notify-slack"],
};

export function shardArgument(text: string): string {
  if (!NamespaceName.safeParse(text).success) throw new InvalidArgumentError("Write a lower-case DNS label.");
  return text;
}

/** The role that the flags ask for. A flag that this role would ignore is refused, since it may be a policy. */
export function roleOf(command: Command): Pick<ControllerSettings, "role" | "shard" | "shards"> {
  const { role, shard, shards = [], leaderElect, artifactUrl } = command.opts<RoleFlags>();
  const isGiven = (name: string): boolean =>
    ["cli", "config"].includes(command.getOptionValueSource(name) ?? "");
  if (shard === DEFAULT_SHARD)
    throw new UsageError(`the shard ${DEFAULT_SHARD} is the controller that runs without --shard`);
  if (shard && isGiven("role") && role !== "applier")
    throw new UsageError("a shard is an applier; leave --role out");
  if ((shard ?? shards[0]) && !leaderElect)
    throw new UsageError("shards hand deployments over through Leases; add --leader-elect");
  const [own, named] = shard ? (["applier", "a shard"] as const) : [role, `--role ${role}`];
  const unusedFlags: string[] = UNUSED[shard ? "shard" : role];
  const unused = command.options.find(
    (option) => unusedFlags.includes(option.long ?? "") && isGiven(option.attributeName()),
  );
  if (unused)
    throw new UsageError(
      `${unused.long ?? ""} has no effect with ${named}; give it to the process that does that work`,
    );
  if (own === "applier" && !artifactUrl)
    throw new UsageError(
      `${named} downloads from the source process; give that one's address as --artifact-url`,
    );
  return { role: own, shard: shard ?? DEFAULT_SHARD, shards };
}

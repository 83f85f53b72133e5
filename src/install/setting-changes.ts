import type { Installation } from "./settings.ts";

/** The flag of `bundle install` for each setting. */
const FLAGS = {
  image: "--image",
  replicas: "--replicas",
  shards: "--shards",
  consumerNamespaces: "--consumer-namespace",
  extensionSecret: "--extension-secret",
  mountedSecrets: "--mount-secret",
  controllerArgs: "--controller-arg",
  shardArgs: "--shard-arg",
} satisfies Record<Exclude<keyof Installation, "namespace">, string>;

/** An added setting has no `before`, and a removed setting has no `after`. */
export interface SettingChange {
  flag: string;
  before?: string | undefined;
  after?: string | undefined;
}

/**
 * Merges the given settings into the previous settings. Each controller flag counts as a separate setting.
 */
export function withSettings(previous: Installation, given: Partial<Installation>): Installation {
  const merged = (field: "controllerArgs" | "shardArgs"): string[] => {
    const added = groupByFlag(given[field] ?? []);
    const isReplaced = (group: string[]): boolean => added.some((other) => nameOf(other) === nameOf(group));
    return [...groupByFlag(previous[field]).filter((group) => !isReplaced(group)), ...added].flat();
  };
  const all = { ...previous, ...given };
  return {
    ...all,
    controllerArgs: merged("controllerArgs"),
    shardArgs: all.shards > 0 ? merged("shardArgs") : [],
  };
}

export function settingChanges(before: Installation, after: Installation): SettingChange[] {
  return Object.entries(FLAGS).flatMap(([field, flag]): SettingChange[] => {
    const oldValue = before[field as keyof typeof FLAGS];
    const newValue = after[field as keyof typeof FLAGS];
    if (!Array.isArray(oldValue) || !Array.isArray(newValue))
      return oldValue === newValue
        ? []
        : [{ flag, before: oldValue?.toString(), after: newValue?.toString() }];
    const itemsOf = (values: string[]): string[] =>
      field.endsWith("Args") ? groupByFlag(values).map((group) => group.join(" ")) : values;
    const onlyIn = (values: string[], others: string[]): string[] =>
      itemsOf(values).filter((item) => !itemsOf(others).includes(item));
    return [
      ...onlyIn(oldValue, newValue).map((item) => ({ flag, before: item })),
      ...onlyIn(newValue, oldValue).map((item) => ({ flag, after: item })),
    ];
  });
}

/** Groups each flag with its value, which may be a separate argument, as in `--limit`, `download=1Gi`. */
function groupByFlag(args: string[]): string[][] {
  const groups: string[][] = [];
  for (const arg of args) {
    const last = arg.startsWith("-") ? undefined : groups.at(-1);
    if (last) last.push(arg);
    else groups.push([arg]);
  }
  return groups;
}

function nameOf([flag = ""]: string[]): string {
  return flag.replace(/=.*/s, "");
}

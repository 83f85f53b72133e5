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

/** A setting that is added has no `before`, and one that goes has no `after`. */
export interface SettingChange {
  flag: string;
  before?: string | undefined;
  after?: string | undefined;
}

/** The given settings on top of the earlier ones. Each flag of the controller is a setting of its own. */
export function withSettings(earlier: Installation, given: Partial<Installation>): Installation {
  const merged = (field: "controllerArgs" | "shardArgs"): string[] => {
    const added = groupByFlag(given[field] ?? []);
    const isReplaced = (group: string[]): boolean => added.some((other) => nameOf(other) === nameOf(group));
    return [...groupByFlag(earlier[field]).filter((group) => !isReplaced(group)), ...added].flat();
  };
  const all = { ...earlier, ...given };
  return {
    ...all,
    controllerArgs: merged("controllerArgs"),
    shardArgs: all.shards > 0 ? merged("shardArgs") : [],
  };
}

export function settingChanges(before: Installation, after: Installation): SettingChange[] {
  return Object.entries(FLAGS).flatMap(([field, flag]): SettingChange[] => {
    const [was, is] = [before[field as keyof typeof FLAGS], after[field as keyof typeof FLAGS]];
    if (!Array.isArray(was) || !Array.isArray(is))
      return was === is ? [] : [{ flag, before: was?.toString(), after: is?.toString() }];
    const itemsOf = (values: string[]): string[] =>
      field.endsWith("Args") ? groupByFlag(values).map((group) => group.join(" ")) : values;
    const onlyIn = (values: string[], others: string[]): string[] =>
      itemsOf(values).filter((item) => !itemsOf(others).includes(item));
    return [
      ...onlyIn(was, is).map((item) => ({ flag, before: item })),
      ...onlyIn(is, was).map((item) => ({ flag, after: item })),
    ];
  });
}

/** A flag's value may be an argument of its own, as in `--limit`, `download=1Gi`. */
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

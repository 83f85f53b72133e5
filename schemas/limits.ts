const MiB = 1024 * 1024;

export const LIMITS = {
  manifest: { default: 4 * MiB, unit: "bytes", meaning: "The size of one OCI manifest or config blob" },
  download: { default: 100 * MiB, unit: "bytes", meaning: "The compressed size of an artifact's layers" },
  unpacked: {
    default: 500 * MiB,
    unit: "bytes",
    meaning: "The size of an artifact as an uncompressed tar archive",
  },
  files: {
    default: 50_000,
    unit: "files",
    meaning: "The number of files in an artifact, and separately the number of folders",
  },
  objects: { default: 5_000, unit: "objects", meaning: "The number of objects in one deployment" },
  depth: { default: 200, unit: "levels", meaning: "The nesting depth of a YAML or JSON document" },
  aliases: {
    default: 1_000_000,
    unit: "values",
    meaning: "The number of values that expanding YAML aliases adds to a bundle",
  },
  buildTime: { default: 60, unit: "seconds", meaning: "The duration of one run of helm or kustomize" },
  buildOutput: {
    default: 64 * MiB,
    unit: "bytes",
    meaning: "The size of the output of one run of helm or kustomize",
  },
  substituted: {
    default: 64 * MiB,
    unit: "bytes",
    meaning: "The size of the text that replacing variables adds to a bundle",
  },
} as const;

export type LimitName = keyof typeof LIMITS;
export type Limits = Record<LimitName, number>;

export const DEFAULT_LIMITS = Object.fromEntries(
  Object.entries(LIMITS).map(([name, limit]) => [name, limit.default]),
) as Limits;

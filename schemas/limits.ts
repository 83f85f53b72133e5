const MiB = 1024 * 1024;

export const LIMITS = {
  manifest: { default: 4 * MiB, unit: "bytes", meaning: "Size of one OCI manifest or config" },
  download: { default: 100 * MiB, unit: "bytes", meaning: "Compressed size of an artifact's layers" },
  unpacked: { default: 500 * MiB, unit: "bytes", meaning: "Size of an artifact as uncompressed tar" },
  files: { default: 50_000, unit: "files", meaning: "Files in an artifact, and likewise folders" },
  objects: { default: 5_000, unit: "objects", meaning: "Objects in one deployment" },
  depth: { default: 200, unit: "levels", meaning: "Nesting of a YAML or JSON document" },
  aliases: { default: 1_000_000, unit: "values", meaning: "Values that YAML aliases add to a bundle" },
  buildTime: { default: 60, unit: "seconds", meaning: "One run of helm or kustomize" },
  buildOutput: { default: 64 * MiB, unit: "bytes", meaning: "What one run of helm or kustomize prints" },
  substituted: { default: 64 * MiB, unit: "bytes", meaning: "Text that variables add to a bundle" },
} as const;

export type LimitName = keyof typeof LIMITS;
export type Limits = Record<LimitName, number>;

export const DEFAULT_LIMITS = Object.fromEntries(
  Object.entries(LIMITS).map(([name, limit]) => [name, limit.default]),
) as Limits;

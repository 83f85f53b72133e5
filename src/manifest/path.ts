export function isManifestPath(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path);
}

/** Values by key, both in base64, as etcd's JSON gateway has them. */
export type EtcdBackup = Map<string, string>;

async function call(
  etcdUrl: string,
  action: string,
  body: object,
): Promise<{ kvs?: { key: string; value: string }[] }> {
  const response = await fetch(`${etcdUrl}/v3/kv/${action}`, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd refused ${action}: ${await response.text()}`);
  return (await response.json()) as Awaited<ReturnType<typeof call>>;
}

export async function backUp(etcdUrl: string, prefix: string): Promise<EtcdBackup> {
  // "0" is the character after "/".
  const { kvs = [] } = await call(etcdUrl, "range", {
    key: btoa(`${prefix}/`),
    range_end: btoa(`${prefix}0`),
  });
  return new Map(kvs.map(({ key, value }) => [key, value]));
}

/** Like `etcdutl restore --bump-revision`: every object is as it was, and resource versions only go forward. */
export async function restore(etcdUrl: string, prefix: string, backup: EtcdBackup): Promise<void> {
  const present = await backUp(etcdUrl, prefix);
  for (const key of present.keys()) if (!backup.has(key)) await call(etcdUrl, "deleterange", { key });
  for (const [key, value] of backup)
    if (present.get(key) !== value) await call(etcdUrl, "put", { key, value });
}

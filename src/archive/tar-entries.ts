import { once } from "node:events";
import { extract, type Header } from "tar-stream";
import { Failure, messageOf } from "../base/failure.ts";
import { decompress } from "./decompress.ts";

export interface TarEntry {
  header: Header;
  /** Reads the entry's content. Call it before requesting the next entry; otherwise the content is skipped. */
  read: () => Promise<Uint8Array>;
}

/**
 * Iterates over a tar, which may be compressed. `onBytes` is called with the size of each uncompressed chunk,
 * including headers and padding, and can throw to stop the read.
 */
export async function* readTarEntries(
  archive: Uint8Array,
  onBytes: (count: number) => void,
): AsyncGenerator<TarEntry> {
  const tar = extract({ allowUnknownFormat: true } as object);
  const stop = new AbortController();
  const feed = async (): Promise<void> => {
    for await (const chunk of decompress(archive)) {
      stop.signal.throwIfAborted();
      onBytes(chunk.length);
      if (!tar.write(chunk))
        await once(tar as unknown as NodeJS.EventEmitter, "drain", { signal: stop.signal });
    }
    tar.end(undefined);
  };
  feed().catch((error: unknown) => tar.destroy(error as Error));

  try {
    for await (const entry of tar) {
      const read = async (): Promise<Uint8Array> => {
        const data = Buffer.allocUnsafe(entry.header.size);
        let offset = 0;
        try {
          for await (const chunk of entry as AsyncIterable<Uint8Array>) {
            data.set(chunk, offset);
            offset += chunk.length;
          }
          if (offset !== data.length) throw new Error("unexpected end of data");
        } catch (error) {
          throw damaged(error);
        }
        return data;
      };
      entry.on("error", () => undefined);
      yield { header: entry.header, read };
      entry.resume();
    }
  } catch (error) {
    throw damaged(error);
  } finally {
    stop.abort();
  }
}

function damaged(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const message = `the archive is damaged or is not a tar file (${messageOf(error)}); pack the artifact again`;
  return new Failure("InvalidArchive", message, { cause: error, permanent: true });
}

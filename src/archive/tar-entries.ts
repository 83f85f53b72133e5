import { once } from "node:events";
import { extract, type Header } from "tar-stream";
import { Failure, messageOf } from "../base/failure.ts";
import { decompress } from "./decompress.ts";

export interface TarEntry {
  header: Header;
  /** Skips the content unless it is read before the next entry is asked for. */
  read: () => Promise<Uint8Array>;
}

/** `onBytes` hears of every uncompressed byte, headers and padding included, and stops the read by throwing. */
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

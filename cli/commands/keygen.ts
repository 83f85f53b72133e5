import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { onDisk, readFileIfPresent } from "../../src/base/disk.ts";
import { Failure } from "../../src/base/failure.ts";
import { generateKeys } from "../../src/signature/keys.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";
import { ask } from "../output/prompt.ts";

export function define(command: Command): void {
  command
    .description(
      "Generate a cosign-compatible key pair. The password is read from COSIGN_PASSWORD, or from a prompt.",
    )
    .argument("[prefix]", "the prefix of the files to write, PREFIX.key and PREFIX.pub", "cosign")
    .addOption(outputOption())
    .action(async (prefix: string, flags: OutputFlags) => {
      const paths = { privateKey: `${prefix}.key`, publicKey: `${prefix}.pub` };
      for (const path of Object.values(paths)) {
        if (await readFileIfPresent(path))
          throw new Failure(
            "InvalidSpec",
            `${path} already exists, and a key is never replaced; choose another prefix`,
          );
      }
      const keys = await generateKeys(process.env.COSIGN_PASSWORD ?? (await askTwice()));
      await onDisk(`write ${paths.privateKey}`, () =>
        writeFile(paths.privateKey, keys.privateKey, { flag: "wx", mode: 0o600 }),
      );
      await onDisk(`write ${paths.publicKey}`, () =>
        writeFile(paths.publicKey, keys.publicKey, { flag: "wx" }),
      );
      printResult(flags, paths, () => `wrote ${paths.privateKey} (keep it secret) and ${paths.publicKey}`);
    });
}

async function askTwice(): Promise<string> {
  const password = await ask("Password for the key: ", { hidden: true });
  if (password !== (await ask("Repeat the password: ", { hidden: true })))
    throw new Failure("InvalidSpec", "the two passwords differ; try again");
  if (!password) printWarning("the key has an empty password; set COSIGN_PASSWORD to give it one");
  return password ?? "";
}

import { spawnSync } from "node:child_process";
import { delimiter, dirname } from "node:path";
import { program } from "../test/bed/programs.ts";

const [command = "node", ...args] = process.argv.slice(2);
const PATH = [dirname(await program("node-24")), process.env.PATH].join(delimiter);
const options = { env: { ...process.env, PATH }, stdio: "inherit" } as const;
spawnSync("node", ["--version"], options);
process.exitCode = spawnSync(command, args, options).status ?? 1;

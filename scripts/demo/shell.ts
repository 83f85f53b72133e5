import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { styleText } from "node:util";
import { CLI, type TestBed } from "../../test/bed/bed.ts";
import { type Daemon, output } from "../../test/bed/processes.ts";
import { ROOT } from "../../test/bed/programs.ts";

/** A temporary folder in which each command is printed, and then run by a shell exactly as printed. */
export class DemoShell {
  readonly folder: string;
  readonly bin: string;
  readonly env: NodeJS.ProcessEnv;
  readonly #bed: TestBed;

  constructor(bed: TestBed) {
    this.#bed = bed;
    this.folder = bed.folder("demo");
    this.bin = bed.folder("bin");
    this.env = {
      ...bed.env,
      KUBECACHEDIR: bed.folder("cache"),
      PATH: `${this.bin}${delimiter}${process.env.PATH ?? ""}`,
    };
    this.addProgram("bundle", CLI);
    cpSync(join(ROOT, "examples"), join(this.folder, "examples"), { recursive: true, dereference: true });
  }

  addProgram(name: string, path: string): void {
    symlinkSync(path, join(this.bin, name));
  }

  say(text: string): void {
    console.log(`\n${paint("bold", `# ${text}`)}`);
  }

  async run(command: string): Promise<void> {
    console.log(paint("cyan", `$ ${command}`));
    process.stdout.write(await output("/bin/sh", ["-c", command], { cwd: this.folder, env: this.env }));
  }

  async background(command: string): Promise<Daemon> {
    console.log(paint("cyan", `$ ${command} &`));
    const daemon = this.#bed.daemon("/bin/sh", ["-c", `exec ${command}`], {
      cwd: this.folder,
      env: this.env,
    });
    await daemon.ready(() => daemon.log.includes("serving artifacts"));
    return daemon;
  }

  write(name: string, content: string): void {
    writeFileSync(join(this.folder, name), content, { mode: 0o600 });
  }
}

function paint(style: "bold" | "cyan", text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

import type { Command } from "commander";
import { defineSuspension } from "./shared/suspension.ts";

export function define(command: Command): void {
  defineSuspension(command, true);
}

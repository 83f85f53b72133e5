export function page(title: string, ...blocks: string[]): string {
  return `${["<!-- Written by `npm run generate`. Change the source, not this file. -->", `# ${title}`, ...blocks].join("\n\n")}\n`;
}

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|").replaceAll("\n", " ")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

export function code(text: string): string {
  return `\`${text}\``;
}

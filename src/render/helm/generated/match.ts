/** What tells one generated value of a text from another. */
export interface SpanContext {
  /** The text before it on its line. */
  before: string;
  /** The fixed lines of its list item, block or section. */
  context: string[];
}

const CONTEXT_LINES = 40;
const OPENER = /^\s*(- |\[|\{|$)/;

/** The lines around one, from the line that opens its block to the block's end. */
export function blockAround(lines: string[], at: number, isFixed: (index: number) => boolean): string[] {
  const depthOf = (line: string): number => line.search(/[^\s-]|$/);
  const depth = depthOf(lines[at] ?? "");
  const isEdge = (index: number): boolean => {
    const line = lines[index] ?? "";
    return line !== "\n" && (depthOf(line) < depth || (depthOf(line) === depth && OPENER.test(line)));
  };
  let [first, last] = [at, at];
  while (first > Math.max(0, at - CONTEXT_LINES) && !isEdge(first)) first--;
  while (last < at + CONTEXT_LINES && !isEdge(last + 1)) last++;
  return lines
    .slice(first, last + 1)
    .filter((line, index) => line !== "\n" && first + index !== at && isFixed(first + index));
}

/**
 * For each gap, the earlier value that belongs in it, none of them twice. Undefined if that cannot be told:
 * a password in another user's place is worse than a refusal.
 */
export function matchSpans<Earlier extends SpanContext>(
  gaps: SpanContext[],
  earlier: Earlier[],
): (Earlier | undefined)[] | undefined {
  const found = new Map<SpanContext, Earlier | undefined>();
  const rest = (among: SpanContext[], from: Earlier[]): [SpanContext[], Earlier[]] => {
    const taken = new Set(found.values());
    return [among.filter((gap) => !found.has(gap)), from.filter((entry) => !taken.has(entry))];
  };
  for (const before of new Set(gaps.map((gap) => gap.before))) {
    const namesakes = gaps.filter((gap) => gap.before === before);
    const candidates = earlier.filter((entry) => entry.before === before);
    const [ofGaps, ofCandidates] = [telling(namesakes), telling(candidates)];
    const votes = new Map<SpanContext, Set<Earlier>>();
    for (const [line, gap] of ofGaps) {
      const candidate = ofCandidates.get(line);
      if (gap && candidate) votes.set(gap, (votes.get(gap) ?? new Set<Earlier>()).add(candidate));
    }
    const voted = [...votes.values()].flatMap((each) => [...each]);
    if (voted.length > votes.size || new Set(voted).size < voted.length) return undefined;
    for (const [gap, [candidate]] of votes) found.set(gap, candidate);
    const [open, left] = rest(namesakes, candidates);
    if (left.length > 0 && open.length > 0 && left.length !== open.length) return undefined;
    for (const [index, gap] of open.entries()) if (left[index]) found.set(gap, left[index]);
  }
  // The text before a value may have changed.
  const [open, left] = rest(gaps, earlier);
  if (open.length === left.length) for (const [index, gap] of open.entries()) found.set(gap, left[index]);
  return gaps.map((gap) => found.get(gap));
}

/** Each line, with the only one of them that has it in its context. */
function telling<T extends SpanContext>(all: T[]): Map<string, T | undefined> {
  const owners = new Map<string, T | undefined>();
  for (const one of all)
    for (const line of new Set(one.context)) owners.set(line, owners.has(line) ? undefined : one);
  return owners;
}

/** The surrounding text that distinguishes one generated value in a field from the others. */
export interface SpanContext {
  /** The text before the value on the same line. */
  before: string;
  /** The fixed lines of the list item, block or section that contains the value. */
  context: string[];
}

const CONTEXT_LINES = 40;
const OPENER = /^\s*(- |\[|\{|$)/;

/** Returns the fixed lines of the block that contains line `at`, from the line that opens the block to its end. */
export function blockAround(lines: string[], at: number, isFixed: (index: number) => boolean): string[] {
  const depthOf = (line: string): number => line.search(/[^\s-]|$/);
  const depth = depthOf(lines[at] ?? "");
  const isEdge = (index: number): boolean => {
    const line = lines[index] ?? "";
    return line !== "\n" && (depthOf(line) < depth || (depthOf(line) === depth && OPENER.test(line)));
  };
  let first = at;
  let last = at;
  while (first > Math.max(0, at - CONTEXT_LINES) && !isEdge(first)) first--;
  while (last < at + CONTEXT_LINES && !isEdge(last + 1)) last++;
  return lines
    .slice(first, last + 1)
    .filter((line, index) => line !== "\n" && first + index !== at && isFixed(first + index));
}

/**
 * Returns the previous value that belongs in each span, and uses no value twice. Returns undefined if that is
 * ambiguous, because giving one user's password to another user is worse than failing.
 */
export function matchSpans<Previous extends SpanContext>(
  spans: SpanContext[],
  previous: Previous[],
): (Previous | undefined)[] | undefined {
  const found = new Map<SpanContext, Previous | undefined>();
  const unmatched = (among: SpanContext[], from: Previous[]): [SpanContext[], Previous[]] => {
    const taken = new Set(found.values());
    return [among.filter((span) => !found.has(span)), from.filter((entry) => !taken.has(entry))];
  };
  for (const before of new Set(spans.map((span) => span.before))) {
    const samePrefix = spans.filter((span) => span.before === before);
    const candidates = previous.filter((entry) => entry.before === before);
    const spanByLine = byUniqueLine(samePrefix);
    const candidateByLine = byUniqueLine(candidates);
    // A context line that is unique on both sides pairs a span with a candidate. Conflicting pairs are ambiguous.
    const votes = new Map<SpanContext, Set<Previous>>();
    for (const [line, span] of spanByLine) {
      const candidate = candidateByLine.get(line);
      if (span && candidate) votes.set(span, (votes.get(span) ?? new Set<Previous>()).add(candidate));
    }
    const voted = [...votes.values()].flatMap((each) => [...each]);
    if (voted.length > votes.size || new Set(voted).size < voted.length) return undefined;
    for (const [span, [candidate]] of votes) found.set(span, candidate);
    const [openSpans, left] = unmatched(samePrefix, candidates);
    if (left.length > 0 && openSpans.length > 0 && left.length !== openSpans.length) return undefined;
    for (const [index, span] of openSpans.entries()) if (left[index]) found.set(span, left[index]);
  }
  // The text before a value may have changed. If equally many spans and values are left, pair them in order.
  const [openSpans, left] = unmatched(spans, previous);
  if (openSpans.length === left.length)
    for (const [index, span] of openSpans.entries()) found.set(span, left[index]);
  return spans.map((span) => found.get(span));
}

/** Maps each context line to the one span that has it, or to undefined if several spans have it. */
function byUniqueLine<T extends SpanContext>(all: T[]): Map<string, T | undefined> {
  const owners = new Map<string, T | undefined>();
  for (const one of all)
    for (const line of new Set(one.context)) owners.set(line, owners.has(line) ? undefined : one);
  return owners;
}

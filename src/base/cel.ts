import {
  celEnv,
  celFunc,
  type CelInput,
  CelScalar,
  type CelValue,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { LRUCache } from "lru-cache";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import { Failure, messageOf } from "./failure.ts";

/** A compiled CEL expression. Returns the value, or the reason why the evaluation failed. */
export type Expression = (variables: JsonObject) => { value: Json } | { error: string };

/** One unit of cost is one value, or ten characters, passed to an operator, function or loop. */
const MAX_EXPRESSION_COST = 50_000;

type Node = NonNullable<ReturnType<typeof parse>["expr"]>;

const METER = "@meter";
const SQUARE_METER = "@squareMeter";
const ACCUMULATOR = "@result";
/** The output of these functions can be as long as the product of the lengths of their inputs. */
const MULTIPLYING = ["replace", "join"];

/** Evaluation is synchronous, so one counter serves all expressions. */
let cost = 0;

const ENVIRONMENT = celEnv({
  funcs: [
    ...strings,
    celFunc(METER, [CelScalar.DYN], CelScalar.DYN, (value) => {
      chargeForValue(value);
      return value;
    }),
    celFunc(SQUARE_METER, [CelScalar.DYN], CelScalar.DYN, (value) => {
      const before = cost;
      chargeForValue(value);
      charge((cost - before) ** 2 / 10);
      return value;
    }),
  ],
});
const COMPILED = new LRUCache<string, Expression>({ max: 1000 });

/**
 * Compiles a user's CEL expression, with the string extensions. The library has no cost limit, so every operand is
 * wrapped in a function that counts its cost.
 */
export function compileExpression(source: string, what: string): Expression {
  const known = COMPILED.get(source);
  if (known) return known;
  try {
    const evaluate = plan(ENVIRONMENT, metered(parse(source).expr));
    const expression: Expression = (variables) =>
      run(() => evaluate(Object.fromEntries(toEntries(variables))));
    COMPILED.set(source, expression);
    return expression;
  } catch (error) {
    throw new Failure("InvalidSpec", `${what} is not valid CEL (${messageOf(error)}); fix the expression`, {
      permanent: true,
    });
  }
}

function run(evaluate: () => ReturnType<ReturnType<typeof plan>>): ReturnType<Expression> {
  cost = 0;
  try {
    const result = evaluate();
    // `||` and `exists` ignore errors, including the cost error, so check the cost again.
    charge(0);
    return isCelError(result) ? { error: result.message } : { value: fromCel(result) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

function charge(amount: number): void {
  cost += amount;
  if (cost > MAX_EXPRESSION_COST)
    throw new Error(`the expression costs more than the limit of ${MAX_EXPRESSION_COST}; make it simpler`);
}

function chargeForValue(value: CelValue): void {
  charge(typeof value === "string" || value instanceof Uint8Array ? 1 + value.length / 10 : 1);
  if (isCelList(value) || isCelMap(value)) for (const item of value.values()) chargeForValue(item);
}

/** Wraps a node and its operands in calls that count their cost. Modifies the syntax tree in place. */
function metered(node: Node, meter = METER): Node {
  const { exprKind: kind } = node;
  switch (kind.case) {
    case "callExpr": {
      const inner = MULTIPLYING.includes(kind.value.function) ? SQUARE_METER : METER;
      kind.value.args = kind.value.args.map((argument) => metered(argument, inner));
      // `strings.quote(x)` is parsed as a method call. The library cannot resolve it if `strings` is wrapped.
      if (kind.value.target && kind.value.function !== "quote")
        kind.value.target = metered(kind.value.target, inner);
      break;
    }
    case "comprehensionExpr":
      for (const part of ["iterRange", "loopCondition", "loopStep"] as const) {
        const child = kind.value[part];
        if (child) kind.value[part] = part === "loopStep" ? unmetered(child) : metered(child);
      }
      break;
    case "selectExpr":
      if (kind.value.operand) kind.value.operand = unmetered(kind.value.operand);
      break;
    case "listExpr":
      kind.value.elements = kind.value.elements.map((element) => metered(element));
      break;
    case "structExpr":
      for (const entry of kind.value.entries) {
        if (entry.value) entry.value = metered(entry.value);
        if (entry.keyKind.case === "mapKey") entry.keyKind.value = metered(entry.keyKind.value);
      }
      break;
    default:
      break;
  }
  // The items in a loop's accumulator were already counted when they were added.
  if (usesAccumulator(node)) return node;
  const call = { $typeName: "cel.expr.Expr.Call" as const, function: meter, args: [node] };
  return { ...node, exprKind: { case: "callExpr", value: call } };
}

/** Counts the cost of a node's operands but not of its value, because selecting one field does not read the others. */
function unmetered(node: Node): Node {
  metered(node);
  return node;
}

function usesAccumulator({ exprKind: kind }: Node): boolean {
  if (kind.case === "identExpr") return kind.value.name === ACCUMULATOR;
  return kind.case === "callExpr" && kind.value.args.some(usesAccumulator);
}

function toEntries(object: JsonObject): [string, CelInput][] {
  return Object.entries(object).flatMap(([key, value]) => (value === undefined ? [] : [[key, toCel(value)]]));
}

/** Whole numbers become CEL's int, as they do in Kubernetes. */
function toCel(value: Json): CelInput {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCel);
  return isJsonObject(value) ? new Map(toEntries(value)) : value;
}

function fromCel(value: CelValue): Json {
  if (isCelUint(value)) return fromCel(value.value);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (isCelList(value)) return [...value].map(fromCel);
  if (isCelMap(value))
    return Object.fromEntries(
      [...value].map(([key, item]) => [String(isCelUint(key) ? key.value : key), fromCel(item)]),
    );
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  throw new Error("its value has no JSON form; convert it with string()");
}

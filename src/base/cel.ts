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

/** Gives the value, or why there is none. */
export type Expression = (variables: JsonObject) => { value: Json } | { error: string };

/** One unit is a value, or ten characters, that an operator, function or loop is given. */
const MAX_EXPRESSION_COST = 50_000;

type Node = NonNullable<ReturnType<typeof parse>["expr"]>;

const [METER, SQUARE_METER, ACCUMULATOR] = ["@meter", "@squareMeter", "@result"];
/** Their output can be as long as the product of their inputs. */
const MULTIPLYING = ["replace", "join"];

/** Evaluation is synchronous, so one counter serves all expressions. */
let cost = 0;

const ENVIRONMENT = celEnv({
  funcs: [
    ...strings,
    celFunc(METER, [CelScalar.DYN], CelScalar.DYN, (value) => {
      weigh(value);
      return value;
    }),
    celFunc(SQUARE_METER, [CelScalar.DYN], CelScalar.DYN, (value) => {
      const before = cost;
      weigh(value);
      charge((cost - before) ** 2 / 10);
      return value;
    }),
  ],
});
const COMPILED = new LRUCache<string, Expression>({ max: 1000 });

/** A user's CEL, with the string extensions. The library has no cost limit, so every operand is metered on its way. */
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
    throw new Failure("InvalidSpec", `${what} is not valid CEL (${messageOf(error)}); mend it`, {
      permanent: true,
    });
  }
}

function run(evaluate: () => ReturnType<ReturnType<typeof plan>>): ReturnType<Expression> {
  cost = 0;
  try {
    const result = evaluate();
    // `||` and `exists` swallow errors, this one too.
    charge(0);
    return isCelError(result) ? { error: result.message } : { value: fromCel(result) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

function charge(amount: number): void {
  if ((cost += amount) > MAX_EXPRESSION_COST)
    throw new Error(`it costs more than the limit of ${MAX_EXPRESSION_COST}; make it simpler`);
}

function weigh(value: CelValue): void {
  charge(typeof value === "string" || value instanceof Uint8Array ? 1 + value.length / 10 : 1);
  if (isCelList(value) || isCelMap(value)) for (const item of value.values()) weigh(item);
}

/** Changes the tree in place. */
function metered(node: Node, meter = METER): Node {
  const { exprKind: kind } = node;
  switch (kind.case) {
    case "callExpr": {
      const inner = MULTIPLYING.includes(kind.value.function) ? SQUARE_METER : METER;
      kind.value.args = kind.value.args.map((argument) => metered(argument, inner));
      // `strings.quote(x)` looks like a method call, and must stay as it is to be found.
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
  // What a loop has gathered was paid for as it came.
  if (holdsAccumulator(node)) return node;
  const call = { $typeName: "cel.expr.Expr.Call" as const, function: meter, args: [node] };
  return { ...node, exprKind: { case: "callExpr", value: call } };
}

/** Meters what is inside a node, but not its own value: selecting one field does not read the others. */
function unmetered(node: Node): Node {
  metered(node);
  return node;
}

function holdsAccumulator({ exprKind: kind }: Node): boolean {
  if (kind.case === "identExpr") return kind.value.name === ACCUMULATOR;
  return kind.case === "callExpr" && kind.value.args.some(holdsAccumulator);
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

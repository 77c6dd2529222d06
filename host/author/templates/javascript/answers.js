// The type of each hook's answer, as in wit/. The engine traps on any other, and says nothing of why.

/**
 * Returns what is wrong with a value, beginning with the path from there to the fault; nothing if it fits.
 * @typedef {(value: unknown) => string | undefined} Check
 */

/** @param {unknown} value */
function describe(value) {
  if (value instanceof Promise) {
    return "a Promise";
  }
  if (Array.isArray(value)) {
    return "an array";
  }
  switch (typeof value) {
    case "object":
      return value === null ? "null" : "an object";
    case "string":
      return `the string ${JSON.stringify(value.slice(0, 40))}`;
    case "number":
    case "bigint":
    case "boolean":
      return `the ${typeof value} ${value}`;
    case "undefined":
      return "undefined";
    default:
      return `a ${typeof value}`;
  }
}

/** @type {(wanted: string, value: unknown) => string} */
const misfit = (wanted, value) => ` is ${describe(value)}, and must be ${wanted}`;

/** @type {(wanted: string, fits: (value: unknown) => boolean) => Check} */
const scalar = (wanted, fits) => (value) => (fits(value) ? undefined : misfit(wanted, value));

const boolean = scalar("a boolean", (value) => typeof value === "boolean");
const u32 = scalar("a whole number from 0 to 2^32 - 1", (value) => typeof value === "number" && value >>> 0 === value);
const u64 = scalar(
  "a bigint from 0 to 2^64 - 1",
  (value) => typeof value === "bigint" && BigInt.asUintN(64, value) === value,
);

/** @type {Check} */
function string(value) {
  if (typeof value !== "string") {
    return misfit("a string", value);
  }
  return value.isWellFormed() ? undefined : misfit("a string with no lone surrogate", value);
}

/** @type {Check} */
const nothing = () => undefined;

/** @type {(check: Check) => Check} */
const option = (check) => (value) => (value === undefined || value === null ? undefined : check(value));

/** @type {(check: Check) => Check} */
const list = (check) => (value) => {
  if (!Array.isArray(value)) {
    return misfit("an array", value);
  }
  const index = value.findIndex((item) => check(item) !== undefined);
  return index < 0 ? undefined : `[${index}]${check(value[index])}`;
};

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isObject(value) {
  return typeof value === "object" && describe(value) === "an object";
}

/** @type {(fields: Record<string, Check>) => Check} */
const record = (fields) => (value) => {
  const names = Object.keys(fields);
  if (!isObject(value)) {
    return misfit(`an object {${names.join(", ")}}`, value);
  }
  const name = names.find((name) => fields[name](value[name]) !== undefined);
  return name && `.${name}${fields[name](value[name])}`;
};

/** @type {(cases: Record<string, Check>) => Check} */
const variant = (cases) => (value) => {
  if (!isObject(value)) {
    return misfit("an object {tag, val}", value);
  }
  if (typeof value.tag !== "string" || !Object.hasOwn(cases, value.tag)) {
    return `.tag${misfit(`one of ${Object.keys(cases).join(", ")}`, value.tag)}`;
  }
  const fault = cases[value.tag](value.val);
  return fault && `.val${fault}`;
};

/** @type {(verdicts: Record<string, Check>) => Check} */
const replies = (verdicts) => list(record({ verdict: variant(verdicts), state: option(string) }));

const hubObject = { kind: string, namespace: string, name: string };

const answers = {
  "metadata.describe": record({
    name: string,
    version: string,
    settingsSchema: option(string),
    grants: string,
    points: list(string),
    batchSize: u32,
  }),
  "validate.validate": list(record({ field: string, message: string })),
  "select.select": record({ clusters: list(string), dropped: list(record({ name: string, reason: string })) }),
  "gate.check": replies({
    allow: list(record({ key: string, limit: u32 })),
    wait: record({ reason: string, until: option(u64) }),
    refuse: string,
  }),
  "action.act": replies({ done: nothing, failed: string, again: record({ at: u64, reason: string }) }),
  "report.report": list(record({ type: string, status: option(boolean), reason: string, message: string })),
  "inspect.inspect": record({
    findings: list(record({ ...hubObject, reason: string, message: string })),
    remedies: list(
      record({
        ...hubObject,
        uid: string,
        resourceVersion: string,
        fix: variant({
          set: record({ field: string, value: string }),
          "remove-finalizer": record({ name: string, index: u32 }),
        }),
        why: string,
      }),
    ),
  }),
};

/** @typedef {keyof typeof answers} HookName */

/**
 * Throws a message that names the hook, the field and the type, unless the answer is of the hook's type.
 * @param {HookName} name
 * @param {unknown} answer
 */
export function checkAnswer(name, answer) {
  if (!Object.hasOwn(answers, name)) {
    throw `there is no hook ${name}: give \`hook\` one of ${Object.keys(answers).join(", ")}`;
  }
  const fault = answers[name](answer);
  if (fault) {
    throw `${name} gave an answer of the wrong type: answer${fault}`;
  }
}

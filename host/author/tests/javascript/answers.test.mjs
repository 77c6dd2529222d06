// Run by scripts/test-scaffolds.

import assert from "node:assert/strict";
import { test } from "node:test";
import { checkAnswer } from "../../templates/javascript/answers.js";

const object = { kind: "ConfigMap", namespace: "a", name: "b" };
const remedy = (fix) => ({ ...object, uid: "u", resourceVersion: "1", fix, why: "" });
const reply = (tag, val) => [{ verdict: { tag, val } }];

test("an answer of each hook's type passes", () => {
  const fixes = [
    { tag: "set", val: { field: "/spec/x", value: "1" } },
    { tag: "remove-finalizer", val: { name: "f", index: 0 } },
  ];
  const cases = [
    ["metadata.describe", { name: "n", version: "1", grants: "{}", points: ["select"], batchSize: 1 }],
    ["validate.validate", [{ field: "spec", message: "" }]],
    ["select.select", { clusters: ["a"], dropped: [{ name: "b", reason: "" }] }],
    ["gate.check", [...reply("allow", [{ key: "k", limit: 2 }]), ...reply("refuse", "no")]],
    ["gate.check", [...reply("wait", { reason: "", until: 1n }), ...reply("wait", { reason: "", until: null })]],
    ["action.act", [...reply("done"), ...reply("failed", ""), ...reply("again", { at: 1n, reason: "" })]],
    ["report.report", [{ type: "T", status: false, reason: "R", message: "" }]],
    ["inspect.inspect", { findings: [{ ...object, reason: "R", message: "" }], remedies: fixes.map(remedy) }],
  ];
  for (const [name, answer] of cases) {
    assert.doesNotThrow(() => checkAnswer(name, answer), name);
  }
});

test("an answer of the wrong type is named with its hook, its field and the type that is expected", () => {
  const cases = [
    ["gate.check", undefined, " is undefined, and must be an array"],
    ["gate.check", Promise.resolve([]), " is a Promise, and must be an array"],
    ["gate.check", new Array(1), "[0] is undefined, and must be an object {verdict, state}"],
    ["gate.check", [{ verdict: "allow" }], '[0].verdict is the string "allow", and must be an object {tag, val}'],
    ["gate.check", reply("done"), '[0].verdict.tag is the string "done", and must be one of allow, wait, refuse'],
    ["gate.check", [...reply("allow", []), ...reply("allow")], "[1].verdict.val is undefined, and must be an array"],
    ["gate.check", reply("allow", [{ key: "k", limit: -1 }]), "[0].verdict.val[0].limit is the number -1, and must"],
    ["gate.check", reply("refuse", "\ud800"), '[0].verdict.val is the string "\\ud800", and must be a string with no'],
    ["action.act", reply("again", { at: 5, reason: "" }), "[0].verdict.val.at is the number 5, and must be a bigint"],
    ["action.act", reply("again", { at: -1n, reason: "" }), "[0].verdict.val.at is the bigint -1, and must be a big"],
    ["action.act", [{ verdict: { tag: "done" }, state: {} }], "[0].state is an object, and must be a string"],
    ["select.select", ["a"], " is an array, and must be an object {clusters, dropped}"],
    ["select.select", null, " is null, and must be an object {clusters, dropped}"],
    ["report.report", [{ type: "T", status: "True" }], '[0].status is the string "True", and must be a boolean'],
  ];
  for (const [name, answer, fault] of cases) {
    const expected = `${name} gave an answer of the wrong type: answer${fault}`;
    const isExpected = (thrown) => {
      assert.equal(thrown.slice(0, expected.length), expected);
      return true;
    };
    assert.throws(() => checkAnswer(name, answer), isExpected);
  }
});

test("a name that is no hook's is refused", () => {
  assert.throws(() => checkAnswer("check", []), /there is no hook check: give `hook` one of metadata\.describe, /);
});

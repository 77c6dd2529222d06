;; A plugin built against the grown WIT. Its new hook returns what the new host function gives.
(component
  (import "tranche:plugin/context@0.1.2" (instance $context (export "fleet-size" (func (result u32)))))
  (core func $fleet-size (canon lower (func $context "fleet-size")))
  (core module $m
    (import "host" "fleet-size" (func $fleet-size (result i32)))
    (memory (export "memory") 1)
    ;; The description: the place and length of its name, version and grants, and a batch size of 1.
    (data (i32.const 0) "\64\00\00\00\05\00\00\00\64\00\00\00\05")
    (data (i32.const 28) "\69\00\00\00\02")
    (data (i32.const 44) "\01")
    (data (i32.const 100) "later{}")
    (func (export "describe") (result i32) i32.const 0)
    (func (export "roll-back") (result i32) call $fleet-size))
  (core instance $i (instantiate $m (with "host" (instance (export "fleet-size" (func $fleet-size))))))

  (type $description (record
    (field "name" string) (field "version" string) (field "settings-schema" (option string))
    (field "grants" string) (field "points" (list string)) (field "batch-size" u32)))
  (func $describe (result $description) (canon lift (core func $i "describe") (memory (core memory $i "memory"))))
  (instance $metadata (export "description" (type $description)) (export "describe" (func $describe)))
  (export "tranche:plugin/metadata@0.1.2" (instance $metadata))

  (func $roll-back (result u32) (canon lift (core func $i "roll-back")))
  (instance $rollback (export "roll-back" (func $roll-back)))
  (export "tranche:plugin/rollback@0.1.2" (instance $rollback)))

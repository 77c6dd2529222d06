//! A rollout whose next step would break an invariant is halted.

use crate::support::*;

#[test]
fn a_plan_that_was_edited_past_the_limit_halts_and_withdraws_that_rollout_alone() {
    let keeping = json!({ "clusters": ["a", "b", "c"], "actions": { "afterCompletion": { "deleteObjects": false } } });
    let hub = hub(&["a", "b", "c", "d"], &["p"]).cgu([strategy(1, 60), keeping]);
    let plan = json!({ "status": { "remediationPlan": [["a", "b", "c"]], "status": {
        "currentBatchRemediationProgress": { "b": { "state": "NotStarted" }, "c": { "state": "NotStarted" } },
    }}});
    let hub = hub.named_cgu("other", [json!({ "clusters": ["d"] })]);
    let run = hub.at("0:30", Edit::PatchStatus(CGU, cgu_key(UP), plan)).play();

    assert_holds(&[run.ending()], &["0:30 False InvariantBroken", "3 clusters at once, of 1 allowed"]);
    assert_holds(&run.notes(), &["Warning CguFailed", "Halted and withdrawn"]);
    assert_eq!((run.spans(), run.objects()), (vec!["a 0:00-0:30".into()], vec![]));
    assert_eq!(run.ending_of("other"), format!("1:00 {COMPLETED}"));
}

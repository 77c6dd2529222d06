use chrono::TimeDelta;
use serde_json::json;

use super::*;

fn at(second: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::seconds(second)
}

/// A child with one template, whose spec was written at `written`, and whose cluster said `verdict` at `said`.
fn child(value: u8, action: &str, written: i64, (verdict, said): (&str, i64)) -> Child {
    let definition = json!({ "kind": "ConfigurationPolicy", "metadata": { "name": "t" }, "spec": { "value": value } });
    let history = [json!({ "eventName": said.to_string(), "lastTimestamp": at(said), "message": verdict })];
    let object = json!({
        "metadata": { "name": "ns.p", "generation": written, "managedFields": [
            { "time": at(written), "fieldsV1": { "f:spec": {} } },
            { "time": at(said), "fieldsV1": { "f:status": {} }, "subresource": "status" },
        ]},
        "spec": { "remediationAction": action, "policy-templates": [{ "objectDefinition": definition }] },
        "status": {
            "compliant": verdict,
            "details": [{ "templateMeta": { "name": "t" }, "compliant": verdict, "history": history }],
        },
    });
    Child::read(&serde_json::from_str(&object.to_string()).unwrap()).unwrap()
}

/// The answers to the text and to the action, once these versions have been seen at 100 s, 101 s and so on.
fn answers<const N: usize>(versions: [Child; N]) -> [Option<Answer>; 2] {
    let last = versions.into_iter().zip(100..).fold(None, |before: Option<Child>, (mut child, second)| {
        child.observe(before.as_ref(), at(second));
        Some(child)
    });
    let template = &last.unwrap().templates[0];
    [template.text_answer, template.action_answer]
}

const OLD: (&str, i64) = ("Compliant", 2);

#[test]
fn a_child_that_is_first_seen_has_answered_if_its_entry_is_no_older_than_its_spec() {
    assert_eq!(answers([child(1, "inform", 1, OLD)]), [Some(Answer::At(at(2))); 2]);
    assert_eq!(answers([child(1, "inform", 3, OLD)]), [None; 2]);
}

#[test]
fn an_edit_is_answered_by_the_next_entry_or_if_that_is_dated_before_it_by_the_one_after() {
    let [first, edited] = [child(1, "inform", 1, OLD), child(2, "inform", 50, OLD)];
    let said = |second| child(2, "inform", 50, ("Compliant", second));
    assert_eq!(answers([first.clone(), edited.clone()]), [None; 2]);
    assert_eq!(answers([first.clone(), edited.clone(), said(48)])[0], Some(Answer::At(at(102))));
    assert_eq!(answers([first.clone(), edited.clone(), said(9)])[0], None);
    assert_eq!(answers([first, edited, said(9), said(10)])[0], Some(Answer::At(at(103))));
}

#[test]
fn a_switch_of_the_action_leaves_the_answer_to_the_text() {
    assert_eq!(answers([child(1, "inform", 1, OLD), child(1, "enforce", 50, OLD)]), [Some(Answer::At(at(2))), None]);
}

#[test]
fn an_edit_and_an_entry_that_are_seen_together_are_ordered_by_the_clocks() {
    let after = |said| answers([child(1, "inform", 1, OLD), child(2, "inform", 50, ("Compliant", said))])[0];
    assert_eq!([after(49), after(51)], [None, Some(Answer::At(at(101)))]);
}

#[test]
fn a_cluster_is_remediated_only_if_it_turned_compliant_after_enforcement_began() {
    let failing = ("NonCompliant", 2);
    let turned = |said| {
        let [waiting, enforced] = [child(1, "inform", 1, failing), child(2, "enforce", 50, failing)];
        answers([waiting, enforced, child(2, "enforce", 50, ("Compliant", said))])[0]
    };
    assert_eq!([turned(40), turned(60)], [None, Some(Answer::Remediated)]);
}

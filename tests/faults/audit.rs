//! The audit can fail.

use serde_json::{Value, json};

use super::{fleet, spec, until_whole};
use crate::harness::{
    Hub,
    audit::{Violation, violations},
    unique,
};

#[test]
fn the_audit_finds_each_breach_in_a_journal_that_was_tampered_with() {
    let fleet = fleet(Hub::shared(), unique!("audited"), 2);
    until_whole(&fleet, &fleet.roll_out("upgrade", spec(json!({ "maxConcurrency": 2 }))));
    let journal = fleet.journal();
    fleet.audit();

    let found_with = |pointer: &str, value: Value| {
        let mut journal = journal.clone();
        journal
            .iter_mut()
            .filter_map(|entry| entry.object.pointer_mut(pointer))
            .for_each(|field| *field = value.clone());
        violations(&journal).into_keys().collect::<Vec<_>>()
    };
    assert_eq!(found_with("/spec/remediationStrategy/maxConcurrency", json!(1)), [Violation::OverTheLimit]);
    assert_eq!(found_with("/metadata/labels/upgrading", Value::Null), [Violation::LostAction]);
    assert_eq!(found_with("/metadata/labels/done", Value::Null), [Violation::LostAction]);
    assert_eq!(found_with("/status/status/0/compliant", json!("NonCompliant")), [Violation::FalseSuccess]);
    assert_eq!(found_with("/status/clusters/0/state", json!("timedout")), [Violation::FalseSuccess]);
    assert_eq!(found_with("/status/conditions/0/status", json!("False")), [Violation::UserBlamed]);

    let undeleted: Vec<_> = journal.into_iter().filter(|entry| !entry.object.is_null()).collect();
    assert_eq!(violations(&undeleted).into_keys().collect::<Vec<_>>(), [Violation::LeftBehind]);
}

//! A controller whose clock jumps.

use chrono::TimeDelta;

use crate::support::*;

fn jump(hours: i64) -> Edit {
    Edit::JumpClock(TimeDelta::hours(hours))
}

#[test]
fn a_step_back_holds_up_no_site() {
    let run = hub(&["a", "b"], &["p"]).cgu([]).at("0:30", jump(-3)).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-2:00"]);
}

#[test]
fn a_step_back_does_not_lengthen_the_wait_to_settle() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "enable": false })]).at("0:59", relabel("a", json!({ "new": "" })));
    assert_eq!(hub.at("1:00", jump(-3)).at("1:00", enable(true)).play().spans(), ["a 1:03-2:03"]);
}

#[test]
fn a_step_forward_past_a_deadline_withdraws_at_once() {
    let run = hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 60)]).at("5:00", jump(3)).play();
    assert_eq!((run.spans(), run.ending()), (vec!["a 0:00-5:00".into()], format!("5:00 {TIMED_OUT}")));
}

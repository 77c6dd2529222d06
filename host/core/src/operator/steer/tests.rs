use std::sync::Arc;

use chrono::TimeDelta;
use tranche_api::{
    Key, Kind, Object, Time,
    cluster::Cluster,
    object::{Body, OwnerReference},
};

use super::*;
use crate::{fleet::Fleet, steering::Requests};

const NOW: Time = Time::UNIX_EPOCH;
const RUNNING: [&str; 4] = ["Progressing", "True", "InProgress", ""];
const TIMED_OUT: [&str; 4] = ["Succeeded", "False", "TimedOut", "It took too long"];
const RETRY: Command = Command::Retry { relapsed: false };

/// A rollout on which `a` is complete, `b` is in flight unless it has ended, and `c` and `d` have not started. Each
/// condition is its type, status, reason and message.
fn cgu(mut spec: Value, conditions: &[[&str; 4]]) -> Cgu {
    spec["remediationStrategy"]["maxConcurrency"] = json!(1);
    let has_ended = conditions.iter().any(|it| it[0] == "Succeeded");
    let conditions = conditions.iter().map(|[type_, status, reason, message]| {
        json!({ "type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": NOW })
    });
    let mut status = json!({
        "conditions": conditions.collect_vec(),
        "remediationPlan": [["a"], ["b"], ["c"], ["d"]],
        "clusters": [{ "name": "a", "state": "complete" }, { "name": "b", "state": "timedout" }],
        "status": { "startedAt": NOW },
    });
    if !has_ended {
        status["clusters"] = json!([{ "name": "a", "state": "complete" }]);
        status["status"] = json!({
            "startedAt": NOW, "currentBatch": 2, "currentBatchStartedAt": NOW,
            "currentBatchRemediationProgress": { "b": { "state": "InProgress", "policyIndex": 0 } },
        });
    }
    read(json!({ "metadata": { "namespace": "ns", "name": "up", "uid": "u" }, "spec": spec, "status": status }))
}

fn read(object: Value) -> Cgu {
    let Body::Cgu(cgu) = Object::parse(Kind::ClusterGroupUpgrade, &object.to_string()).unwrap().body else {
        unreachable!()
    };
    (*cgu).clone()
}

fn held(reason: HoldReason) -> Cgu {
    let mut cgu = cgu(json!({}), &[["Progressing", "True", reason.name(), "It holds"]]);
    Arc::make_mut(&mut cgu.status).tranche.hold =
        Some(tranche_api::cgu::Hold { reason: reason.name().into(), since: NOW });
    cgu
}

/// A hub on which `b` and `c` are in the east. It stores the request of each command, and no controller runs.
struct TestHub {
    cgus: Vec<Arc<Cgu>>,
    requests: Requests,
    fleet: Fleet,
    from: Requester,
    made: usize,
}

impl TestHub {
    fn with(cgu: Cgu) -> TestHub {
        let site = |(name, zone): (&str, &str)| Cluster {
            name: name.into(),
            labels: [("zone".into(), zone.into())].into(),
            ..Cluster::default()
        };
        let fleet = [("a", "west"), ("b", "east"), ("c", "east"), ("d", "west"), ("e", "north")].map(site);
        let from = Requester { user: "Ada L".into(), reason: String::new(), now: NOW };
        TestHub {
            cgus: vec![cgu.into()],
            requests: Requests::default(),
            fleet: fleet.into_iter().collect(),
            from,
            made: 0,
        }
    }

    fn state(&self) -> HubState<'_> {
        HubState { cgus: &self.cgus, requests: &self.requests, fleet: &self.fleet }
    }

    fn say(&mut self, command: Command) -> Result<Decision, Refused> {
        decide(&command, &self.cgus[0], &self.from, self.state()).inspect(|decision| self.store(decision))
    }

    fn say_to_all(&mut self, command: HubCommand) -> Result<Decision, Refused> {
        decide_for_hub(&command, &self.from, self.state()).inspect(|decision| self.store(decision))
    }

    fn store(&mut self, decision: &Decision) {
        let Some(request) = &decision.request else { return };
        self.made += 1;
        let request = request.named(format!("{}{}", request.prefix(), self.made));
        self.requests.put((Kind::Request(request.verb), request.key.clone()), Some(request.into()));
    }
}

fn spec(decision: Result<Decision, Refused>) -> RequestSpec {
    decision.unwrap().request.unwrap().spec
}

fn skip(sites: &[&str], selector: Option<&str>) -> Command {
    Command::Skip { sites: sites.iter().copied().map(Name::from).collect(), selector: parsed(selector) }
}

fn parsed(selector: Option<&str>) -> Option<SiteSelector> {
    selector.map(|text| text.parse().unwrap())
}

#[test]
fn a_resume_lifts_every_pause_and_a_repeat_changes_nothing() {
    let mut hub = TestHub::with(cgu(json!({}), &[RUNNING]));
    assert_eq!(hub.say(Command::Pause).unwrap().sites, ["c", "d"]);
    assert_eq!(hub.say(Command::Pause), Ok(Decision::default()));
    hub.from.reason = "a second cause".into();
    assert_eq!(spec(hub.say(Command::Pause)).reason, "a second cause");
    assert_eq!(spec(hub.say(Command::Resume)).lifts, ["up-pause-1", "up-pause-2"]);
    assert_eq!(hub.say(Command::Resume), Ok(Decision::default()));
}

#[test]
fn the_spec_is_patched_only_where_it_would_overrule_the_request() {
    let mut hub = TestHub::with(cgu(json!({ "enable": false }), &[RUNNING]));
    assert_eq!(hub.say(Command::Pause).unwrap().patch, None);
    assert_eq!(hub.say(Command::Resume).unwrap().patch, Some(json!({ "spec": { "enable": true } })));
    let mut hub = TestHub::with(cgu(json!({ "cancel": true }), &[TIMED_OUT]));
    assert_eq!(hub.say(RETRY).unwrap().patch, Some(json!({ "spec": { "cancel": null } })));
}

#[test]
fn a_resume_releases_only_the_holds_that_yield_to_it() {
    assert_eq!(spec(TestHub::with(held(HoldReason::Failing)).say(Command::Resume)).since, Some(NOW));
    let mut hub = TestHub::with(held(HoldReason::CanaryBroken));
    assert_eq!(hub.say(Command::Resume), Err(Refused::Held(HoldReason::CanaryBroken)));
    hub.say(Command::Pause).unwrap();
    let resumed = hub.say(Command::Resume).unwrap();
    assert_eq!((resumed.notes, resumed.released), (vec![Note::StillHeld(HoldReason::CanaryBroken)], vec![]));
}

#[test]
fn only_a_rollout_that_ended_without_success_is_retried() {
    let retry = |condition| TestHub::with(cgu(json!({}), &[condition])).say(RETRY);
    assert_eq!(retry(TIMED_OUT).unwrap().sites, ["b", "c", "d"]);
    assert_eq!(retry(["Succeeded", "True", "Completed", ""]), Err(Refused::Succeeded));
    assert_eq!(retry(RUNNING), Err(Refused::NotEnded));
}

#[test]
fn what_follows_a_retry_names_the_next_attempt_before_that_has_begun() {
    let mut hub = TestHub::with(cgu(json!({}), &[TIMED_OUT]));
    assert_eq!(hub.say(Command::Cancel), Err(Refused::Ended));
    assert_eq!(spec(hub.say(RETRY)).attempt, 1);
    assert_eq!(hub.say(RETRY), Ok(Decision::default()));
    assert_eq!(spec(hub.say(skip(&["b"], None))).attempt, 2);
    assert_eq!(spec(hub.say(Command::Cancel)).attempt, 2);
    assert_eq!(hub.say(RETRY), Err(Refused::NotEnded));
    assert_eq!(spec(TestHub::with(cgu(json!({ "retry": 1 }), &[TIMED_OUT])).say(Command::Cancel)).attempt, 2);
}

#[test]
fn a_retry_is_advised_only_if_it_would_be_taken() {
    let failed = cgu(json!({}), &[TIMED_OUT]);
    let (mut step, mut deleted) = (failed.clone(), failed.clone());
    step.metadata.labels.insert(labels::IBGU.into(), "up".into());
    step.metadata.owner_references.push(OwnerReference { uid: "ibgu".into(), controller: true });
    deleted.metadata.deletion_timestamp = Some(NOW);

    for (cgu, refusal) in [(failed, None), (step, Some(Refused::PlanStep)), (deleted, Some(Refused::Deleted))] {
        let summary = Summary::of(&cgu, NOW);
        let evidence = crate::operator::Evidence::default();
        for explanation in
            [summary.explain(&evidence, "tranche"), summary.explain_site("b", &evidence, "tranche").unwrap()]
        {
            let told = explanation.causes.into_iter().filter_map(|cause| cause.remedy).join("\n");
            assert_eq!(told.contains("`tranche retry"), refusal.is_none(), "{told}");
            assert_eq!(told.contains("a new ImageBasedGroupUpgrade"), refusal == Some(Refused::PlanStep), "{told}");
        }
        assert_eq!(TestHub::with(cgu).say(RETRY).err(), refusal);
    }
}

#[test]
fn a_skip_takes_the_sites_that_have_not_ended() {
    let mut hub = TestHub::with(cgu(json!({}), &[RUNNING]));
    let skipped = hub.say(skip(&["a"], Some("zone=east"))).unwrap();
    assert_eq!(skipped.withdrawn, ["b"]);
    assert_eq!(skipped.notes, [Note::Untouched(vec!["a".into()])]);
    assert_eq!(spec(Ok(skipped)).clusters, ["b", "c"]);
    assert_eq!(hub.say(skip(&["c"], None)).unwrap().request, None);
}

#[test]
fn a_skip_refuses_a_stranger_an_empty_match_and_a_canary() {
    let mut hub = TestHub::with(cgu(json!({ "remediationStrategy": { "canaries": ["a", "b"] } }), &[RUNNING]));
    assert_eq!(hub.say(skip(&["c", "e"], None)), Err(Refused::NoSuchSites(vec!["e".into()])));
    assert_eq!(hub.say(skip(&["c"], Some("zone=north"))), Err(Refused::NoSiteMatches("zone=north".into())));
    assert_eq!(hub.say(skip(&[], Some("zone"))), Err(Refused::Canaries(vec!["b".into()])));
}

#[test]
fn a_rollout_that_cannot_be_read_can_still_be_stopped() {
    let mut hub =
        TestHub::with(cgu(json!({ "remediationStrategy": { "maxFailures": 9_999_999_999_i64 } }), &[RUNNING]));
    assert_eq!(hub.say(Command::Cancel).unwrap().withdrawn, ["b"]);
    assert!(matches!(hub.say(Command::Resume), Err(Refused::Unreadable(_))));
}

#[test]
fn the_end_of_a_blocker_names_the_dependants_that_go_on_and_those_that_hold() {
    let dependant = |name: &str, annotations: Value| {
        let spec = json!({ "blockingCRs": [{ "name": "up" }], "remediationStrategy": { "maxConcurrency": 1 } });
        let metadata = json!({ "namespace": "ns", "name": name, "annotations": annotations });
        Arc::new(read(json!({ "metadata": metadata, "spec": spec })))
    };
    let effect = |command| {
        let mut hub = TestHub::with(cgu(json!({}), &[RUNNING]));
        hub.cgus.extend([
            dependant("strict", json!({})),
            dependant("next", json!({ labels::BLOCKING_MODE: "partial" })),
            dependant("undo", json!({ labels::BLOCKING_MODE: "partial", labels::CLEANS_UP: "true" })),
        ]);
        let Decision { released, held, .. } = hub.say(command).unwrap();
        [released, held].map(|keys| keys.iter().join(" "))
    };
    assert_eq!(effect(Command::Cancel), ["ns/undo", "ns/next"]);
    assert_eq!(effect(skip(&["b", "c", "d"], None)), ["ns/next ns/undo", ""]);
    assert_eq!(effect(skip(&["b"], None)), ["", ""]);
}

#[test]
fn only_a_stage_that_is_waiting_is_approved() {
    let approve = |stage: Option<&str>, messages: &[&str]| {
        let asking = messages.iter().map(|message| ["a.tranche.dev/Approved", "False", "WaitingForApproval", *message]);
        let cgu = cgu(json!({}), &asking.chain([RUNNING]).collect_vec());
        TestHub::with(cgu).say(Command::Approve { stage: stage.map(Name::from) })
    };
    let [canaries, half] = ["Stage canaries is waiting for approval: go", "Stage half is waiting for approval"];
    let RequestSpec { stage, since, by, .. } = spec(approve(None, &[canaries]));
    assert_eq!((stage.as_str(), since, by.as_str()), ("canaries", Some(NOW), "Ada L"));
    assert!(matches!(approve(Some("half"), &[canaries]), Err(Refused::NotAwaited { .. })));
    assert!(matches!(approve(None, &[canaries, half]), Err(Refused::Ambiguous(_))));
    assert_eq!(approve(None, &["Stage $(reboot) is waiting for approval"]), Err(Refused::NothingAwaited));
}

#[test]
fn an_unfreeze_releases_only_the_sites_that_no_other_freeze_covers() {
    let mut hub = TestHub::with(cgu(json!({}), &[RUNNING]));
    let freeze = |selector| HubCommand::Freeze { selector: parsed(selector), until: None };
    let unfreeze = |selector| HubCommand::Unfreeze { selector: parsed(selector) };
    assert_eq!(hub.say_to_all(freeze(Some("zone=east"))).unwrap().sites, ["c"]);
    assert_eq!(hub.say_to_all(freeze(Some("zone=east"))), Ok(Decision::default()));
    assert_eq!(hub.say_to_all(freeze(Some("zone"))).unwrap().held, [Key::new("ns", "up")]);
    assert!(matches!(hub.say_to_all(unfreeze(Some("zone=west"))), Err(Refused::NoSuchFreeze { .. })));
    assert_eq!(hub.say_to_all(unfreeze(Some("zone"))).unwrap().sites, ["d"]);
    assert_eq!(spec(hub.say_to_all(unfreeze(None))).lifts, ["freeze-1"]);
    assert_eq!(hub.say_to_all(unfreeze(None)), Ok(Decision::default()));
}

#[test]
fn a_freeze_refuses_a_past_time_and_an_empty_match() {
    let mut hub = TestHub::with(cgu(json!({}), &[RUNNING]));
    let past = NOW - TimeDelta::seconds(1);
    assert_eq!(hub.say_to_all(HubCommand::Freeze { selector: None, until: Some(past) }), Err(Refused::Past(past)));
    let nowhere = HubCommand::Freeze { selector: parsed(Some("zone=south")), until: None };
    assert_eq!(hub.say_to_all(nowhere), Err(Refused::NoClusterMatches("zone=south".into())));
}

#[test]
fn a_long_name_keeps_its_verb_and_stays_legal() {
    let mut long = cgu(json!({}), &[RUNNING]);
    long.metadata.name = format!("{}.{}", "a".repeat(50), "b".repeat(100)).into();
    let prefix = TestHub::with(long).say(Command::Pause).unwrap().request.unwrap().prefix();
    assert_eq!(prefix, format!("{}-pause-", "a".repeat(50)));
}

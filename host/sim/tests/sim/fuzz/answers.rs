//! A plugin may answer anything that the WIT can carry. It gets no more than its grants, and spoils no write.

use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::option;
use tranche_api::{Name, Time, condition::Truth};
use tranche_core::hook::*;

use super::*;

/// The parts from which the answer to any question is put together.
#[derive(Clone, Debug)]
struct AnswerParts {
    verdict: u8,
    word: String,
    text: String,
    state: Option<String>,
    time: Time,
    names: Vec<&'static str>,
    limit: u32,
    /// How many replies there are beside the right number.
    surplus: isize,
    effects: Vec<(&'static str, &'static str, String)>,
    notifies: bool,
}

fn any_parts() -> impl Strategy<Value = AnswerParts> {
    let word = || prop_oneof![4 => Just("Fine".to_owned()), 1 => "[A-Za-z0-9 ./é-]{0,4}", 1 => Just("Cgu".repeat(22))];
    let text = || ("[ -~é😀]{0,4}", select(vec![1, 1, 128])).prop_map(|(text, times)| text.repeat(times));
    let time = select(vec![Time::UNIX_EPOCH, moment("0:00"), moment("1:30"), "9999-12-31T23:59:59Z".parse().unwrap()]);
    let names = proptest::sample::subsequence(vec!["a", "b", "other", "", "no such"], 0..4).prop_shuffle();
    let effect = (select(vec!["a", "b", "other"]), select(vec!["mine/x", "mine/a b", "name", "theirs"]), word());
    let effects = prop_oneof![2 => Just(vec![]), 1 => vec(effect, 1..3)];
    let (limit, surplus) = (select(vec![0, 1, u32::MAX]), select(vec![0, 0, 0, 0, 0, 0, 1, -1]));
    (0..4u8, word(), text(), option::of(text()), time, names, limit, surplus, effects, any::<bool>()).prop_map(
        |(verdict, word, text, state, time, names, limit, surplus, effects, notifies)| AnswerParts {
            verdict,
            word,
            text,
            state,
            time,
            names,
            limit,
            surplus,
            effects,
            notifies,
        },
    )
}

impl AnswerParts {
    fn answer(self, call: &Call) -> Returned {
        let AnswerParts { verdict, word, text, state, time, names, limit, surplus, effects, notifies } = self;
        let (count, word) = (subjects(call).len().saturating_add_signed(surplus), Name::from(word));
        let names = names.into_iter().map(Name::from).collect_vec();
        let notice =
            Notice { warning: true, reason: word.clone(), note: text.clone(), cluster: names.first().cloned() };
        let answer = match &call.question {
            Question::Validate => Answer::Validate(vec![Problem { field: word.into(), message: text }]),
            Question::Select(_) if verdict == 0 => Answer::Select(Err(text)),
            Question::Select(_) => Answer::Select(Ok(Selection { clusters: names, dropped: vec![(word, text)] })),
            Question::Gate(..) => {
                let verdict = match verdict {
                    0 => GateVerdict::Refuse(text),
                    1 => GateVerdict::Wait(text, Some(time)),
                    _ => GateVerdict::Allow(
                        names.into_iter().map(|key| Claim { key, limit, neighbours: None }).collect(),
                    ),
                };
                Answer::Gate(vec![GateReply { verdict, state }; count])
            }
            Question::Action(..) => {
                let verdict = match verdict {
                    0 => ActionVerdict::Failed(text),
                    1 => ActionVerdict::Again(time, text),
                    _ => ActionVerdict::Done,
                };
                Answer::Action(vec![ActionReply { verdict, state }; count])
            }
            _ => {
                Answer::Report(vec![Reported { type_: word.clone(), status: Truth::True, reason: word, message: text }])
            }
        };
        let effect = |(cluster, key, value): (&str, &str, String)| {
            (cluster.into(), Change { field: Field::Label, key: key.into(), value: Some(value.into()) })
        };
        Returned {
            effects: effects.into_iter().map(effect).collect(),
            notices: notifies.then_some(notice).into_iter().collect(),
            ask_again: (verdict == 3).then_some(time),
            ..returned(Ok(answer))
        }
    }
}

#[test]
fn no_answer_gets_past_the_grants_invalidates_a_write_or_keeps_a_rollout_from_being_deleted() {
    let points = proptest::sample::subsequence(&<Point as strum::VariantArray>::VARIANTS[..14], 1..4);
    let all_parts = vec(option::weighted(0.7, any_parts()), 1..5);
    runner::check(60, (points, all_parts), &["succeeded", "failed", "held"], |(points, all_parts)| {
        let calls = AtomicUsize::new(0);
        let script = script("partner", &points).answers(move |call| {
            let parts = all_parts[calls.fetch_add(1, Ordering::Relaxed) % all_parts.len()].clone();
            parts.map_or_else(|| agree(call), |parts| parts.answer(call))
        });
        let grants = json!({ "labels": ["mine/"], "conditions": true, "events": true });
        let hub = hub(&["a", "b", "other"], &["p"]).plugin(script.granted(grants));
        let hub = hub.cgu([using("partner"), json!({ "clusters": ["a", "b"] })]);
        let run = hub.at("3:00", Edit::Delete(CGU, cgu_key(UP))).play_until("2:59");
        let endings = run.history(UP, "Succeeded");
        let run = run.play_to("15:00");

        assert_eq!((run.gone().len(), run.objects()), (1, vec![]));
        assert!(
            run.actions().iter().all(|it| it.contains(" a +mine/x") || it.contains(" b +mine/x")),
            "{:?}",
            run.actions()
        );
        let mut enforced = 0;
        for happening in run.world.trace() {
            match &happening.what {
                TraceEvent::Enforced { cluster, .. } => {
                    assert!(cluster != "other" && std::mem::replace(&mut enforced, 1) == 0)
                }
                TraceEvent::Withdrawn { .. } => enforced = 0,
                TraceEvent::Waiting { text, .. } => assert!(!text.contains("API server"), "{text}"),
                _ => {}
            }
        }
        match endings.first() {
            Some(ending) if ending.contains(" True ") => "succeeded",
            Some(_) => "failed",
            None => "held",
        }
    });
}

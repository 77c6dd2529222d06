//! What the system is told, and what happens when it does not listen.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tranche_sdk::{Outcome, Reply, Subject, Time};

use crate::settings::{OnFailure, Settings};

const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventType {
    RolloutStarted,
    RolloutCompleted,
    RolloutTimedOut,
    RolloutFailed,
    ClusterStarted,
    ClusterCompleted,
    ClusterTimedOut,
    ClusterFailed,
}

#[derive(Serialize)]
pub struct Event<'a> {
    key: &'a str,
    event: EventType,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a str>,
}

impl<'a> Event<'a> {
    /// What has happened to a subject, unless the settings leave that out.
    pub fn wanted(subject: &'a Subject, settings: &Settings) -> Option<Self> {
        use EventType::*;
        let (of_rollout, of_cluster) = match subject.outcome {
            None => (RolloutStarted, ClusterStarted),
            Some(Outcome::Complete) => (RolloutCompleted, ClusterCompleted),
            Some(Outcome::TimedOut) => (RolloutTimedOut, ClusterTimedOut),
            Some(_) => (RolloutFailed, ClusterFailed),
        };
        let event = if subject.cluster.is_some() { of_cluster } else { of_rollout };
        let (cluster, outcome) = (subject.cluster.as_deref(), subject.outcome.as_ref().map(Outcome::name));
        let is_wanted = settings.notify.as_ref().is_none_or(|wanted| wanted.contains(&event));
        is_wanted.then_some(Event { key: &subject.key, event, cluster, outcome })
    }
}

/// The replies once a request has failed, and a note on the events that are given up, if any are.
pub fn after_failure(
    subjects: &[Subject],
    settings: &Settings,
    cause: &str,
    now: Time,
) -> (Vec<Reply>, Option<String>) {
    let mut lost = Vec::new();
    let reply = |subject| {
        let Some(event) = Event::wanted(subject, settings) else { return Reply::done() };
        // A start's state comes back at the close, which gets its own time to try.
        let tag = event.outcome.unwrap_or("start");
        let since = failing_since(subject, tag).unwrap_or(now);
        if settings.on_failure == OnFailure::Continue && since + Duration::from_secs(settings.retry_seconds) <= now {
            lost.push(format!("{} ({tag})", event.cluster.unwrap_or("the rollout")));
            return Reply::done();
        }
        Reply::again(now + RETRY_AFTER, format!("cannot notify: {cause}")).keep(format!("{tag} {}", since.unix_millis))
    };
    let replies = subjects.iter().map(reply).collect();
    (replies, (!lost.is_empty()).then(|| format!("Gave up notifying: {cause}. Not sent: {}", lost.join(", "))))
}

fn failing_since(subject: &Subject, tag: &str) -> Option<Time> {
    Some(Time { unix_millis: subject.state.as_ref()?.strip_prefix(tag)?.trim().parse().ok()? })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranche_sdk::Verdict;

    use super::*;

    fn site(outcome: Option<Outcome>) -> Subject {
        Subject { cluster: Some("a".into()), key: "k".into(), state: None, outcome }
    }

    /// Fails every request from that second on. Gives the second at which the event is lost, if within an hour.
    fn lost_at(subject: &mut Subject, settings: &Settings, second: u64) -> Option<(u64, String)> {
        let mut now = Time { unix_millis: second * 1000 };
        while now.unix_millis < 3_600_000 {
            let (mut replies, lost) = after_failure(std::slice::from_ref(subject), settings, "down", now);
            let Reply { verdict: Verdict::Again(at, _), state } = replies.remove(0) else {
                return Some((now.unix_millis / 1000, lost.unwrap()));
            };
            assert_eq!(lost, None);
            (now, subject.state) = (at, state);
        }
        None
    }

    #[test]
    fn any_ending_but_a_success_or_a_timeout_is_a_failure_that_names_its_outcome() {
        let sent = |subject: Subject| json!(Event::wanted(&subject, &Settings::default()));
        assert_eq!(sent(site(None)), json!({ "key": "k", "event": "cluster-started", "cluster": "a" }));
        assert_eq!(sent(site(Some(Outcome::TimedOut)))["event"], "cluster-timed-out");
        let skipped = Subject { cluster: None, ..site(Some(Outcome::Unknown("skipped".into()))) };
        assert_eq!(sent(skipped), json!({ "key": "k", "event": "rollout-failed", "outcome": "skipped" }));
    }

    #[test]
    fn an_event_that_is_not_wanted_does_not_wait_for_those_that_are() {
        let settings = Settings { notify: Some(vec![EventType::ClusterTimedOut]), ..Settings::default() };
        let subjects = [site(Some(Outcome::Complete)), site(Some(Outcome::TimedOut))];
        let (replies, _) = after_failure(&subjects, &settings, "down", Time { unix_millis: 0 });
        assert_eq!(replies[0], Reply::done());
        assert_eq!(replies[1].verdict, Verdict::Again(Time { unix_millis: 5000 }, "cannot notify: down".into()));
    }

    #[test]
    fn by_default_a_start_and_its_close_are_each_tried_for_ten_seconds() {
        let (mut subject, settings) = (site(None), Settings::default());
        let note = |what| format!("Gave up notifying: down. Not sent: a ({what})");
        assert_eq!(lost_at(&mut subject, &settings, 0), Some((10, note("start"))));
        subject.outcome = Some(Outcome::Complete);
        assert_eq!(lost_at(&mut subject, &settings, 600), Some((610, note("complete"))));
    }

    #[test]
    fn told_to_wait_it_never_gives_up() {
        let settings = Settings { on_failure: OnFailure::Wait, ..Settings::default() };
        assert_eq!(lost_at(&mut site(None), &settings, 0), None);
    }
}

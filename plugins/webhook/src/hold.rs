//! What the system is asked about a start, and what its reply means. Only a clear `allow` opens a gate.

use std::{collections::BTreeMap, fmt};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de};
use tranche_sdk::{Decision, Point, Result, Subject, Time};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    Rollout,
    Batch,
    Cluster,
}

impl Start {
    pub fn at(point: &Point) -> Option<Start> {
        match point {
            Point::RolloutGate => Some(Start::Rollout),
            Point::BatchGate => Some(Start::Batch),
            Point::ClusterGate => Some(Start::Cluster),
            _ => None,
        }
    }
}

#[derive(Serialize)]
pub struct Question<'a> {
    key: &'a str,
    start: Start,
    #[serde(skip_serializing_if = "Option::is_none")]
    batch: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
}

impl<'a> Question<'a> {
    pub fn new(start: Start, batch: Option<u32>, subject: &'a Subject) -> Self {
        Question { key: &subject.key, start, batch, cluster: subject.cluster.as_deref() }
    }
}

/// The system's reply. An unknown key is refused, since it may be a misspelt `clusters` that was to hold some back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a verdict")]
pub struct Answer {
    verdict: Verdict,
    reason: Option<String>,
    until: Option<DateTime<Utc>>,
    /// The answers for clusters that differ from this one.
    #[serde(default, deserialize_with = "each_once")]
    clusters: BTreeMap<String, Answer>,
}

impl Answer {
    /// The first cluster whose own answer is not `allow`.
    fn held_back(&self) -> Option<&String> {
        self.clusters.iter().find(|(_, own)| own.verdict != Verdict::Allow).map(|(name, _)| name)
    }
}

/// A plain map would keep the later of a cluster's two answers, and lose a refusal. Go writes an empty map as `null`.
fn each_once<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<BTreeMap<String, Answer>, D::Error> {
    struct EachOnce;

    impl<'de> de::Visitor<'de> for EachOnce {
        type Value = BTreeMap<String, Answer>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object with an answer for each cluster")
        }

        fn visit_unit<E>(self) -> std::result::Result<Self::Value, E> {
            Ok(BTreeMap::new())
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> std::result::Result<Self::Value, A::Error> {
            let mut answers = BTreeMap::new();
            while let Some((name, answer)) = entries.next_entry::<String, Answer>()? {
                if answers.insert(name.clone(), answer).is_some() {
                    return Err(de::Error::custom(format!("the cluster {name} is named twice")));
                }
            }
            Ok(answers)
        }
    }

    deserializer.deserialize_any(EachOnce)
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Allow,
    Wait,
    Refuse,
}

/// A system that fails is a wait and no error, which the host would retry in ever smaller requests.
pub fn decide(reply: &Result<Answer>, subject: &Subject, hold: &[Start], now: Time, next_poll: Time) -> Decision {
    let answer = match reply {
        Ok(all) => subject.cluster.as_ref().and_then(|name| all.clusters.get(name)).unwrap_or(all),
        Err(cause) => return Decision::wait_until(next_poll, format!("no usable answer: {cause}")),
    };
    let reason = answer.reason.as_deref().unwrap_or("the system gave no reason");
    let until = answer.until.and_then(|until| Some(Time { unix_millis: until.timestamp_millis().try_into().ok()? }));
    match answer.verdict {
        // Only the gate of a cluster can keep that one back.
        Verdict::Allow if !hold.contains(&Start::Cluster) => match answer.held_back() {
            Some(name) => Decision::wait_until(
                next_poll,
                format!("the system holds back {name}, but clusters are not asked about: add cluster to settings.hold"),
            ),
            None => Decision::allow(),
        },
        Verdict::Allow => Decision::allow(),
        Verdict::Wait => Decision::wait_until(until.filter(|until| *until > now).unwrap_or(next_poll), reason),
        Verdict::Refuse => Decision::refuse(reason),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranche_sdk::Passage;

    use super::*;

    const NOW: Time = Time { unix_millis: 60_000 };
    const NEXT_POLL: Time = Time { unix_millis: 90_000 };

    fn decided(body: &str, cluster: &str) -> Decision {
        let subject = Subject { cluster: Some(cluster.into()), ..Subject::default() };
        decide(&serde_json::from_str(body).map_err(Into::into), &subject, &[Start::Cluster], NOW, NEXT_POLL)
    }

    fn decided_for_all(body: &str, hold: &[Start]) -> Decision {
        decide(&serde_json::from_str(body).map_err(Into::into), &Subject::default(), hold, NOW, NEXT_POLL)
    }

    #[test]
    fn a_cluster_that_is_held_back_holds_everything_unless_clusters_are_asked_about() {
        let reply = |verdict| json!({ "verdict": "allow", "clusters": { "b": { "verdict": verdict } } }).to_string();
        let why = "the system holds back b, but clusters are not asked about: add cluster to settings.hold";
        for start in [Start::Rollout, Start::Batch] {
            for verdict in ["wait", "refuse"] {
                assert_eq!(decided_for_all(&reply(verdict), &[start]), Decision::wait_until(NEXT_POLL, why));
                assert_eq!(decided_for_all(&reply(verdict), &[start, Start::Cluster]), Decision::allow());
            }
            assert_eq!(decided_for_all(&reply("allow"), &[start]), Decision::allow());
        }
    }

    #[test]
    fn null_clusters_are_none() {
        assert_eq!(decided(r#"{"verdict": "allow", "clusters": null}"#, "a"), Decision::allow());
    }

    #[test]
    fn a_cluster_that_is_named_twice_makes_the_reply_unusable() {
        let body = r#"{"verdict": "allow", "clusters": {"a": {"verdict": "refuse"}, "a": {"verdict": "allow"}}}"#;
        let Passage::Wait(reason, _) = decided(body, "a").passage else { panic!("it does not wait") };
        assert!(reason.starts_with("no usable answer: the cluster a is named twice"), "{reason}");
    }

    #[test]
    fn a_clusters_own_answer_overrides_the_general_one() {
        let body = r#"{"verdict": "allow", "clusters": {"b": {"verdict": "refuse", "reason": "being retired"}}}"#;
        assert_eq!(decided(body, "a"), Decision::allow());
        assert_eq!(decided(body, "b"), Decision::refuse("being retired"));
    }

    #[test]
    fn a_wait_lasts_until_the_time_given_in_any_zone() {
        let body = r#"{"verdict": "wait", "reason": "freeze", "until": "1970-01-01T03:00:00+02:00"}"#;
        assert_eq!(decided(body, "a"), Decision::wait_until(Time { unix_millis: 3_600_000 }, "freeze"));
    }

    #[test]
    fn a_wait_without_a_time_to_come_lasts_until_the_next_poll() {
        for until in [json!(null), json!("1970-01-01T00:01:00Z"), json!("0001-01-01T00:00:00Z")] {
            let body = json!({ "verdict": "wait", "reason": "freeze", "until": until }).to_string();
            assert_eq!(decided(&body, "a"), Decision::wait_until(NEXT_POLL, "freeze"), "{until}");
        }
    }

    #[test]
    fn nonsense_neither_opens_a_gate_nor_refuses() {
        for body in [
            "",
            "OK",
            "true",
            "{}",
            r#""allow""#,
            r#"["allow"]"#,
            "<html>Please log in</html>",
            r#"{"verdict": "yes"}"#,
            r#"{"verdict": "allow""#,
            r#"{"verdict": "refuse", "verdict": "allow"}"#,
            r#"{"verdict": "allow", "until": "soon"}"#,
            r#"{"verdict": "allow", "cluster": {"a": {"verdict": "refuse"}}}"#,
            r#"{"verdict": "allow", "clusters": {"a": "refuse"}}"#,
        ] {
            let Passage::Wait(reason, Some(NEXT_POLL)) = decided(body, "a").passage else { panic!("{body}") };
            assert!(reason.starts_with("no usable answer: "), "{reason}");
        }
    }

    #[test]
    fn a_question_about_a_batch_has_its_number_and_no_cluster() {
        let subject = Subject { key: "k".into(), ..Subject::default() };
        let question = Question::new(Start::Batch, Some(2), &subject);
        assert_eq!(json!(question), json!({ "key": "k", "start": "batch", "batch": 2 }));
    }
}

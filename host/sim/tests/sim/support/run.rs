//! Reads a run as lines that a test can compare.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name,
    cgu::ClusterGroupUpgradeStatus,
    condition::{self, Condition},
    plugin::PluginStatus,
};
use tranche_core::hook::Field;
use tranche_sim::world::{TraceEntry, TraceEvent, World};

use super::{CGU, Calls, LIMIT, UP, cgu_key, time};

pub fn clock(at: TimeDelta) -> String {
    format!("{}:{:02}", at.num_minutes(), at.num_seconds() % 60)
}

/// A world that has been played. Methods that name no CGU are about `up`.
pub struct Run {
    pub world: World,
    pub calls: Calls,
}

impl Run {
    pub fn play_on(mut self) -> Run {
        self.world.run(LIMIT).unwrap();
        self
    }

    pub fn play_to(mut self, limit: &str) -> Run {
        self.world.run(time(limit)).unwrap();
        self
    }

    /// The happenings that `tell` has words for, each after its time.
    pub fn lines(&self, tell: impl Fn(&TraceEvent) -> Option<String>) -> Vec<String> {
        let line = |TraceEntry { at, what }: &TraceEntry| Some(format!("{} {}", clock(*at), tell(what)?));
        self.world.trace().iter().filter_map(line).collect()
    }

    /// For each cluster, when its enforcement began and when the last of it was withdrawn: `a 0:00-9:00`.
    pub fn spans(&self) -> Vec<String> {
        self.spans_of(UP)
    }

    pub fn spans_of(&self, name: &str) -> Vec<String> {
        let mut spans: BTreeMap<&Name, (String, i32)> = BTreeMap::new();
        for TraceEntry { at, what } in self.world.trace() {
            let (cluster, step) = match what {
                TraceEvent::Enforced { cgu, cluster, .. } if cgu.name == name => (cluster, 1),
                TraceEvent::Withdrawn { cgu, cluster, .. } if cgu.name == name => (cluster, -1),
                _ => continue,
            };
            let (text, depth) = spans.entry(cluster).or_insert((cluster.to_string(), 0));
            match (*depth, step) {
                (0, _) => *text += &format!(" {}-", clock(*at)),
                (1, -1) => *text += &clock(*at),
                _ => {}
            }
            *depth += step;
        }
        spans.into_values().map(|(text, _)| text).collect()
    }

    /// Each start of enforcement: `1:00 a policy`.
    pub fn enforced(&self) -> Vec<String> {
        self.lines(|what| match what {
            TraceEvent::Enforced { cluster, policy, .. } => Some(format!("{cluster} {}", policy.name)),
            _ => None,
        })
    }

    /// Each change that an action made: `1:00 a +label=value`, `1:00 a -@annotation`.
    pub fn actions(&self) -> Vec<String> {
        self.lines(|what| {
            let TraceEvent::Metadata { cluster, change, by_action: true } = what else { return None };
            let key = if change.field == Field::Label { change.key.to_string() } else { format!("@{}", change.key) };
            Some(match change.value.as_deref() {
                None => format!("{cluster} -{key}"),
                Some("") => format!("{cluster} +{key}"),
                Some(value) => format!("{cluster} +{key}={value}"),
            })
        })
    }

    /// Each value that a condition has had: `0:00 True Reason: message`.
    pub fn history(&self, name: &str, type_: &str) -> Vec<String> {
        self.lines(|what| match what {
            TraceEvent::Condition { cgu, condition } if cgu.name == name && condition.type_ == type_ => {
                Some(tell(condition))
            }
            _ => None,
        })
    }

    /// When and how the rollout ended. It may do so only once.
    #[track_caller]
    pub fn ending(&self) -> String {
        self.ending_of(UP)
    }

    #[track_caller]
    pub fn ending_of(&self, name: &str) -> String {
        let endings = self.history(name, "Succeeded");
        assert_eq!(endings.len(), 1, "{name} has the endings {endings:?} and the status {:#}", self.json(name));
        endings[0].clone()
    }

    /// The conditions as they now are: `Type True Reason: message`.
    pub fn conditions(&self) -> Vec<String> {
        self.status().conditions.iter().map(|condition| format!("{} {}", condition.type_, tell(condition))).collect()
    }

    /// The last condition, which `kubectl get cgu` prints.
    pub fn state(&self) -> String {
        self.conditions().pop().unwrap()
    }

    /// Each reason that `Progressing` has had, as it came: `5:00 Paused`.
    pub fn reasons(&self) -> Vec<String> {
        let lines = self.history(UP, "Progressing");
        let words = lines.iter().filter_map(|line| line.split(' ').next_tuple());
        let changes = words.dedup_by(|(_, _, before), (_, _, after)| before == after);
        changes.map(|(at, _, reason)| format!("{at} {}", reason.trim_end_matches(':'))).collect()
    }

    /// `status.clusters`: `a complete`, `b timedout at policy`.
    pub fn results(&self) -> Vec<String> {
        self.results_of(UP)
    }

    pub fn results_of(&self, name: &str) -> Vec<String> {
        let results = self.status_of(name).clusters.iter().map(|result| match &result.current_policy {
            Some(policy) => format!("{} {} at {}", result.name, result.state, policy.name),
            None => format!("{} {}", result.name, result.state),
        });
        results.collect()
    }

    /// How each selected cluster stands: `a Complete`, `b NotBound: why`.
    pub fn sites(&self) -> Vec<String> {
        let sites = tranche_core::rollout::sites(&self.world.cgus()[&cgu_key(UP)]).into_iter();
        let lines = sites.map(|site| format!("{} {}: {}", site.name, site.status.name(), site.reason));
        lines.map(|line| line.trim_end_matches(": ").into()).collect()
    }

    /// The batches: `a b`.
    pub fn plan(&self) -> Vec<String> {
        self.status().remediation_plan.iter().map(|batch| batch.iter().join(" ")).collect()
    }

    pub fn status(&self) -> &ClusterGroupUpgradeStatus {
        self.status_of(UP)
    }

    pub fn status_of(&self, name: &str) -> &ClusterGroupUpgradeStatus {
        &self.world.cgus()[&cgu_key(name)].status
    }

    /// A CGU's status as it is stored.
    pub fn json(&self, name: &str) -> &Value {
        self.world.get(CGU, &cgu_key(name)).map_or(&Value::Null, |cgu| &cgu["status"])
    }

    /// The Events about a rollout that have this action, or all of them.
    pub fn events(&self, name: &str, action: Option<&str>) -> Vec<&Value> {
        let events = self.world.trace().iter().filter_map(|happening| match &happening.what {
            TraceEvent::Event { cgu, event } if cgu.name == name => Some(event),
            _ => None,
        });
        events.filter(|event| action.is_none_or(|action| event["action"] == action)).collect()
    }

    /// Every Event: `5:00 Warning Reason: note`.
    pub fn notes(&self) -> Vec<String> {
        self.lines(|what| {
            let TraceEvent::Event { event, .. } = what else { return None };
            let [type_, reason, note] = ["type", "reason", "note"].map(|field| event[field].as_str().unwrap());
            Some(format!("{type_} {reason}: {note}"))
        })
    }

    /// Those that are not the host's own.
    pub fn notices(&self) -> Vec<String> {
        self.notes().into_iter().filter(|line| !line.split(' ').nth(2).unwrap().starts_with("Cgu")).collect()
    }

    pub fn plugin(&self, name: &str) -> PluginStatus {
        serde_json::from_value(self.world.get(Kind::Plugin, &Key::global(name)).unwrap()["status"].clone()).unwrap()
    }

    /// A Plugin's three conditions, each as `Type=Status/Reason`.
    pub fn health(&self, name: &str) -> String {
        let conditions = self.plugin(name).conditions;
        let each = ["Available", "Progressing", "Degraded"].map(|type_| condition::find(&conditions, type_).unwrap());
        each.iter().map(|it| format!("{}={:?}/{}", it.type_, it.status, it.reason)).join(" ")
    }

    /// When objects went from the hub: `5:00 up`.
    pub fn gone(&self) -> Vec<String> {
        self.lines(|what| if let TraceEvent::Gone { key, .. } = what { Some(key.name.to_string()) } else { None })
    }

    /// The Placements, bindings, views and works on the hub.
    pub fn objects(&self) -> Vec<String> {
        let kinds = [
            Kind::Placement,
            Kind::PlacementRule,
            Kind::PlacementBinding,
            Kind::ManagedClusterView,
            Kind::ManifestWork,
        ];
        let field = |object: &Value, name| object["metadata"][name].as_str().unwrap().to_owned();
        let all = kinds.into_iter().flat_map(|kind| self.world.list(kind).map(move |object| (kind, object)));
        all.map(|(kind, object)| format!("{kind} {}/{}", field(object, "namespace"), field(object, "name"))).collect()
    }

    /// Asserts that one condition, wait or warning of the status holds all of these words.
    #[track_caller]
    pub fn assert_says(&self, words: &[&str]) {
        let record = &self.status().tranche;
        assert_holds(&[self.conditions(), record.waiting.clone(), record.warnings.clone()].concat(), words);
    }

    /// Asserts that the rollout has touched nothing and has not ended, and that a False condition holds these words.
    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert_eq!([self.spans(), self.actions(), self.history(UP, "Succeeded")], [super::NOTHING; 3]);
        let state = self.state();
        assert!(state.contains(" False "), "{state}");
        assert_holds(&[state], words);
    }
}

#[track_caller]
pub fn assert_holds(texts: &[String], words: &[&str]) {
    let holds = |text: &String| words.iter().all(|word| text.contains(word));
    assert!(texts.iter().any(holds), "none of {texts:#?} holds all of {words:?}");
}

fn tell(condition: &Condition) -> String {
    format!("{:?} {}: {}", condition.status, condition.reason, condition.message)
}

//! Goes wrong on request, for tests of the host.
//!
//! It is called at every point and asks for no grant. Its settings, such as `{at: cluster-start, do: spin}`, say
//! where it does what. Everywhere else it finds no problem, keeps every candidate, allows, is done and reports
//! nothing.

mod reach;
mod settings;
mod wasi;

use std::{hint::black_box, time::Duration};

use tranche_sdk::{
    Action, Claim, Condition, Decision, Gate, Inspect, Inspection, Metadata, Passage, Plugin, Point, Problem, Reply,
    Report, Result, Select, Selection, Subject, Time, Validate, clusters, context, effects, events, holds, log,
    metadata, objects::Object, results, state,
};

use crate::settings::{Behaviour, Settings};

/// The plugin.
pub struct Misbehave;

tranche_sdk::export!(Misbehave: validate, select, gate, action, report, inspect);

impl Plugin for Misbehave {
    fn metadata() -> Metadata {
        use Point::*;
        metadata!(
            Validate,
            Select,
            RolloutGate,
            BatchGate,
            ClusterGate,
            FlightGate,
            CompletionGate,
            RolloutStart,
            BeforeEnable,
            ClusterStart,
            ClusterApplied,
            ClusterClose,
            RolloutEnd,
            Report,
            Inspect
        )
        .settings_schema(r#"{"type":"object","properties":{"at":{"type":"string"},"text":{"type":"string"}}}"#)
    }
}

impl Validate for Misbehave {
    fn validate() -> Result<Vec<Problem>> {
        let Settings { behaviour, text, .. } = misbehave(&Point::Validate, &[])?;
        let problem = (behaviour == Behaviour::Refuse).then(|| Problem { field: "spec".into(), message: text });
        Ok(problem.into_iter().collect())
    }
}

impl Select for Misbehave {
    fn select(mut candidates: Vec<String>) -> Result<Selection> {
        let Settings { behaviour, text, .. } = misbehave(&Point::Select, &candidates)?;
        let mut dropped = Vec::new();
        match behaviour {
            Behaviour::Refuse => dropped.extend(candidates.drain(..).map(|name| (name, text.clone()))),
            Behaviour::AddCluster => candidates.push(text),
            Behaviour::Sift => {
                let kept =
                    clusters::get(&candidates).into_iter().filter(|cluster| cluster.label("zone") == Some(&text));
                candidates = kept.map(|cluster| cluster.name).collect();
            }
            _ => {}
        }
        Ok(Selection { clusters: candidates, dropped })
    }
}

impl Gate for Misbehave {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let Settings { behaviour, cluster, text, .. } = misbehave(&point, &names(subjects))?;
        let (key, limit) = text.split_once(' ').unwrap_or_default();
        let decide = |subject: &Subject| match behaviour {
            Behaviour::NoReplies => None,
            _ if cluster.is_some() && cluster != subject.cluster => Some(Decision::allow()),
            Behaviour::Refuse => Some(Decision::refuse(&text)),
            Behaviour::Wait => Some(Decision::wait(&text)),
            Behaviour::Claim => Some(Decision::allow().claim(key, limit.parse().ok()?)),
            Behaviour::Neighbours => Some(Passage::Allow(text.split_whitespace().map(rack).collect()).into()),
            Behaviour::Keep => Some(Decision::allow().keep(&text)),
            Behaviour::Again if subject.state.is_none() => {
                Some(Decision::wait_until(in_minutes(1), &text).keep("waited"))
            }
            _ => Some(Decision::allow()),
        };
        Ok(subjects.iter().filter_map(decide).collect())
    }
}

impl Action for Misbehave {
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>> {
        let Settings { behaviour, cluster, text, .. } = misbehave(&point, &names(subjects))?;
        let reply = |subject: &Subject| match behaviour {
            Behaviour::NoReplies => None,
            _ if cluster.is_some() && cluster != subject.cluster => Some(Reply::done()),
            Behaviour::Refuse => Some(Reply::failed(&text)),
            Behaviour::Keep => Some(Reply::done().keep(&text)),
            Behaviour::Again if subject.state.is_none() => Some(Reply::again(in_minutes(1), &text).keep("waited")),
            _ => Some(Reply::done()),
        };
        Ok(subjects.iter().filter_map(reply).collect())
    }
}

impl Report for Misbehave {
    fn report() -> Result<Vec<Condition>> {
        let Settings { behaviour, text, .. } = misbehave(&Point::Report, &[])?;
        let words = text.split_whitespace().filter(|_| behaviour == Behaviour::Conditions);
        let condition =
            |word: &str| Condition { type_: word.into(), status: None, reason: word.into(), message: text.clone() };
        Ok(words.map(condition).collect())
    }
}

impl Inspect for Misbehave {
    fn inspect() -> Result<Inspection> {
        let Settings { behaviour, text, .. } = misbehave(&Point::Inspect, &[])?;
        match behaviour {
            Behaviour::Find => Ok(Inspection { remedies: vec![], ..reach::inspect(&text)? }),
            Behaviour::Remedy => reach::inspect(&text),
            _ => Ok(Inspection::default()),
        }
    }
}

fn names(subjects: &[Subject]) -> Vec<String> {
    subjects.iter().filter_map(|subject| subject.cluster.clone()).collect()
}

/// Does what is the same at every point, and returns the settings that apply to this call.
fn misbehave(point: &Point, names: &[String]) -> Result<Settings> {
    let settings: Settings = context::settings()?;
    if settings.at != point.name() || settings.cluster.as_ref().is_some_and(|cluster| !names.contains(cluster)) {
        return Ok(Settings::default());
    }
    let text = settings.text.as_str();
    match settings.behaviour {
        Behaviour::Panic => panic!("{text}"),
        Behaviour::Trap => std::process::abort(),
        Behaviour::Spin => forever(|_| ()),
        Behaviour::Sleep => wasi::sleep(Duration::from_secs(3600)),
        Behaviour::HugeRandom => drop(wasi::random_bytes(1 << 30)),
        Behaviour::HugeWrite => wasi::write_zeroes(1 << 40),
        Behaviour::Files => return Err(wasi::files().into()),
        Behaviour::Sockets => return Err(wasi::sockets().into()),
        Behaviour::Grow => forever(|_| black_box(Vec::<u8>::with_capacity(1 << 20)).leak().len()),
        Behaviour::Recurse => recurse(),
        Behaviour::FloodLogs => (0..10_000).for_each(|_| log::write(log::Level::Info, text)),
        Behaviour::FloodCalls => forever(|_| context::now()),
        Behaviour::FloodEffects => forever(|_| effects::change_annotation(names, "a", Some(&"x".repeat(1000)))),
        Behaviour::FloodReads => forever(|round| clusters::get(&[format!("{round:0200}")])),
        Behaviour::HugeResult => return Err("x".repeat(8 << 20).into()),
        Behaviour::Error => return Err(text.into()),
        Behaviour::Echo => return Err(context::cgu::<serde_json::Value>(text)?.unwrap_or_default().to_string().into()),
        Behaviour::Lookup => return Err(lookup(text).into()),
        Behaviour::List if text.is_empty() => return Err(clusters::all().join(" ").into()),
        Behaviour::List => return Err(clusters::labelled(text, None)?.join(" ").into()),
        Behaviour::Results => return Err(format!("{:?}", results::get(Some(&["zone".into()]))).into()),
        Behaviour::State => {
            return Err(
                format!("{:?} {} {}", state::rollout(), state::is_inherited(Some("a")), state::bytes_left()).into()
            );
        }
        Behaviour::Hold if holds::released_at().is_none() => holds::hold(text),
        Behaviour::Apply => Object::on_hub(&cluster_a(), serde_json::from_str(text)?).apply(),
        Behaviour::ApplyOnSpoke => {
            let object = Object::on_spoke(&cluster_a(), serde_json::from_str(text)?);
            object.apply();
            object.get::<serde_json::Value>()?.map_or(Ok(()), |seen| Err(seen.to_string()))?;
        }
        Behaviour::AskAgain => [2, 1, 3].into_iter().map(in_minutes).for_each(context::ask_again),
        Behaviour::BadTime => context::ask_again(Time { unix_millis: u64::MAX }),
        Behaviour::Label if text.is_empty() => effects::change_label(names, "misbehaved", Some("true")),
        Behaviour::Label => effects::change_label(&[text.into()], "misbehaved", Some("true")),
        Behaviour::Annotate => effects::change_annotation(names, "misbehaved", Some("true")),
        Behaviour::Event => events::warning("Misbehaved", text, names.first().map(String::as_str)),
        Behaviour::Terms => return Err(reach::terms().into()),
        Behaviour::Progress => drop(context::progress()),
        Behaviour::HubRead => return Err(reach::hub_read(text)?.into()),
        Behaviour::HubList => return Err(reach::hub_list(text)?.into()),
        Behaviour::FloodRequests => forever(|_| reach::hub_read(text)),
        Behaviour::SpokeRead => return Err(reach::spoke_read(text)?.into()),
        Behaviour::Http => return Err(reach::http(text)?.into()),
        Behaviour::HttpQuietly => drop(reach::http(text)),
        _ => {}
    }
    Ok(settings)
}

fn cluster_a() -> Subject {
    Subject { cluster: Some("a".into()), ..Subject::default() }
}

fn lookup(names: &str) -> String {
    let found = clusters::get(&names.split_whitespace().map(String::from).collect::<Vec<_>>());
    found
        .iter()
        .map(|cluster| format!("{} {:?} {:?};", cluster.name, cluster.label("zone"), cluster.available))
        .collect()
}

fn rack(label: &str) -> Claim {
    let neighbours = label.split_once('=').map(|(key, value)| (key.into(), value.into()));
    Claim { key: "rack".into(), limit: 1, neighbours }
}

fn in_minutes(minutes: u64) -> Time {
    context::now() + Duration::from_secs(60 * minutes)
}

fn forever<T>(step: impl Fn(u64) -> T) {
    for round in 0..u64::MAX {
        black_box(step(round));
    }
}

/// Calls itself through a pointer that the optimiser cannot follow, and not as its last act.
fn recurse() {
    black_box(recurse as fn())();
    black_box(());
}

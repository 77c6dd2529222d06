//! Each example ends the same, at whichever of its writes the engine dies.

use std::path::{Path, PathBuf};

use chrono::{DateTime, TimeDelta};
use itertools::Itertools;
use tranche_sim::{
    input::{Input, Source},
    scenario::Scenario,
    world::{Setup, Stop, World},
};

use crate::support::*;

/// Of an example's crashes, in order, one in so many is played unless `TRANCHE_SIM_STRIDE` says otherwise. It is odd,
/// so that crashes before and after a write take turns.
const STRIDE: usize = 19;
/// Longer than any example takes.
const LONGEST: TimeDelta = TimeDelta::days(7);
/// What an unfinished cluster's work last said. A crash may lose it, since the work's deletion waits for no status write.
const LAST_WORDS: &str = ".currentManifestWork.status.";
/// The fields that count an API server's writes, or a site's evaluations.
const COUNTED: [&str; 3] = ["uid", "resourceVersion", "history"];

/// The inputs that an example's folder holds.
fn inputs(folder: &Path) -> Vec<Vec<Source>> {
    let find = |path: &str| Source::find(&folder.join(path)).unwrap();
    let scaled = |file: &str, from: &str, to: &str| {
        let text = std::fs::read_to_string(folder.join(file)).unwrap();
        assert!(text.contains(from), "{file} has no {from}");
        Source::new(file, text.replace(from, to))
    };
    match folder.file_name().unwrap().to_str().unwrap() {
        // Nine sites, three at a time, of which about two are dead.
        "batches-or-sliding" => Vec::from(["batches.yaml", "sliding.yaml"].map(|rollout| {
            let fleet =
                scaled("fleet.yaml", "clusters: 3500", "clusters: 9").text().replace("percent: 2", "percent: 20");
            vec![Source::new("fleet.yaml", fleet), scaled(rollout, "maxConcurrency: 500", "maxConcurrency: 3")]
        })),
        // A site for each ring, and one that joins. The soaks are short enough for one week.
        "eus-campaign" => {
            let campaign =
                scaled("campaign.yaml", "count: 50", "count: 1").text().replace("48h", "1h").replace("24h", "1h");
            let scenario =
                scaled("scenario.yaml", "clusters: 3500", "clusters: 4").text().replace("field: 3492", "field: 24");
            let scenario = scenario.replace("percent: 1,", "percent: 0,").replace("over: 21d", "over: 1d");
            let scenario = scenario + "edits: [{at: 40h, approve: campaign/to-4-18}]";
            vec![vec![Source::new("campaign.yaml", campaign), Source::new("scenario.yaml", scenario)]]
        }
        "ansible-job" | "change-ticket" | "silence-alarms" => {
            vec![["plugin.yaml", "example"].into_iter().flat_map(find).collect()]
        }
        _ => vec![find(".")],
    }
}

fn play(setup: Setup) -> World {
    let mut world = World::new(setup, PLUGINS.clone()).unwrap();
    assert_eq!(world.run(LONGEST).unwrap(), Stop::Quiet);
    world
}

/// Every field of every object on the hub and the spokes, and what was ever enforced, approved or begun.
fn end_state(world: &World) -> Vec<String> {
    let mut lines = vec![];
    let clusters = world.list(Kind::ManagedCluster).map(|cluster| cluster["metadata"]["name"].as_str().unwrap());
    let on_hub = Kind::WATCHED.iter().flat_map(|kind| world.list(*kind).map(move |it| (kind.to_string(), it)));
    for (place, object) in on_hub.chain(clusters.flat_map(|name| world.made_on(name).map(move |it| (name.into(), it))))
    {
        let metadata = &object["metadata"];
        flatten(object, format!("{place} {} {}", metadata["namespace"], metadata["name"]), &mut lines);
    }
    lines.extend(world.trace().iter().filter_map(|happening| match &happening.what {
        what @ (TraceEvent::Enforced { .. }
        | TraceEvent::Approved { .. }
        | TraceEvent::Job { .. }
        | TraceEvent::OtherGone { .. }) => Some(format!("{what:?}")),
        _ => None,
    }));
    lines.into_iter().sorted().dedup().collect()
}

/// Leaves out what is [`COUNTED`], and times, since a new engine waits a few seconds for the fleet to settle.
fn flatten(value: &Value, path: String, lines: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !COUNTED.contains(&name.as_str())) {
                flatten(field, format!("{path}.{name}"), lines);
            }
        }
        Value::Array(entries) => {
            for (index, entry) in entries.iter().enumerate() {
                let id = entry["name"].as_str().map_or(index.to_string(), String::from);
                flatten(entry, format!("{path}[{id}]"), lines);
            }
        }
        Value::String(text) if DateTime::parse_from_rfc3339(text).is_ok() => lines.push(format!("{path}: a time")),
        Value::String(_) if path.ends_with(".times") => lines.push(format!("{path}: times")),
        other => lines.push(format!("{path}: {other}")),
    }
}

/// Whether a state has a line. A clock's standstill may differ by the few seconds that a new engine waits.
fn has(state: &[String], line: &String) -> bool {
    fn standstill(line: &str) -> Option<(&str, i64)> {
        line.split_once("toppedSeconds: ").map(|(path, seconds)| (path, seconds.parse().unwrap()))
    }
    let Some((path, seconds)) = standstill(line) else { return state.contains(line) };
    state.iter().filter_map(|line| standstill(line)).any(|other| other.0 == path && other.1.abs_diff(seconds) <= 5)
}

/// Returns the crashes that make a difference, each with that difference.
fn harmful_crashes(name: &str, sources: Vec<Source>) -> Vec<String> {
    let input = Input::read(sources).unwrap();
    let setup = tranche_sim::setup(&input, &Scenario::among(&input).unwrap(), &PLUGINS).unwrap();
    let undisturbed = play(setup.clone());
    let (writes, wanted) = (undisturbed.writes(), end_state(&undisturbed));
    assert!(writes > 0, "{name} writes nothing");
    let played = crashes(writes).step_by(setting("TRANCHE_SIM_STRIDE", STRIDE)).collect_vec();
    println!("{name}: {} of {} crashes", played.len(), 2 * writes);
    let harm = |crash| {
        let mut setup = setup.clone();
        setup.faults.at_write = Some(crash);
        let world = play(setup);
        assert!(has_struck(&world, crash.1), "{name} never came to {crash:?}");
        let found = end_state(&world);
        let lost = wanted.iter().filter(|line| !has(&found, line) && !line.contains(LAST_WORDS));
        let lost = lost.map(|line| format!("\n  - {line}"));
        let gained = found.iter().filter(|line| !has(&wanted, line)).map(|line| format!("\n  + {line}"));
        let difference = lost.chain(gained).join("");
        (!difference.is_empty()).then(|| format!("{name}, {crash:?}:{difference}"))
    };
    played.into_iter().filter_map(harm).collect()
}

#[test]
fn every_example_ends_the_same_after_a_crash_at_any_write() {
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let folders: Vec<PathBuf> = examples.map(|entry| entry.unwrap().path()).sorted().collect();
    assert!(!folders.is_empty());
    let harm = folders.iter().flat_map(|folder| {
        let name = folder.file_name().unwrap().to_str().unwrap();
        inputs(folder).into_iter().flat_map(move |sources| harmful_crashes(name, sources))
    });
    let harm = harm.collect_vec();
    assert!(harm.is_empty(), "{}", harm.join("\n"));
}

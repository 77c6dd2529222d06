//! The examples' manifests and scenarios, changed at random, are played or are refused with a place and a cause.

use std::{fs, path::Path};

use tranche_sim::{
    Error,
    input::{Input, InputErrors, Source},
    scenario::{Rule, Scenario},
    simulate_with,
};

use super::{mutation::*, *};

/// Each example as one file, but for those that are about a fleet's size or have a component of their own. The
/// campaign's fleet is cut down.
fn examples() -> Vec<String> {
    let paths = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).sorted();
    let folders = paths(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples").as_ref());
    let played = folders.filter(|folder| folder.join("scenario.yaml").exists());
    let texts = played.map(|folder| paths(&folder).map(|file| fs::read_to_string(file).unwrap()).join("\n---\n"));
    texts.map(|text| text.replace("clusters: 3500", "clusters: 4")).collect()
}

fn play(text: &str) -> &'static str {
    let played = Input::read([Source::new("in.yaml", text)]).map_err(Error::from).and_then(|input| {
        let mut scenario = Scenario::among(&input).map_err(InputErrors::from)?;
        scenario.until = Some(time("90:00"));
        simulate_with(&input, &scenario, hub(&[], &[]).plugins)
    });
    match played {
        Ok(report) => {
            let own = report.rollouts.iter().filter(|rollout| rollout.campaign.is_none()).map(|it| json!(it));
            let mut all = own.chain(report.campaigns.iter().map(|it| json!(it)));
            let has_failed = all.any(|it| it["outcome"] != "succeeded");
            assert_eq!(json!(report)["succeeded"], !has_failed);
            "played"
        }
        Err(Error::Input(faults)) => {
            for fault in faults.0.iter().map(ToString::to_string) {
                let (place, cause) = fault.split_once(": ").unwrap();
                let line = place.strip_prefix("in.yaml:").and_then(|line| line.parse::<usize>().ok());
                let is_placed = line.is_some_and(|line| (1..=text.lines().count() + 1).contains(&line));
                assert!((is_placed || place == "nothing to simulate") && cause.len() > 8, "{fault}\n{text}");
            }
            "refused"
        }
        Err(fault) => panic!("{fault}\n{text}"),
    }
}

#[test]
fn an_example_with_other_values_is_played_or_refused_at_a_line() {
    let trees = examples().iter().map(|text| serde_saphyr::from_multiple::<Value>(text).unwrap()).collect_vec();
    runner::check(
        60,
        (0..trees.len(), any::<Index>(), mutations()),
        &["played", "refused"],
        |(example, at, changes)| {
            let mut documents = trees[example].clone();
            let document = at.get_mut(&mut documents);
            *document = mutated(document.take(), &changes);
            play(&documents.iter().map(|document| format!("{document:#}")).join("\n---\n"))
        },
    );
}

#[test]
fn an_example_with_typos_is_played_or_refused_at_a_line() {
    let texts = examples();
    runner::check(100, (0..texts.len(), typos()), &["played", "refused"], |(example, typos)| {
        play(&mistyped(&texts[example], &typos))
    });
}

#[test]
fn a_range_of_durations_is_taken_exactly_if_it_runs_forwards_within_the_limit() {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
    let part = (prop_oneof![4 => 0..40u64, 1 => any::<u64>()], select(units.to_vec()));
    let duration = vec(part, 1..3).prop_map(|parts| {
        let seconds = parts.iter().map(|(count, (_, unit))| u128::from(*count) * unit).sum::<u128>();
        (parts.iter().map(|(count, (unit, _))| format!("{count}{unit}")).join(""), seconds)
    });
    runner::check(500, (duration.clone(), duration), &["taken", "refused"], |((first, from), (last, to))| {
        let is_sound = from <= to && to <= 30 * 86_400;
        for rule in [Rule::takes(&format!("a={first}-{last}")), Rule::offline(&format!("a={first}-{last}"))] {
            let names_it = rule.err().map(|fault| [&first, &last].iter().any(|text| fault.to_string().contains(*text)));
            assert_eq!(names_it, (!is_sound).then_some(true));
        }
        if is_sound { "taken" } else { "refused" }
    });
}

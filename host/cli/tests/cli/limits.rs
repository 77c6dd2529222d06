//! Past each limit the refusal is clear, and comes within a cap on memory and CPU time.

mod compiling;

use std::{fs::File, path::Path, process::Command};

use itertools::Itertools;

use crate::{CGU, folder, selecting};

/// What `tranche simulate` says of a path, with 512 MiB of data and a minute of CPU time. It must refuse it.
#[track_caller]
fn refusal(folder: &Path, path: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 524288 && ulimit -t 60 && exec "$0" simulate "$1""#]);
    let output = shell.args([env!("CARGO_BIN_EXE_tranche"), path]).current_dir(folder).output().expect("sh starts");
    let said = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
    assert_eq!(output.status.code(), Some(2), "{}: {said}", output.status);
    said
}

#[track_caller]
fn assert_refused(input: &str, words: &str) {
    let said = refusal(folder(&[("in.yaml", input)]).path(), "in.yaml");
    assert!(said.starts_with("error: ") && said.contains(words) && said.len() < 200, "{said}");
}

fn scenario(terms: &str) -> String {
    format!("{CGU}---\napiVersion: tranche.dev/v1alpha1\nkind: Scenario\n{terms}")
}

fn names(count: usize) -> String {
    (0..count).map(|number| format!("n{number}")).join(",")
}

#[test]
fn a_file_or_a_folder_that_is_too_large_is_not_read() {
    let files = folder(&[("cgu.yaml", CGU)]);
    let sparse = |name: &str, bytes| File::create(files.path().join(name)).unwrap().set_len(bytes).unwrap();
    sparse("a.yaml", (512 << 20) + 1);
    assert_eq!(refusal(files.path(), "a.yaml"), "error: a.yaml: larger than the limit of 512 MiB: split it");
    ["b.yaml", "c.yaml", "d.yaml"].into_iter().for_each(|name| sparse(name, 512 << 20));
    assert!(refusal(files.path(), ".").contains("its manifests are larger than the limit of 2048 MiB"));
}

#[test]
fn deep_nesting_is_refused_in_every_style() {
    for level in ["[", "{a: ", "- ", "? "] {
        assert_refused(&level.repeat(100_000), "nested deeper than the limit of 64 levels");
    }
}

#[test]
fn too_many_objects_are_refused() {
    assert_refused(&"---\n".repeat(250_001), "more objects than the limit of 250000");
    assert_refused(&format!("items:\n{}", "- a\n".repeat(250_001)), "in.yaml:2: more objects than the limit of 250000");
}

#[test]
fn too_many_values_in_one_object_are_refused() {
    assert_refused(&format!("a: [{}]", "[],".repeat(500_000)), "more values in one object than the limit of 500000");
}

#[test]
fn too_many_aliases_or_anchors_are_refused() {
    let words = "more aliases or anchors than the limit of 50000";
    assert_refused(&format!("a: &a x\nb: [{}]", "*a,".repeat(50_001)), words);
    assert_refused(&format!("a: [{}]", (0..50_001).map(|number| format!("&{number} x")).join(",")), words);
}

#[test]
fn aliases_that_expand_too_far_are_refused_even_if_no_one_document_is_large() {
    let words = "aliases expand past the limit of 1000000 values or 64 MiB";
    let repeating = |value: &str, times| format!("---\na: &a {value}\nb: [{}]\n", "*a,".repeat(times));
    assert_refused(&repeating(&"x".repeat(1 << 16), 20_000), words);
    assert_refused(&repeating(&format!("[{}]", "[],".repeat(500)), 400).repeat(40), words);
}

#[test]
fn too_many_clusters_or_child_policies_are_refused() {
    assert_refused(&CGU.replace("east, west", &names(100_001)), "has 100001 clusters, past the limit of 100000");
    let crossed = CGU.replace("east, west", &names(1001)).replace("config", &names(1000));
    assert_refused(&crossed, "1000 policies on 1001 clusters make more child policies than the limit of 1000000");
    let asked = scenario("clusters: 100001").replace(CGU, &selecting("{}"));
    assert_refused(&asked, "clusters: 100001 is not from 1 to 100000");
}

#[test]
fn a_scenario_that_is_too_long_or_too_far_off_is_refused() {
    for key in ["sites", "edits", "http", "spokes"] {
        let words = format!("in.yaml:14: {key}: more entries than the limit of 10000");
        assert_refused(&scenario(&format!("{key}: [{}]", "{},".repeat(10_001))), &words);
    }
    assert_refused(&scenario("takes: 31d"), "longer than the limit of 30 days");
    for year in ["+262142", "-262143", "1969"] {
        assert_refused(&scenario(&format!("start: '{year}-12-31T23:59:59Z'")), "is not in the years 1971 to 9000");
    }
}

#[test]
fn of_many_faults_the_first_and_the_last_are_listed_with_their_lines() {
    let input = CGU.replace(" [east, west]", &"\n  - 7".repeat(20_000));
    let said = refusal(folder(&[("in.yaml", input)]).path(), "in.yaml");
    assert!(said.starts_with("error: in.yaml:11: spec.clusters[0]: ") && said.contains(" more; --verbose"), "{said}");
    assert!(said.ends_with("error: in.yaml:20010: spec.clusters[19999]: 7 is not text: put it in quotes"), "{said}");
}

//! `test`.

use super::*;

const CASE: &str = "point: cluster-gate\nclusters: [east]\nsettings: {at: cluster-gate, do: wait, text: rain}\n";
const GOLDEN: &str = "answers:\n- cluster: east\n  verdict: wait\n  reason: rain\n";

fn test(folder: &Path, flags: &str) -> Run {
    plugin(folder, &format!("test --component MISBEHAVE {flags}"))
}

#[test]
fn a_difference_fails_with_a_diff_until_it_is_updated() {
    let old = GOLDEN.replace("rain", "snow");
    let here =
        folder(&[("tests/a.yaml", CASE), ("tests/a.golden", &old), ("tests/b.yml", CASE), ("tests/b.golden", GOLDEN)]);
    let expected = || fs::read_to_string(here.path().join("tests/a.golden")).unwrap();
    insta::assert_snapshot!(test(here.path(), "").ended(1), @r"
    FAILED  tests/a.yaml
    --- tests/a.golden
    +++ this run
    @@ -1,4 +1,4 @@
     answers:
     - cluster: east
       verdict: wait
    -  reason: snow
    +  reason: rain
    ok      tests/b.yml

    1 of 2 cases failed: if the plugin is right, run this with --update
    ");
    assert_eq!(expected(), old);
    assert_has(test(here.path(), "tests/b.yml").ended(0), "1 case passed");

    assert_has(test(here.path(), "--update").ended(0), "updated 1 of 2 cases");
    assert_eq!(expected(), GOLDEN);
    assert_has(test(here.path(), "").ended(0), "2 cases passed");
}

#[test]
fn a_case_fails_if_its_golden_file_is_missing_empty_or_broken() {
    for golden in [None, Some(""), Some("<<<<<<< ours\n: [")] {
        let here = folder(&[
            ("tests/a.yaml", CASE),
            (if golden.is_some() { "tests/a.golden" } else { "x" }, golden.unwrap_or("")),
        ]);
        assert_has(test(here.path(), "").ended(1), "+  verdict: wait");
    }
}

#[test]
fn files_pass_however_an_editor_saved_them() {
    let saved = |text: &str| format!("\u{feff}# Checked.\r\n{}", text.trim_end().replace('\n', "\r\n"));
    let here =
        folder(&[("tests/a.yaml", saved(CASE)), ("tests/a.golden", saved(GOLDEN)), ("tests/.#a.yaml", "[".into())]);
    assert_has(test(here.path(), "").ended(0), "1 case passed");
}

#[test]
fn no_cases_are_no_pass() {
    let here = folder(&[("tests/manifests/a.yaml", CASE)]);
    assert_has(test(here.path(), "").refusal(), "tests has no cases");
    assert_has(test(here.path(), "other").refusal(), "other: No such file");
}

#[test]
fn a_bad_case_is_refused_with_its_place() {
    for (case, fault) in [
        ("point: cluster-gat", "tests/a.yaml:1: point: \"cluster-gat\" is no point"),
        ("point: select\ncluster: [a]", "tests/a.yaml:2: cluster: unknown field"),
        ("point: select\nmanifests: [gone.yaml]", "tests/gone.yaml: No such file"),
        ("point: select\n---\npoint: report", "tests/a.yaml:3: a second document"),
        ("", "tests/a.yaml: is empty"),
    ] {
        assert_has(test(folder(&[("tests/a.yaml", case)]).path(), "--update").refusal(), fault);
    }
}

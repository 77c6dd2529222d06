//! `tranche lint` on campaigns.

use super::*;
use crate::{
    POLICY, ROOT,
    campaigns::{CAMPAIGN, ON_HUBS},
    cluster,
};

/// Each finding's severity, reason and line, with its message.
fn findings(manifests: &str) -> Vec<String> {
    let run = tranche("lint in.yaml -o json", manifests);
    let lint: serde_json::Value = run.stdout.parse().expect(&run.stderr);
    let line = |it: &serde_json::Value| {
        ["severity", "reason", "source", "message"].map(|field| it[field].as_str().expect("text")).join(" ")
    };
    lint["findings"].as_array().expect("a list").iter().map(line).collect()
}

#[track_caller]
fn assert_finds(manifests: &str, starts: &[&str]) {
    let found = findings(manifests);
    let fits = found.len() == starts.len() && found.iter().zip(starts).all(|(it, start)| it.starts_with(start));
    assert!(fits, "{found:#?}");
}

fn site(name: &str, version: &str, more: &str) -> String {
    cluster(name, &format!("role: site, openshiftVersion: {version}, {more}"))
}

#[test]
fn a_sound_campaign_has_no_finding() {
    let run = tranche(&format!("lint {ROOT}/examples/eus-campaign/campaign.yaml --strict"), "");
    assert!(run.output().ends_with("1 campaign: 0 errors, 0 warnings\n"), "{}", run.stdout);
    let fleet = site("a", "4.16.3", "lab: 'true'") + &site("b", "4.17.1", "");
    for spec in ["", ON_HUBS] {
        assert_finds(&format!("{CAMPAIGN}{spec}{fleet}"), &[]);
    }
}

#[test]
fn each_fault_of_the_spec_is_an_error_at_its_line() {
    let skips = "error Invalid in.yaml:8 spec.hops[1].version: 4.19.1 would skip a minor version after 4.17.20";
    let threshold = "error Invalid in.yaml:13 spec.promotion.threshold: \"150%\" is no share";
    assert_finds(&CAMPAIGN.replace("4.18.9", "4.19.1").replace("50%", "150%"), &[skips, threshold]);
    let goes_back = "error Invalid in.yaml:8 spec.hops[1].version: 4.16.9 would go back";
    assert_finds(&CAMPAIGN.replace("4.18.9", "4.16.9"), &[goes_back]);
}

#[test]
fn a_site_that_no_hop_fits_and_an_empty_ring_are_found() {
    let fleet = site("a", "4.15.2", "lab: 'true'") + &site("b", "4.16.3", "") + &cluster("c", "role: site");
    assert_finds(
        &format!("{CAMPAIGN}{fleet}"),
        &[
            "error RingEmpty in.yaml:10 spec.rings[0]: ring lab has no site to upgrade",
            "warning NoHopFits in.yaml:6 spec.hops: no hop fits 1 site (a), since it reports 4.15",
            "warning NoHopFits in.yaml:6 spec.hops: no hop fits 1 site (c), since it reports no OpenShift version",
        ],
    );
}

#[test]
fn rings_that_overlap_are_found() {
    let campaign = CAMPAIGN
        .replace("    - {name: rest}", "    - {name: east, selector: {matchLabels: {zone: east}}}\n    - {name: rest}");
    let fleet =
        site("a", "4.16.3", "lab: 'true', zone: east") + &site("b", "4.16.3", "zone: east") + &site("c", "4.16.3", "");
    assert_finds(
        &(campaign + &fleet),
        &["error RingsOverlap in.yaml:9 spec.rings: The selectors of rings lab and east both match a"],
    );
}

#[test]
fn a_hops_policy_must_be_there_and_ask_for_the_hops_version() {
    let release = "{objectDefinition: {kind: ClusterVersion, spec: {desiredUpdate: {version: 4.17.3}}}}";
    let template = format!(
        "[{{objectDefinition: {{kind: ConfigurationPolicy, metadata: {{name: release}}, spec: {{object-templates: [{release}]}}}}}}]"
    );
    let policy = POLICY.replace("name: config", "name: to-17").replace("[]", &template);
    assert_finds(
        &format!("{CAMPAIGN}{policy}"),
        &[
            "error UnknownPolicy in.yaml:8 spec.hops[1].managedPolicies[0]: no Policy is named \"to-18\"",
            "error Invalid in.yaml:7 spec.hops[0].managedPolicies: Policy to-17 asks for 4.17.3",
        ],
    );
}

#[test]
fn a_later_rings_rollout_that_a_plugin_would_refuse_is_found() {
    let example = std::fs::read_to_string(format!("{ROOT}/examples/eus-campaign/campaign.yaml")).unwrap();
    let found = findings(&example.replace("- name: rest", "- {name: rest, strategy: {clusterTimeout: 600}}"));
    assert!(
        matches!(&found[..], [only] if only.starts_with("error") && only.contains("in ring rest would be refused")),
        "{found:#?}"
    );
}

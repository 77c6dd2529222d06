//! The commands, given a campaign that the simulator has saved.

use super::*;

/// A lab of one and five others, of which `site-4` never takes the first hop.
fn manifests() -> String {
    let site = |number| {
        let labels = format!("name: site-{number}, openshiftVersion: 4.16.5, lab: '{}'", number == 1);
        crate::cluster(&format!("site-{number}"), &labels)
    };
    let campaign = "\
apiVersion: tranche.dev/v1alpha1
kind: Campaign
metadata: {name: go, namespace: fleet}
spec:
  clusterSelector: {}
  hops:
    - {version: 4.17.20, managedPolicies: [to-17]}
    - {version: 4.18.9, managedPolicies: [to-18]}
  rings:
    - {name: lab, selector: {matchLabels: {lab: 'true'}}}
    - {name: rest}
  strategy: {maxConcurrency: 2, clusterTimeout: 30}
  promotion: {soak: 1h, threshold: 50%}
  stragglers: {retries: 1, after: 1h}
  regressionGuard: false
  keepRollouts: 1
";
    std::iter::once(campaign.to_owned()).chain((1..=6).map(site)).collect()
}

fn saved_at(time: &str) -> String {
    saved(&manifests(), &format!("--takes 10m --never site-4 --stop-at {time}"))
}

static UNDER_WAY: LazyLock<String> = LazyLock::new(|| saved_at("95m"));
static OVER: LazyLock<String> = LazyLock::new(|| saved_at("12h"));

fn outputs(commands: &[&str], file: &str) -> String {
    commands
        .iter()
        .map(|args| format!("$ tranche {args}\n{}\n", tranche(&format!("{args} -f in.yaml"), file).output()))
        .collect()
}

#[test]
fn status_and_explain_show_the_rings_and_what_each_site_waits_for() {
    let commands = ["status campaign/go", "status", "explain campaign/go", "explain campaign/go site-6"];
    insta::assert_snapshot!(outputs(&commands, &UNDER_WAY));
}

#[test]
fn the_stragglers_and_every_try_are_told_of_after_their_rollouts_have_gone() {
    let commands = ["explain campaign/go", "explain campaign/go site-4", "history site-1", "report campaign/go -L lab"];
    insta::assert_snapshot!(outputs(&commands, &OVER));
}

#[test]
fn the_page_and_the_json_have_every_site_and_keep_text_as_text() {
    let marked = OVER.replace("had not got past", "<b>had not got past");
    let page = tranche("report campaign/go -f in.yaml -o html", &marked).output().to_owned();
    assert!(page.contains("All sites (6)") && page.contains("&lt;b&gt;had not") && !page.contains("<b>had"), "{page}");
    let data: serde_json::Value =
        serde_json::from_str(tranche("report campaign/go -f in.yaml -o json", &OVER).output()).unwrap();
    let straggler = &data["sites"][3];
    assert_eq!((&data["phase"], &straggler["standing"]), (&"failed".into(), &"straggler".into()));
    assert_eq!(straggler["turns"].as_array().unwrap().len(), 2);
}

#[test]
fn a_name_that_the_file_lacks_is_an_error() {
    assert_eq!(tranche("status campaign/og -f in.yaml", &OVER).refusal(), "error: in.yaml has no campaign og");
    assert_eq!(
        tranche("explain campaign/go site-9 -f in.yaml", &OVER).refusal(),
        "error: campaign fleet/go has no site \"site-9\""
    );
}

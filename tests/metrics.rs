//! Who may scrape the controller, and what they are told.

use std::fs;

use reqwest::{Certificate, ClientBuilder, tls::Version};
use serde_json::json;
use tranche_api::Kind;

use crate::{
    harness::{Fleet, Folder, Hub, Plugin, Replica, condition, unique, until},
    plugins::{misbehave, using},
};

/// Puts a new certificate for loopback into a folder, and gives it.
fn rotate(folder: &Folder) -> Certificate {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(folder.join("tls.crt"), made.cert.pem()).unwrap();
    fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    Certificate::from_der(made.cert.der()).unwrap()
}

fn trusting(certificate: &Certificate) -> impl FnOnce(ClientBuilder) -> ClientBuilder {
    |client| client.tls_certs_only([certificate.clone()])
}

#[test]
fn a_scrape_needs_the_hubs_tls_profile_a_token_and_the_right() {
    let (hub, folder) = (Hub::new(), Folder::new());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    hub.install(&[json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "apiservers.config.openshift.io" },
        "spec": {
            "group": "config.openshift.io",
            "names": { "kind": "APIServer", "plural": "apiservers" },
            "scope": "Cluster",
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    })]);
    hub.resource("config.openshift.io", "v1", "APIServer", "apiservers", "")
        .create(json!({ "metadata": { "name": "cluster" }, "spec": { "tlsSecurityProfile": { "type": "Modern" } } }));
    let old = rotate(&folder);
    let certificates = format!("--metrics-tls-cert-dir={}", folder.join("").display());
    let replica = Replica::start(&hub, &[&certificates]);
    let token = hub.token_of("prometheus");
    let scrape = |token| replica.scrape(token, trusting(&old)).unwrap();

    assert_eq!([scrape(None).0, scrape(Some("made-up")).0], [401, 401]);
    let refusal = "\"system:serviceaccount:default:prometheus\" may not get the non-resource URL /metrics\n";
    assert_eq!(scrape(Some(&token)), (403, refusal.into()));
    hub.let_scrape("prometheus");
    let (_, page) = until("the scrape is admitted", || Some(scrape(Some(&token))).filter(|(status, _)| *status == 200));
    assert!(page.contains(&format!("tranche_build_info{{version=\"{}\"}} 1\n", env!("CARGO_PKG_VERSION"))), "{page}");
    let reviews = || replica.metric(&token, "tranche_api_requests_total{verb=\"create\",kind=\"TokenReview\"");
    assert_eq!(reviews(), reviews());

    let new = rotate(&folder);
    assert!(replica.scrape(None, trusting(&old)).is_err());
    assert_eq!(replica.scrape(Some(&token), trusting(&new)).unwrap().0, 200);

    let tls_12 =
        |replica: &Replica| replica.scrape(None, |client| trusting(&new)(client).tls_version_max(Version::TLS_1_2));
    assert!(tls_12(&replica).is_err());
    assert_eq!(replica.logged("TLS profile").len(), 0);
    drop(replica);
    assert_eq!(tls_12(&Replica::start(&hub, &[&certificates, "--skip-tls-profile"])).unwrap().0, 401);
}

#[test]
fn a_denied_plugin_a_refused_write_and_a_deadline_are_shown_counted_and_logged() {
    let hub = Hub::new();
    let (replica, token) = (Replica::start(&hub, &[]), hub.scraper_token());
    let until_counted = |series: &str| until(series, || (replica.metric(&token, series) > 0.0).then_some(()));

    // Twelve batches share a minute.
    let late = Fleet::new(&hub, unique!("overdue"), 12);
    late.add_policy("platform");
    late.hold("overdue-1");
    let strategy = json!({ "maxConcurrency": 1, "timeout": 1 });
    let _late = late.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));

    let denied = Fleet::new(&hub, unique!("denied"), 1);
    denied.add_policy("platform");
    Plugin::create(&hub, unique!("labeller"), misbehave("cluster-start", "label", "", json!({}))).until_serving();
    let _denied = denied.roll_out("upgrade", using("labeller", &["denied-1"]));
    let line = replica.until_logged("was denied");
    assert_eq!([&line["cgu"], &line["cluster"], &line["plugin"]], ["denied/upgrade", "denied-1", "labeller"]);
    until_counted("tranche_plugin_denials_total{plugin=\"labeller\"}");
    for metric in ["calls_total", "call_seconds_count", "failures_total"] {
        until_counted(&format!("tranche_plugin_{metric}{{plugin=\"labeller\",hook=\"cluster-start\"}}"));
    }
    until_counted("tranche_rollouts_waiting{reason=\"PluginFailed\"}");

    let refused = Fleet::new(&hub, unique!("refused"), 1);
    refused.add_policy("platform");
    let (quotas, placements) = (hub.core("ResourceQuota", "refused"), Kind::Placement.resource());
    let none = json!({ format!("count/{}.{}", placements.plural, placements.group): "0" });
    quotas.create(json!({ "metadata": { "name": "none" }, "spec": { "hard": none } }));
    quotas.patch_status("none", json!({ "hard": none, "used": none }));
    let rollout = refused.roll_out("upgrade", json!({ "managedPolicies": ["platform"] }));
    rollout.until("names the quota", |cgu| {
        let progressing = condition(cgu, "Progressing");
        progressing["reason"] == "WriteRefused" && progressing["message"].as_str().unwrap().contains("quota: none")
    });
    assert_eq!(replica.until_logged("quota: none")["cgu"], "refused/upgrade");
    until_counted("tranche_api_errors_total{verb=\"create\",kind=\"Placement\"}");
    until_counted("tranche_api_requests_total{verb=\"create\",kind=\"Placement\",code=\"403\"}");

    until_counted("tranche_deadline_lateness_seconds_count");
    until_counted("tranche_reaction_seconds_count");
    assert_eq!(replica.metric(&token, "tranche_rollouts{"), 3.0);
}

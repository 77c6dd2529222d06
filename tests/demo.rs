//! The hub that `scripts/demo` starts.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Rollout, block_on, unique, until};

const SITES: [&str; 7] = ["demo-1", "demo-2", "demo-3", "demo-4", "demo-5", "demo-6", "demo-7"];
const POLICIES: [&str; 2] = ["platform", "operators"];
const TICK: Duration = Duration::from_millis(200);

/// A fleet whose sites take a while to comply, and a rollout that is not yet enabled.
struct Demo<'a> {
    hub: &'a Hub,
    fleet: Fleet<'a>,
    rollout: Rollout,
    pace: Duration,
    /// When each enforced site will comply with its policy; `None` once it does.
    due: BTreeMap<(String, String), Option<Instant>>,
}

impl Demo<'_> {
    fn new(hub: &Hub, pace: Duration) -> Demo<'_> {
        let fleet = Fleet::new(hub, unique!("demo"), SITES.len());
        SITES.iter().for_each(|site| fleet.hold(site));
        POLICIES.iter().for_each(|policy| fleet.add_policy(policy));
        let strategy = json!({ "canaries": [SITES[0]], "maxConcurrency": 3, "timeout": 3 });
        let spec = json!({ "enable": false, "managedPolicies": POLICIES, "remediationStrategy": strategy });
        let rollout = fleet.roll_out("upgrade", spec);
        rollout.until_reason("Progressing", "NotEnabled");
        Demo { hub, fleet, rollout, pace, due: BTreeMap::new() }
    }

    /// Moves the sites that are enforced, and tells of it.
    fn advance(&mut self) {
        let enforced = self.fleet.enforced();
        self.due.retain(|pair, _| enforced.contains(pair));
        for (site, policy) in &enforced {
            let due = self.due.entry((site.clone(), policy.clone())).or_insert_with(|| {
                println!("{site}: {policy} is enforced");
                Some(Instant::now() + self.pace)
            });
            if due.take_if(|due| *due <= Instant::now() && is_sound(self.hub, site)).is_some() {
                self.fleet.comply(site, policy);
                println!("{site}: {policy} is compliant");
            }
        }
    }
}

fn is_sound(hub: &Hub, site: &str) -> bool {
    let cluster = hub.objects(Kind::ManagedCluster, "").get(site);
    cluster.is_some_and(|cluster| cluster["metadata"]["labels"]["stuck"].is_null())
}

#[test]
#[ignore = "not a test: scripts/demo runs it until Ctrl-C"]
fn serve() {
    let kubectl = PathBuf::from(env::var_os("DEMO_KUBECTL").expect("start this with scripts/demo"));
    println!("Starting etcd, kube-apiserver and Tranche on loopback...");
    let hub = Hub::new();
    let _controller = hub.start_controller();
    let mut demo = Demo::new(&hub, Duration::from_secs(5));
    let mut interrupt = block_on(async { signal(SignalKind::interrupt()) }).unwrap();
    print_instructions(&hub, &kubectl);
    while block_on(async { tokio::time::timeout(TICK, interrupt.recv()).await }).is_err() {
        demo.advance();
    }
}

fn print_instructions(hub: &Hub, kubectl: &Path) {
    let kubeconfig = hub.plane.kubeconfig();
    let [tranche, kubectl] = [Path::new(env!("CARGO_BIN_EXE_tranche")), kubectl].map(|file| file.parent().unwrap());
    println!(
        r#"
The hub has {sites} made-up sites, and a rollout that is not yet enabled. In another terminal:

    export KUBECONFIG={kubeconfig:?}
    export PATH={tranche:?}:{kubectl:?}:$PATH
    kubectl get managedclusters
    kubectl -n demo get cgu upgrade -o yaml
    kubectl -n demo patch cgu upgrade --type merge -p '{{"spec":{{"enable":true}}}}'
    kubectl -n demo get cgu --watch
    tranche status -n demo upgrade
    tranche explain -n demo upgrade
    kubectl -n demo events

A site complies a few seconds after it is enforced. To see a batch time out, do this before you enable the rollout:

    kubectl label managedcluster demo-3 stuck=true

Ctrl-C here stops the hub and removes it.
"#,
        sites = SITES.len()
    );
}

#[test]
fn the_demos_sites_move_when_enforced_unless_they_are_stuck() {
    let mut demo = Demo::new(Hub::shared(), Duration::ZERO);
    demo.fleet.label("demo-3", json!({ "stuck": "true" }));
    demo.rollout.edit(json!({ "enable": true }));
    until("demo-2 complies", || {
        demo.advance();
        (demo.due.get(&("demo-2".into(), "operators".into())) == Some(&None)).then_some(())
    });
    assert!(demo.due[&("demo-3".into(), "platform".into())].is_some());

    demo.fleet.label("demo-3", json!({ "stuck": null }));
    until("the rollout has ended", || {
        demo.advance();
        demo.rollout.get()["status"]["status"]["completedAt"].as_str().map(drop)
    });
    demo.rollout.until_succeeded(&SITES);
}

//! `examples/silence-alarms` leaves no silence behind, however a site's upgrade ends.

#[path = "../host/sim/tests/sim/alertmanager.rs"]
mod alertmanager;

use std::sync::{Arc, Mutex};

use http::Response;
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Controller, Fleet, Hub, Plugin, Rollout, Server, Unique, unique, until};
use alertmanager::Alertmanager;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/silence-alarms");

/// One site that complies only once it is released, with a Plugin and an Alertmanager of its own.
struct Site<'a> {
    name: String,
    plugin: &'static str,
    fleet: Fleet<'a>,
    alertmanager: Alertmanager,
    /// A controller that is killed when the next silence has been made, before it gets the reply.
    doomed: Arc<Mutex<Option<Controller>>>,
    _server: Server,
}

impl<'a> Site<'a> {
    fn new(hub: &'a Hub, fleet_name: Unique) -> Site<'a> {
        let (alertmanager, doomed) = (Alertmanager::default(), Arc::<Mutex<Option<Controller>>>::default());
        let shared = (alertmanager.clone(), doomed.clone());
        let server = Server::start(move |request| {
            let (method, (alertmanager, doomed)) = (request.method().as_str(), &shared);
            let (status, body) = alertmanager.answer(method, &request.uri().to_string(), request.body().as_bytes());
            if let Some(controller) = doomed.lock().unwrap().take_if(|_| method == "POST") {
                controller.stop("KILL");
            }
            Response::builder().status(status).body(body).unwrap()
        });
        Plugin::create(hub, fleet_name, spec(&server));
        let (fleet, name) = (Fleet::new(hub, fleet_name, 1), format!("{fleet_name}-1"));
        fleet.add_policy("platform");
        fleet.hold(&name);
        Site { name, plugin: fleet_name.as_str(), fleet, alertmanager, doomed, _server: server }
    }

    fn roll_out(&self) -> Rollout {
        self.fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "plugins": [{ "name": self.plugin }] }))
    }

    /// Gets the site enforced, by when it must be silenced.
    fn start(&self) -> Rollout {
        let rollout = self.roll_out();
        self.fleet.until_enforced(&self.name, "platform");
        assert_eq!(self.alertmanager.silenced(), [self.name.as_str()]);
        rollout
    }

    /// Starts a controller and a rollout, and kills the first between the plugin's request and the status write.
    fn start_and_crash(&self, hub: &Hub) -> Rollout {
        *self.doomed.lock().unwrap() = Some(hub.start_controller());
        let rollout = self.roll_out();
        until("the controller is killed", || self.doomed.lock().unwrap().is_none().then_some(()));
        assert_eq!(self.alertmanager.silenced(), [self.name.as_str()]);
        assert!(self.fleet.enforcement_log().is_empty());
        rollout
    }

    #[track_caller]
    fn assert_no_silence(&self) {
        assert_eq!(self.alertmanager.silenced(), [""; 0]);
    }
}

/// The example's own Plugin, pointed at the server.
fn spec(server: &Server) -> Value {
    let manifest = std::fs::read_to_string(format!("{EXAMPLE}/plugin.yaml")).unwrap();
    let mut spec = serde_saphyr::from_str::<Value>(&manifest).unwrap()["spec"].take();
    let endpoint = spec["grants"]["http"][0].as_object_mut().unwrap();
    endpoint.insert("url".into(), server.url().into());
    endpoint.remove("credentials");
    spec["source"]["file"] = format!("{EXAMPLE}/plugin.wasm").into();
    spec["limits"] = json!({ "timeMillis": 60_000 });
    spec
}

#[test]
fn a_success_leaves_no_silence() {
    let site = Site::new(Hub::shared(), unique!("hush-done"));
    let rollout = site.start();
    site.fleet.release(&site.name);
    rollout.until_succeeded(&[&site.name]);
    site.assert_no_silence();
}

#[test]
fn a_timeout_leaves_no_silence() {
    let site = Site::new(Hub::shared(), unique!("hush-late"));
    let rollout = site.start();
    rollout.edit(json!({ "remediationStrategy": { "timeout": 1 } }));
    assert_eq!(rollout.until_ended()["status"]["clusters"][0]["state"], "timedout");
    site.assert_no_silence();
}

#[test]
fn a_deleted_site_leaves_no_silence() {
    let site = Site::new(Hub::shared(), unique!("hush-gone"));
    let rollout = site.start();
    Hub::shared().objects(Kind::ManagedCluster, "").delete(&site.name);
    assert_eq!(rollout.until_ended()["status"]["clusters"][0]["state"], "removed");
    site.assert_no_silence();
}

#[test]
fn a_deleted_rollout_leaves_no_silence() {
    let site = Site::new(Hub::shared(), unique!("hush-cancel"));
    site.start().delete();
    site.assert_no_silence();
}

#[test]
fn a_kill_between_the_request_and_the_status_write_leaves_no_silence() {
    let hub = Hub::new();

    // The start is delivered a second time.
    let site = Site::new(&hub, unique!("hush-twice"));
    let rollout = site.start_and_crash(&hub);
    let controller = hub.start_controller();
    site.fleet.until_enforced(&site.name, "platform");
    assert_eq!((site.alertmanager.made(), site.alertmanager.silenced().len()), (2, 1));
    site.fleet.release(&site.name);
    rollout.until_succeeded(&[&site.name]);
    site.assert_no_silence();
    drop(controller);

    // The close comes though no controller ever heard how the start went.
    let site = Site::new(&hub, unique!("hush-unheard"));
    let _rollout = site.start_and_crash(&hub);
    let cgus = site.fleet.objects(Kind::ClusterGroupUpgrade);
    cgus.delete("upgrade");
    let _controller = hub.start_controller();
    until("the rollout is gone", || cgus.get("upgrade").is_none().then_some(()));
    assert_eq!(site.alertmanager.made(), 1);
    site.assert_no_silence();
}

//! What release 0.1.0 left on hubs is read without loss, and goes on to its end. The files are never made again.

use std::fs;

use itertools::Itertools;
use tranche_api::{Object, Time, object::Body};
use tranche_core::{hook::Point, rollout::State};

use crate::support::*;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/frozen/0.1.0/stored");
const IBGU: Kind = Kind::ImageBasedGroupUpgrade;

/// Each rollout that has yet to finish, and the clusters that are enforced from there to its success.
const UNFINISHED: [(&str, &str); 15] = [
    ("cgu-invalid", "a b c"),
    ("cgu-disabled", "a b c"),
    ("cgu-blocked", "a b c"),
    ("cgu-pre-caching", "a b c"),
    ("cgu-backing-up", "a b c"),
    ("cgu-in-batch", "b c"),
    ("cgu-sliding", "b c"),
    ("cgu-soaking", "a b c"),
    ("cgu-paused", "b c"),
    ("cgu-works", "b c"),
    ("cgu-gated", "b c"),
    ("cgu-closing", "b c"),
    ("cgu-recovering", ""),
    ("cgu-ending", ""),
    ("cgu-retrying", "b"),
];
const FINISHED: [&str; 3] = ["cgu-succeeded", "cgu-timed-out", "cgu-cancelled"];
/// Each stored Plugin, and how it stands once it has been loaded again.
const PLUGINS: [(&str, &str); 7] = [
    ("plugin-available", "Available=True/AsExpected Progressing=False/AsExpected Degraded=False/AsExpected"),
    ("plugin-load-failed", "Available=False/LoadFailed Progressing=False/AsExpected Degraded=True/LoadFailed"),
    ("plugin-grant-missing", "Available=False/GrantMissing Progressing=False/AsExpected Degraded=True/GrantMissing"),
    ("plugin-calls-failing", "Available=True/AsExpected Progressing=False/AsExpected Degraded=False/AsExpected"),
    ("plugin-with-findings", "Available=True/AsExpected Progressing=False/AsExpected Degraded=False/AsExpected"),
    ("plugin-unmanaged", "Available=True/CurrentlyUnmanaged"),
    ("plugin-removed", "Available=True/CurrentlyRemoved"),
];

/// The objects of one file. The first is the one that it is about.
#[derive(Clone)]
pub struct Frozen {
    pub objects: Vec<(Kind, Value)>,
}

/// The names of all the stored rollouts.
pub fn rollouts() -> impl Iterator<Item = &'static str> {
    UNFINISHED.map(|(name, _)| name).into_iter().chain(FINISHED).chain(["cgu-deleting"])
}

/// The hub on which they were made.
fn fleet() -> Hub {
    let release = json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": { "image": "release" } } });
    let templates = ["t", "u"].map(|name| (Kind::ManifestWorkReplicaSet, work_template(name)));
    let mut hub = hub(&["a", "b", "c"], &["p", "q"]).amend("p", holding(release));
    hub.setup.objects.extend(templates);
    hub
}

impl Frozen {
    pub fn read(name: &str) -> Frozen {
        let list: Value = serde_json::from_str(&fs::read_to_string(format!("{STORED}/{name}.json")).unwrap()).unwrap();
        let kinds = [CGU, IBGU, Kind::Plugin, Kind::ManagedCluster];
        let kind = |object: &Value| kinds.into_iter().find(|kind| object["kind"] == kind.to_string()).unwrap();
        Frozen { objects: list["items"].as_array().unwrap().iter().map(|it| (kind(it), it.clone())).collect() }
    }

    /// The hub at 00:10, by when all had been stored, with a site compliant if the status says that it completed.
    pub fn hub(&self) -> Hub {
        let mut hub = fleet().partner(&[Point::ClusterStart, Point::ClusterClose, Point::RolloutEnd], agree);
        hub.setup.zero = "2026-01-01T00:10:00Z".parse::<Time>().unwrap();
        for (kind, object) in &self.objects {
            hub.setup
                .objects
                .retain(|(other, it)| other != kind || it["metadata"]["name"] != object["metadata"]["name"]);
            let results = object["status"]["clusters"].as_array().into_iter().flatten();
            let complete = results.filter(|it| it["state"] == "complete").filter_map(|it| it["name"].as_str());
            hub = complete.fold(hub.with(*kind, object.clone()), Hub::compliant);
        }
        hub
    }
}

/// The fields that an API server with today's CRD would drop, or lack.
fn schema_mismatches(value: &Value, schema: &Value, path: &str) -> Vec<String> {
    let entries =
        value.as_array().into_iter().flatten().flat_map(|entry| schema_mismatches(entry, &schema["items"], path));
    let fields = value.as_object().filter(|_| schema["x-kubernetes-preserve-unknown-fields"] != true);
    let fields = fields.into_iter().flatten().flat_map(|(key, value)| {
        let (known, path) =
            (schema["properties"].get(key).or(schema.get("additionalProperties")), format!("{path}.{key}"));
        known.map_or(vec![path.clone()], |schema| schema_mismatches(value, schema, &path))
    });
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let lacking = required.filter(|key| value.get(key).is_none()).map(|key| format!("{path}.{key}"));
    entries.chain(fields).chain(lacking).collect()
}

#[test]
fn every_stored_object_fits_todays_schema_and_is_read_without_loss() {
    let names = rollouts().chain(PLUGINS.map(|(name, _)| name)).chain(["ibgu-under-way"]).sorted().collect_vec();
    let files = fs::read_dir(STORED).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(files.map(|file| file.replace(".json", "")).sorted().collect_vec(), names);

    let crds = json!(tranche_api::crds());
    for (name, (kind, object)) in
        names.iter().flat_map(|name| Frozen::read(name).objects.into_iter().map(move |it| (name, it)))
    {
        let (spec, status) = match Object::parse(kind, &object.to_string()).unwrap().body {
            Body::Cgu(cgu) => (json!(cgu.spec), json!(State::decode(&cgu.status).encode(&cgu.status))),
            Body::Ibgu(ibgu) => (json!(ibgu.spec), json!(ibgu.status)),
            Body::Plugin(plugin) => (json!(plugin.spec.clone().unwrap()), json!(plugin.status)),
            _ => continue,
        };
        // A step of an upgrade spells this default out.
        let spec = merged(json!({ "preCachingConfigRef": {} }), spec);
        assert!(tranche_api::owned::covers(&spec, &object["spec"]), "{name}: {spec}");
        assert_eq!(status, object["status"], "{name}");
        let crd = crds.as_array().unwrap().iter().find(|crd| crd["spec"]["names"]["kind"] == object["kind"]).unwrap();
        let parts = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        assert_eq!(
            ["spec", "status"].map(|part| schema_mismatches(&object[part], &parts[part], part)).concat(),
            NOTHING,
            "{name}"
        );
    }
}

#[test]
fn every_unfinished_rollout_goes_on_to_its_end_and_repeats_no_site() {
    let mend = json!({ "enable": true, "batchTimeoutAction": null, "blockingCRs": null });
    for (name, enforced) in UNFINISHED {
        let hub = Frozen::read(name).hub().at("1:00", edit_spec(UP, mend.clone()));
        let run = if name == "cgu-recovering" { hub.compliant("b") } else { hub }.play();
        assert!(run.state().starts_with("Succeeded True Completed"), "{name}: {:#}", run.json(UP));
        assert_eq!(
            run.results().into_iter().sorted().collect_vec(),
            ["a complete", "b complete", "c complete"],
            "{name}"
        );
        assert_eq!(run.spans().iter().map(|span| &span[..1]).join(" "), enforced, "{name}");
        assert!(run.json(UP)["status"]["completedAt"].is_string() && run.objects().is_empty(), "{name}");
    }
}

#[test]
fn a_plugin_gets_the_state_that_it_had_kept_also_on_a_deletion() {
    let closing = Frozen::read("cgu-closing").hub().play();
    assert_eq!(closing.calls.at(Point::ClusterClose)[0], "10:00 cluster-close a=complete[ticket-a]");

    // An object cannot be created as one that is being deleted.
    let deleting = Frozen::read("cgu-deleting").hub().at("0:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(deleting.calls.at(Point::ClusterClose), ["10:00 cluster-close a=cancelled[ticket-a]"]);
    assert_eq!((deleting.gone(), deleting.objects()), (vec!["0:00 up".into()], vec![]));
}

#[test]
fn a_finished_rollout_is_left_as_it_is() {
    for name in FINISHED {
        let frozen = Frozen::read(name);
        let run = frozen.hub().play();
        assert_eq!((run.json(UP), run.spans()), (&frozen.objects[0].1["status"], vec![]), "{name}");
    }
}

#[test]
fn every_stored_plugin_is_taken_up_again() {
    for (name, health) in PLUGINS {
        let frozen = Frozen::read(name);
        let (run, stored) = (frozen.hub().play_until("1:00"), &frozen.objects[0].1);
        let own = stored["metadata"]["name"].as_str().unwrap();
        assert!(run.health(own).starts_with(health), "{name}: {}", run.health(own));
        if stored["spec"]["source"].get("builtin").is_none() {
            assert_eq!(run.plugin(own).digest, stored["status"]["digest"].as_str().unwrap_or_default(), "{name}");
        }
    }
}

#[test]
fn an_image_based_upgrade_goes_on_from_its_step() {
    let mut frozen = Frozen::read("ibgu-under-way");
    let uid = frozen.hub().play_until("0:00").world.get(IBGU, &cgu_key(UP)).unwrap()["metadata"]["uid"].clone();
    for (_, step) in frozen.objects.iter_mut().filter(|(kind, _)| *kind == CGU) {
        step["metadata"]["ownerReferences"][0]["uid"] = uid.clone();
    }
    let run = frozen.hub().play();
    let status = &run.world.ibgu(&cgu_key(UP)).unwrap().status;
    assert_eq!(status.tranche.verdict, "Succeeded");
    assert_eq!(status.clusters.iter().map(|it| it.completed_actions.len()).collect_vec(), [3; 3]);
    assert!(run.enforced().iter().all(|line| !line.ends_with("up-prep")), "{:?}", run.enforced());
}

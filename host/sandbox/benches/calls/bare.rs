//! Wasmtime by itself: no limits, no grants, no async, and imports whose answers are made beforehand.

use std::sync::Arc;

use tranche::plugin::{clusters, context::RolloutProgress};
use tranche_api::{Labels, cluster::Cluster};
use tranche_core::hook::Call;
use wasmtime::{
    Engine, Store,
    component::{Component, InstancePre, Linker},
};

use self::exports::tranche::plugin::{report, select};

wasmtime::component::bindgen!({ path: "wit", world: "full" });

/// A component whose imports answer as the sandbox would in this call.
fn link(path: &str, call: &Call) -> InstancePre<()> {
    let engine = Engine::default();
    let component = Component::from_file(&engine, path).unwrap();
    let mut linker = Linker::new(&engine);
    linker.allow_shadowing(true).define_unknown_imports_as_traps(&component).unwrap();

    let settings: Arc<str> = serde_json::to_string(&call.settings).unwrap().into();
    let mut context = linker.instance("tranche:plugin/context@0.1.1").unwrap();
    context.func_wrap("settings", move |_, ()| Ok((settings.clone(),))).unwrap();
    context.func_wrap("progress", |_, ()| Ok((NOT_STARTED,))).unwrap();
    let now = call.now.timestamp_millis().unsigned_abs();
    context.func_wrap("now", move |_, ()| Ok((now,))).unwrap();

    let fleet: Arc<[_]> = call.fleet.all().map(|found| cluster(found)).collect();
    let mut clusters = linker.instance("tranche:plugin/clusters@0.1.1").unwrap();
    clusters.func_wrap("get", move |_, _: (Vec<String>,)| Ok((fleet.clone(),))).unwrap();
    linker.instantiate_pre(&component).unwrap()
}

/// Instantiates and calls a report hook, and counts its conditions.
pub fn report(path: &str, call: &Call) -> impl Fn() -> usize + use<> {
    let pre = link(path, call);
    let hook = report::GuestIndices::new(&pre).unwrap();
    move || {
        let mut store = Store::new(pre.engine(), ());
        let instance = pre.instantiate(&mut store).unwrap();
        hook.load(&mut store, &instance).unwrap().call_report(&mut store).unwrap().unwrap().len()
    }
}

/// Instantiates and calls a select hook with the whole fleet, and counts its choice.
pub fn select(path: &str, call: &Call) -> impl Fn() -> usize + use<> {
    let pre = link(path, call);
    let hook = select::GuestIndices::new(&pre).unwrap();
    let names: Vec<_> = call.fleet.all().map(|cluster| cluster.name.to_string()).collect();
    move || {
        let mut store = Store::new(pre.engine(), ());
        let instance = pre.instantiate(&mut store).unwrap();
        hook.load(&mut store, &instance).unwrap().call_select(&mut store, &names).unwrap().unwrap().clusters.len()
    }
}

fn cluster(Cluster { name, labels, annotations, .. }: &Cluster) -> clusters::Cluster {
    let pairs = |map: &Labels| map.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    clusters::Cluster {
        name: name.to_string(),
        labels: pairs(labels),
        annotations: pairs(annotations),
        available: Some(true),
    }
}

const NOT_STARTED: RolloutProgress = RolloutProgress {
    started: false,
    paused: false,
    outcome: None,
    planned: 0,
    in_flight: 0,
    complete: 0,
    timed_out: 0,
    failed: 0,
    batch: 0,
    batches: 0,
    batch_deadline: None,
    deadline: None,
};

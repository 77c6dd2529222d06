//! The spokes' side of pre-caching and backup: the agents that carry out their actions, the Jobs that these make, and
//! the hub's collector of finished actions.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tranche_api::{
    FastHash, Key, Kind, Name,
    owned::{Content, Scope, Seen},
};

use super::{
    Hub, TraceEvent, World,
    content::raw,
    queue::Scheduled,
    server::{Write, timestamp},
    stored::{Stored, parse},
};

/// How long after its answer the hub deletes an action.
const COLLECTED_AFTER: TimeDelta = TimeDelta::seconds(60);

/// One of the two jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Job {
    PreCaching,
    Backup,
}

/// What became of a Job on a spoke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum JobEvent {
    Began,
    Succeeded,
    Failed,
    TimedOut,
    /// It went with its namespace.
    Deleted,
}

/// Something that an agent, a Job or the collector will do.
pub enum JobTask {
    /// Carry out this action.
    Act(Key),
    /// Delete this action, if it has this uid.
    Collect(Key, Name),
    /// End the Job of this cluster and uid, unless it is gone.
    End(Name, Name, JobEvent),
}

/// What the actions have made.
#[derive(Default)]
pub struct Spokes(HashMap<Name, Spoke, FastHash>);

#[derive(Default)]
struct Spoke {
    /// By namespace, kind in lower case, and name.
    objects: BTreeMap<(Name, Name, Name), SpokeObject>,
    /// The actions that came while it was offline.
    pending: BTreeSet<Name>,
    /// Until when it refuses to delete a binding.
    refuses_until: Option<TimeDelta>,
}

/// An object on a spoke. It is kept as the text that views show, since they poll it often.
struct SpokeObject {
    /// That of the action which made it.
    uid: Name,
    text: Arc<str>,
    json: OnceCell<Value>,
}

/// An object's fields, each as text. A Job is long, and little of it is looked at.
type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

impl SpokeObject {
    fn new(uid: Name, object: &Fields) -> SpokeObject {
        SpokeObject { uid, text: raw(object).get().into(), json: OnceCell::new() }
    }
}

/// The spec of a ManagedClusterAction.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order<'a> {
    action_type: Name,
    #[serde(borrow)]
    pub kube: Target<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Target<'a> {
    pub resource: Name,
    name: Name,
    #[serde(borrow)]
    template: Fields<'a>,
}

impl Order<'_> {
    pub fn of(action: &Stored) -> Option<Order<'_>> {
        let Some(Content::Action(spec)) = &action.owned()?.content else { return None };
        Some(serde_json::from_str(spec.text()).unwrap_or_default())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobSpec {
    active_deadline_seconds: i64,
}

impl Job {
    fn in_namespace(namespace: &str) -> Job {
        if namespace == "openshift-talo-backup" { Job::Backup } else { Job::PreCaching }
    }
}

fn text(value: &Value) -> Name {
    value.as_str().unwrap_or_default().into()
}

impl Spokes {
    /// What a view shows of an object that an action made.
    pub fn seen(&self, cluster: &str, Scope { resource, namespace, name }: &Scope) -> Option<Seen> {
        let id = (namespace.clone(), resource.trim_end_matches('s').into(), name.clone());
        Some(Seen::Found(self.0.get(cluster)?.objects.get(&id)?.text.clone()))
    }
}

/// Takes in a write to the hub.
pub fn observe(hub: &mut Hub, Write { kind, key, old, new, .. }: &Write) {
    let due = match (kind, old, new) {
        (Kind::ManagedClusterAction, None, Some(_))
            if ["precache-", "backup-"].iter().any(|p| key.name.starts_with(p)) =>
        {
            vec![key.clone()]
        }
        // The cluster may be back online.
        (Kind::ManagedCluster, Some(_), Some(_)) => {
            let pending = hub.spokes.0.get_mut(&key.name).map(|spoke| std::mem::take(&mut spoke.pending));
            pending.into_iter().flatten().map(|action| Key::new(key.name.clone(), action)).collect()
        }
        _ => vec![],
    };
    for action in due {
        hub.queue.after(TimeDelta::zero(), Scheduled::JobTask(JobTask::Act(action)));
    }
}

impl World {
    pub(super) fn run_job_task(&mut self, task: JobTask) {
        let hub = &mut self.hub;
        match task {
            JobTask::Act(key) if self.propagator.is_online(&key.namespace, hub.queue.now()) => self.act(&key),
            JobTask::Act(key) => _ = hub.spokes.0.entry(key.namespace).or_default().pending.insert(key.name),
            JobTask::Collect(key, uid) => {
                _ = hub.server.delete(Kind::ManagedClusterAction, &key, Some(&uid), hub.time())
            }
            JobTask::End(cluster, uid, news) => {
                let mut objects = hub.spokes.0.entry(cluster.clone()).or_default().objects.iter_mut();
                let Some(((namespace, ..), object)) = objects.find(|(_, it)| it.uid == uid) else { return };
                let mut job: Fields = serde_json::from_str(&object.text).unwrap_or_default();
                let failed =
                    |reason| json!({ "conditions": [{ "type": "Failed", "status": "True", "reason": reason }] });
                let status = raw(&match news {
                    JobEvent::Succeeded => json!({ "succeeded": 1 }),
                    JobEvent::TimedOut => failed("DeadlineExceeded"),
                    _ => failed("BackoffLimitExceeded"),
                });
                job.insert("status", &status);
                *object = SpokeObject::new(uid, &job);
                let job = Job::in_namespace(namespace);
                hub.record(TraceEvent::Job { cluster: cluster.clone(), job, news });
                self.view_agent.poll_all(hub, &cluster);
            }
        }
    }

    fn act(&mut self, key: &Key) {
        let action = self.hub.server.get(Kind::ManagedClusterAction, key).cloned();
        let Some(action) = action.filter(|action| action.status().is_none()) else { return };
        let Some(Order { action_type, kube }) = Order::of(&action) else { return };
        let (cluster, uid) = (&key.namespace, &action.meta.uid);
        let done = match action_type == "Create" {
            true => self.create_on_spoke(cluster, kube.template, uid),
            false => self.delete_on_spoke(cluster, kube.resource, kube.name),
        };
        let hub = &mut self.hub;
        if done.is_ok() {
            self.view_agent.poll_all(hub, cluster);
        }
        let (status, message) =
            done.map_or_else(|why| ("False", why), |()| ("True", "Resource action is done.".into()));
        let condition = json!({ "type": "Completed", "status": status, "message": message, "lastTransitionTime": timestamp(hub.time()) });
        _ = hub.server.set_status(Kind::ManagedClusterAction, key, &json!({ "conditions": [condition] }));
        hub.queue.after(COLLECTED_AFTER, Scheduled::JobTask(JobTask::Collect(key.clone(), uid.clone())));
    }

    fn create_on_spoke(&mut self, cluster: &Name, object: Fields, uid: &Name) -> Result<(), String> {
        let field = |name| object.get(name).map(|text| text.get());
        let mut metadata = parse(field("metadata"));
        let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
        let kind = Name::from(text(&parse(field("kind"))).to_lowercase());
        let (hub, id) = (&mut self.hub, (namespace.clone(), kind.clone(), name.clone()));
        let objects = &mut hub.spokes.0.entry(cluster.clone()).or_default().objects;
        if objects.contains_key(&id) {
            return Err(format!("{kind}s {name:?} already exists"));
        }
        if !namespace.is_empty() && !objects.contains_key(&(Name::default(), "namespace".into(), namespace.clone())) {
            return Err(format!("namespaces {namespace:?} not found"));
        }
        metadata["uid"] = json!(uid);
        let spec = field("spec").and_then(|spec| serde_json::from_str::<JobSpec>(spec).ok());
        let deadline = spec.and_then(|spec| TimeDelta::try_seconds(spec.active_deadline_seconds));
        let (metadata, status) = (raw(&metadata), raw(&json!({ "active": 1 })));
        let mut object: Fields = object;
        object.insert("metadata", &metadata);
        object.extend((kind == "job").then_some(("status", &*status)));
        objects.insert(id, SpokeObject::new(uid.clone(), &object));
        let job = Job::in_namespace(&namespace);
        if let Some((takes, fails)) = self.propagator.site(cluster).filter(|_| kind == "job").map(|site| site.job(job))
        {
            let (lasts, news) = match deadline.filter(|deadline| *deadline < takes) {
                Some(deadline) => (deadline, JobEvent::TimedOut),
                None => (takes, if fails { JobEvent::Failed } else { JobEvent::Succeeded }),
            };
            hub.queue.after(lasts, Scheduled::JobTask(JobTask::End(cluster.clone(), uid.clone(), news)));
            hub.record(TraceEvent::Job { cluster: cluster.clone(), job, news: JobEvent::Began });
        }
        Ok(())
    }

    fn delete_on_spoke(&mut self, cluster: &Name, kind: Name, name: Name) -> Result<(), String> {
        let Spoke { objects, refuses_until, .. } = self.hub.spokes.0.entry(cluster.clone()).or_default();
        let id = (Name::default(), kind.clone(), name.clone());
        if kind != "namespace" && objects.contains_key(&id) && Some(self.hub.queue.now()) < *refuses_until {
            return Err("etcdserver: request timed out".into());
        }
        objects.remove(&id).ok_or(format!("{kind}s {name:?} not found"))?;
        let inside: Vec<_> = objects.extract_if(.., |(namespace, ..), _| *namespace == name).collect();
        if inside.iter().any(|((_, kind, _), _)| kind == "job") {
            self.hub.record(TraceEvent::Job {
                cluster: cluster.clone(),
                job: Job::in_namespace(&name),
                news: JobEvent::Deleted,
            });
        }
        Ok(())
    }

    /// Makes a spoke fail to delete the jobs' ClusterRoleBindings, until a time since zero.
    pub fn refuse_clean_up(&mut self, cluster: &str, until: TimeDelta) {
        self.hub.spokes.0.entry(cluster.into()).or_default().refuses_until = Some(until);
    }

    /// What pre-caching and backup have made on a spoke, and not deleted.
    pub fn made_on(&self, cluster: &str) -> impl Iterator<Item = &Value> {
        let objects = self.hub.spokes.0.get(cluster).into_iter().flat_map(|spoke| spoke.objects.values());
        objects.map(|object| object.json.get_or_init(|| parse(Some(&object.text))))
    }
}

//! The views and actions of each job. TALM's images rely on these names, mounts and keys.

use std::{cell::LazyCell, iter::once};

use serde_json::{Value, json};
use tranche_api::{
    Kind, Name,
    cgu::PrecachingSpec,
    owned::{Content, Scope},
};

use super::settings;
use crate::rollout::{context::Context, state::jobs::JobKind};

/// A view or an action, which is the same for every cluster.
pub struct JobObject {
    pub name: Name,
    pub kind: Kind,
    /// Most reconciles only look for it by its name.
    pub content: LazyCell<Content, Box<dyn FnOnce() -> Content>>,
}

/// All the views and actions of one job.
pub struct JobManifests {
    pub kind: JobKind,
    /// The actions that make the namespace, what else the Job needs, and the Job.
    pub namespace: JobObject,
    pub needs: Vec<JobObject>,
    pub job: JobObject,
    /// The views of the same. A backup has none of its needs.
    pub namespace_view: JobObject,
    pub need_views: Vec<JobObject>,
    pub job_view: JobObject,
    /// The actions that delete it all.
    pub deletions: [JobObject; 2],
}

impl JobManifests {
    pub fn new(cx: &Context, job: JobKind) -> JobManifests {
        let stored = &cx.stored.jobs;
        // Every poll costs the hub a write, so a larger fleet is polled less often.
        let pace = stored.precache.len().saturating_mul(6).clamp(30, 300) as u32;
        let image = settings::image(cx, job).to_owned();
        let mut manifests = match job {
            JobKind::Precache => {
                let seconds = cx.cgu.spec.pre_caching_timeout().max(1).saturating_mul(60);
                common(job, &PRECACHE, move || precache_pod(&image), seconds, pace)
            }
            JobKind::Backup => common(job, &BACKUP, move || backup_pod(&image), BACKUP_SECONDS, pace),
        };
        if job == JobKind::Precache {
            let SpokeNames { namespace, account, binding, .. } = PRECACHE;
            let spec = stored.spec.clone().unwrap_or_default();
            manifests.needs.push(spec_action(&spec, &spec.platform_image));
            manifests.need_views = vec![
                job.view("spec-configmap", ["configmap", namespace, SPEC_MAP], pace),
                job.view("service-acct", ["serviceaccounts", namespace, account], pace),
                job.view("cluster-role-binding", ["clusterrolebinding", "", binding], pace),
            ];
        }
        manifests
    }

    pub fn views(&self) -> impl Iterator<Item = &JobObject> {
        once(&self.namespace_view).chain(&self.need_views).chain([&self.job_view])
    }

    pub fn creations(&self) -> impl Iterator<Item = &JobObject> {
        once(&self.namespace).chain(&self.needs).chain([&self.job])
    }

    /// The views that show when the Job can be made.
    pub fn prerequisite_views(&self) -> impl Iterator<Item = &JobObject> {
        self.need_views.iter().chain(self.need_views.is_empty().then_some(&self.namespace_view))
    }

    /// The views that stay while it runs.
    pub fn running_views(&self) -> Vec<&JobObject> {
        once(&self.job_view).chain(self.need_views.is_empty().then_some(&self.namespace_view)).collect()
    }
}

/// What a job calls its objects on the spoke.
struct SpokeNames {
    namespace: &'static str,
    account: &'static str,
    binding: &'static str,
    job: &'static str,
}

const PRECACHE: SpokeNames = SpokeNames {
    namespace: "openshift-talo-pre-cache",
    account: "pre-cache-agent",
    binding: "pre-cache-crb",
    job: "pre-cache",
};
const BACKUP: SpokeNames = SpokeNames {
    namespace: "openshift-talo-backup",
    account: "backup-agent",
    binding: "backup-agent",
    job: "backup-agent",
};
const SPEC_MAP: &str = "pre-cache-spec";
/// The seconds that a backup's Job may run.
const BACKUP_SECONDS: i64 = 480;

impl JobKind {
    fn prefix(self) -> &'static str {
        match self {
            JobKind::Precache => "precache-",
            JobKind::Backup => "backup-",
        }
    }

    /// Whether this is the name of one of the job's views or create actions.
    pub fn is_view_or_creation(self, name: &str) -> bool {
        name.strip_prefix("view-").or(name.strip_suffix("-create")).is_some_and(|rest| rest.starts_with(self.prefix()))
    }

    /// Whether this is the name of one of its delete actions.
    pub fn is_deletion(self, name: &str) -> bool {
        name.starts_with(self.prefix()) && name.ends_with("-delete")
    }

    /// The Namespace and the ClusterRoleBinding that its clean-up deletes.
    pub fn leaves(self) -> (&'static str, &'static str) {
        let SpokeNames { namespace, binding, .. } = if self == JobKind::Precache { PRECACHE } else { BACKUP };
        (namespace, binding)
    }

    fn action(self, name: &str, type_: &'static str, kube: impl FnOnce() -> Value + 'static) -> JobObject {
        let content =
            move || Content::Action(Value::from_iter([("actionType", type_.into()), ("kube", kube())]).into());
        let name = [self.prefix(), name].concat().into();
        JobObject { name, kind: Kind::ManagedClusterAction, content: LazyCell::new(Box::new(content)) }
    }

    fn create(self, name: &str, resource: &'static str, template: impl FnOnce() -> Value + 'static) -> JobObject {
        self.action(&[name, "-create"].concat(), "Create", move || {
            let template = template();
            let mut kube = json!({ "resource": resource });
            if resource == "job" {
                kube["namespace"] = template["metadata"]["namespace"].clone();
            }
            kube["template"] = template;
            kube
        })
    }

    fn delete(self, name: &str, resource: &'static str, object: &'static str) -> JobObject {
        self.action(&[name, "-delete"].concat(), "Delete", move || json!({ "resource": resource, "name": object }))
    }

    fn view(self, name: &str, scope: [&'static str; 3], seconds: u32) -> JobObject {
        let [resource, namespace, object] = scope.map(Name::new_static);
        let scope = Scope { resource, namespace, name: object };
        let content =
            move || if self == JobKind::Precache { Content::PacedView(scope, seconds) } else { Content::View(scope) };
        let name = ["view-", self.prefix(), name].concat().into();
        JobObject { name, kind: Kind::ManagedClusterView, content: LazyCell::new(Box::new(content)) }
    }
}

fn common(
    job: JobKind,
    names: &SpokeNames,
    pod: impl FnOnce() -> Value + 'static,
    seconds: i64,
    pace: u32,
) -> JobManifests {
    let SpokeNames { namespace, account, binding, job: name } = *names;
    let space = move || {
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": {
            "name": namespace,
            "labels": { "pod-security.kubernetes.io/enforce": "privileged" },
            "annotations": { "workload.openshift.io/allowed": "management" },
        }})
    };
    let service_account = move || json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": account, "namespace": namespace } });
    let role_binding = move || {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": { "name": binding },
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin" },
            "subjects": [{ "kind": "ServiceAccount", "name": account, "namespace": namespace }],
        })
    };
    let batch = move || {
        let mut pod = pod();
        pod["serviceAccountName"] = json!(account);
        pod["restartPolicy"] = json!("Never");
        pod["containers"][0]["securityContext"] = json!({ "privileged": true, "runAsUser": 0 });
        // This keeps it off the cores that a site reserves for its workload.
        let annotations =
            json!({ "target.workload.openshift.io/management": r#"{"effect":"PreferredDuringScheduling"}"# });
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": name, "namespace": namespace, "annotations": annotations },
            "spec": {
                "activeDeadlineSeconds": seconds,
                "backoffLimit": 0,
                "template": { "metadata": { "name": name, "annotations": annotations }, "spec": pod },
            },
        })
    };
    JobManifests {
        kind: job,
        namespace: job.create("ns", "namespace", space),
        needs: vec![
            job.create("sa", "serviceaccount", service_account),
            job.create("crb", "clusterrolebinding", role_binding),
        ],
        job: job.create("job", "job", batch),
        namespace_view: job.view("namespace", ["namespaces", "", namespace], 0),
        need_views: vec![],
        job_view: job.view("job", ["jobs", namespace, name], pace),
        deletions: [job.delete("ns", "namespace", namespace), job.delete("crb", "clusterrolebinding", binding)],
    }
}

/// The action that tells a cluster's Job what to pull.
pub fn spec_action(spec: &PrecachingSpec, platform_image: &str) -> JobObject {
    let template = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": SPEC_MAP, "namespace": PRECACHE.namespace },
        "data": {
            "platform.image": platform_image,
            "operators.indexes": spec.operators_indexes.join("\n"),
            "operators.packagesAndChannels": spec.operators_packages_and_channels.join("\n"),
            "excludePrecachePatterns": spec.exclude_precache_patterns.join("\n"),
            "additionalImages": spec.additional_images.join("\n"),
            "spaceRequired": spec.space_required,
        },
    });
    JobKind::Precache.create("spec-cm", "configmap", move || template)
}

fn precache_pod(image: &str) -> Value {
    let (mut mounts, mut volumes) = host_paths(
        "/etc/containers /etc/pki/ca-trust /etc/resolv.conf /lib64 /proc /run /tmp /usr/bin /usr/lib /usr/lib64 \
         /usr/libexec /usr/share/containers /var/lib/cni /var/lib/containers /var/lib/kubelet /var/tmp /sys/fs/cgroup",
        &["/run", "/tmp", "/var/lib/containers", "/var/tmp"],
    );
    mounts.insert(0, json!({ "name": "config-volume", "mountPath": "/etc/config", "readOnly": true }));
    volumes.insert(0, json!({ "name": "config-volume", "configMap": { "name": SPEC_MAP, "defaultMode": 0o644 } }));
    json!({
        "containers": [{
            "name": "pre-cache-container",
            "image": image,
            "command": ["/bin/bash", "-c"],
            "args": ["/opt/precache/precache.sh"],
            "env": [
                { "name": "config_volume_path", "value": "/tmp/precache/config" },
                { "name": "NODE_NAME", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } },
            ],
            "resources": {},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
            "volumeMounts": mounts,
        }],
        "dnsPolicy": "ClusterFirst",
        "priorityClassName": "system-cluster-critical",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "volumes": volumes,
    })
}

fn backup_pod(image: &str) -> Value {
    let (mounts, volumes) = host_paths(
        "/boot /dev/log /etc /proc /run /sysroot /tmp /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local \
         /usr/share/containers /var/lib /var/recovery /var/tmp /sys/fs/cgroup",
        &["/dev/log", "/etc", "/run", "/sysroot", "/tmp", "/var/lib", "/var/recovery", "/var/tmp"],
    );
    let container = json!({
        "name": "container-image", "image": image, "args": ["launchBackup"], "tty": true, "volumeMounts": mounts,
    });
    json!({ "containers": [container], "volumes": volumes })
}

/// The mounts and volumes that show these paths of the node under `/host`.
fn host_paths(paths: &str, writable: &[&str]) -> (Vec<Value>, Vec<Value>) {
    let each = paths.split(' ').map(|path| {
        let words = path[1..].replace(['/', '.'], "-");
        let name = if path == "/sys/fs/cgroup" { words } else { format!("host-{words}") };
        let type_ = match path {
            "/etc/resolv.conf" => "File",
            "/dev/log" => "Socket",
            "/var/recovery" => "DirectoryOrCreate",
            _ => "Directory",
        };
        let mut mount = json!({ "name": name, "mountPath": format!("/host{path}") });
        if !writable.contains(&path) {
            mount["readOnly"] = json!(true);
        }
        (mount, json!({ "name": name, "hostPath": { "path": path, "type": type_ } }))
    });
    once((json!({ "name": "host", "mountPath": "/host" }), json!({ "name": "host", "emptyDir": {} })))
        .chain(each)
        .unzip()
}

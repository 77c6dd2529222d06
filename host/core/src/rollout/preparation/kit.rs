//! The views and actions of each job. TALM's images rely on these names, mounts and keys.

use std::{iter::once, sync::Arc};

use serde_json::{Value, json};
use tranche_api::{
    Name,
    cgu::PrecachingSpec,
    owned::{Content, Scope},
};

use super::Job;
use crate::rollout::Turn;

/// A view or an action, which is the same for every cluster.
pub(super) struct Part {
    pub name: Name,
    pub content: Content,
}

/// All the parts of one job.
pub(super) struct Kit {
    pub of: Job,
    /// The actions that make the namespace, what else the Job needs, and the Job.
    pub namespace: Part,
    pub needs: Vec<Part>,
    pub job: Part,
    /// The views of the same. A backup has none of its needs.
    pub namespace_view: Part,
    pub need_views: Vec<Part>,
    pub job_view: Part,
    /// The actions that delete it all.
    pub deletions: [Part; 2],
}

impl Kit {
    pub fn views(&self) -> impl Iterator<Item = &Part> {
        once(&self.namespace_view).chain(&self.need_views).chain([&self.job_view])
    }

    pub fn creations(&self) -> impl Iterator<Item = &Part> {
        once(&self.namespace).chain(&self.needs).chain([&self.job])
    }

    /// The views that show when the Job can be made.
    pub fn proofs(&self) -> impl Iterator<Item = &Part> {
        self.need_views.iter().chain(self.need_views.is_empty().then_some(&self.namespace_view))
    }

    /// The views that stay while it runs.
    pub fn running_views(&self) -> Vec<&Part> {
        once(&self.job_view).chain(self.need_views.is_empty().then_some(&self.namespace_view)).collect()
    }
}

/// What a job calls its objects on the spoke.
struct Names {
    namespace: &'static str,
    account: &'static str,
    binding: &'static str,
    job: &'static str,
}

const PRECACHE: Names = Names {
    namespace: "openshift-talo-pre-cache",
    account: "pre-cache-agent",
    binding: "pre-cache-crb",
    job: "pre-cache",
};
const BACKUP: Names =
    Names { namespace: "openshift-talo-backup", account: "backup-agent", binding: "backup-agent", job: "backup-agent" };
const SPEC_MAP: &str = "pre-cache-spec";
/// The seconds that a backup's Job may run.
const BACKUP_SECONDS: i64 = 480;

impl Job {
    fn prefix(self) -> &'static str {
        match self {
            Job::Precache => "precache-",
            Job::Backup => "backup-",
        }
    }

    /// Whether this is the name of one of the job's views or create actions.
    pub(super) fn holds_with(self, name: &str) -> bool {
        name.strip_prefix("view-").or(name.strip_suffix("-create")).is_some_and(|rest| rest.starts_with(self.prefix()))
    }

    /// Whether this is the name of one of its delete actions.
    pub(super) fn deletes_with(self, name: &str) -> bool {
        name.starts_with(self.prefix()) && name.ends_with("-delete")
    }

    /// The Namespace and the ClusterRoleBinding that its clean-up deletes.
    pub(super) fn leaves(self) -> (&'static str, &'static str) {
        let Names { namespace, binding, .. } = if self == Job::Precache { PRECACHE } else { BACKUP };
        (namespace, binding)
    }

    fn action(self, name: &str, spec: Value) -> Part {
        Part { name: format!("{}{name}", self.prefix()).into(), content: Content::Action(Arc::new(spec)) }
    }

    fn create(self, name: &str, kube: Value) -> Part {
        self.action(&format!("{name}-create"), json!({ "actionType": "Create", "kube": kube }))
    }

    fn delete(self, name: &str, resource: &str, object: &str) -> Part {
        let kube = json!({ "resource": resource, "name": object });
        self.action(&format!("{name}-delete"), json!({ "actionType": "Delete", "kube": kube }))
    }

    fn view(self, name: &str, [resource, namespace, object]: [&str; 3], seconds: u32) -> Part {
        let scope = Scope { resource: resource.into(), namespace: namespace.into(), name: object.into() };
        let content = if self == Job::Precache { Content::PacedView(scope, seconds) } else { Content::View(scope) };
        Part { name: format!("view-{}{name}", self.prefix()).into(), content }
    }
}

impl Turn<'_> {
    pub(super) fn kit(&self, job: Job) -> Kit {
        let stored = &self.at.stored.preparation;
        // Every poll costs the hub a write, so a larger fleet is polled less often.
        let pace = stored.precache.len().saturating_mul(6).clamp(30, 300) as u32;
        let mut kit = match job {
            Job::Precache => {
                let seconds = self.at.cgu.spec.remediation_strategy.timeout.max(1).saturating_mul(60);
                common(job, &PRECACHE, precache_pod(self.job_image(job)), seconds, pace)
            }
            Job::Backup => common(job, &BACKUP, backup_pod(self.job_image(job)), BACKUP_SECONDS, pace),
        };
        if job == Job::Precache {
            let Names { namespace, account, binding, .. } = PRECACHE;
            let spec = stored.spec.clone().unwrap_or_default();
            kit.needs.push(spec_action(&spec, &spec.platform_image));
            kit.need_views = vec![
                job.view("spec-configmap", ["configmap", namespace, SPEC_MAP], pace),
                job.view("service-acct", ["serviceaccounts", namespace, account], pace),
                job.view("cluster-role-binding", ["clusterrolebinding", "", binding], pace),
            ];
        }
        kit
    }
}

fn common(job: Job, names: &Names, mut pod: Value, seconds: i64, pace: u32) -> Kit {
    let Names { namespace, account, binding, job: name } = *names;
    let space = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": {
        "name": namespace,
        "labels": { "pod-security.kubernetes.io/enforce": "privileged" },
        "annotations": { "workload.openshift.io/allowed": "management" },
    }});
    let service_account = json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": account, "namespace": namespace } });
    let role_binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": { "name": binding },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin" },
        "subjects": [{ "kind": "ServiceAccount", "name": account, "namespace": namespace }],
    });
    pod["serviceAccountName"] = json!(account);
    pod["restartPolicy"] = json!("Never");
    pod["containers"][0]["securityContext"] = json!({ "privileged": true, "runAsUser": 0 });
    // This keeps it off the cores that a site reserves for its workload.
    let annotations = json!({ "target.workload.openshift.io/management": r#"{"effect":"PreferredDuringScheduling"}"# });
    let batch = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name, "namespace": namespace, "annotations": annotations },
        "spec": {
            "activeDeadlineSeconds": seconds,
            "backoffLimit": 0,
            "template": { "metadata": { "name": name, "annotations": annotations }, "spec": pod },
        },
    });
    Kit {
        of: job,
        namespace: job.create("ns", json!({ "resource": "namespace", "template": space })),
        needs: vec![
            job.create("sa", json!({ "resource": "serviceaccount", "template": service_account })),
            job.create("crb", json!({ "resource": "clusterrolebinding", "template": role_binding })),
        ],
        job: job.create("job", json!({ "resource": "job", "namespace": namespace, "template": batch })),
        namespace_view: job.view("namespace", ["namespaces", "", namespace], 0),
        need_views: vec![],
        job_view: job.view("job", ["jobs", namespace, name], pace),
        deletions: [job.delete("ns", "namespace", namespace), job.delete("crb", "clusterrolebinding", binding)],
    }
}

/// The action that tells a cluster's Job what to pull.
pub(super) fn spec_action(spec: &PrecachingSpec, platform_image: &str) -> Part {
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
    Job::Precache.create("spec-cm", json!({ "resource": "configmap", "template": template }))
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

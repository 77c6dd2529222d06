//! A control plane with a hub's CRDs and Tranche's chart.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use kube::{
    Client,
    api::{ApiResource, GroupVersionKind, TypeMeta},
};
use serde_json::{Value, json};
use tranche_api::Kind;

use super::{
    Controller, Unique, chart,
    control_plane::ControlPlane,
    objects::{Objects, block_on},
    until,
};

/// A hub.
pub struct Hub {
    pub(super) client: Client,
    controller: Option<Controller>,
    /// The kubeconfig of the chart's ServiceAccount.
    pub account: PathBuf,
    pub plane: ControlPlane,
}

impl Hub {
    /// One hub with a running controller, for all the tests that disturb neither.
    pub fn shared() -> &'static Hub {
        static SHARED: LazyLock<Hub> = LazyLock::new(|| {
            let mut hub = Hub::new();
            hub.controller = Some(hub.start_controller());
            hub
        });
        &SHARED
    }

    /// A hub of the test's own, with every CRD and no controller.
    pub fn new() -> Hub {
        let hub = Hub::bare();
        hub.install(&[our_crds(), Hub::foreign_crds()].concat());
        hub
    }

    /// A hub of the test's own, with the chart and no CRD. No pod runs on it.
    pub fn bare() -> Hub {
        let plane = ControlPlane::start();
        let mut hub = Hub { client: plane.client().unwrap(), controller: None, account: PathBuf::new(), plane };
        let labels = json!({ "pod-security.kubernetes.io/enforce": "restricted" });
        hub.core("Namespace", "").create(json!({ "metadata": { "name": chart::NAMESPACE, "labels": labels } }));
        hub.install_chart(&json!({}));
        hub.account = hub.kubeconfig_of_controller();
        until("the roles are in force", || {
            hub.may(chart::CONTROLLER, "watch", "plugins.tranche.dev", "").then_some(())
        });
        hub
    }

    /// Starts it as the chart's ServiceAccount.
    pub fn start_controller(&self) -> Controller {
        Controller::start(&self.account, &self.plane.folder.join("cache"))
    }

    /// Starts it as a user who has only the rights that the test gives it.
    pub fn start_controller_as(&self, user: &str) -> Controller {
        Controller::start(&self.plane.kubeconfig_of(user), &self.plane.folder.join("cache"))
    }

    /// Applies the chart with these values. Unlike Helm, it removes nothing.
    pub fn install_chart(&self, values: &Value) {
        for object in chart::render(values).unwrap() {
            self.objects_like(&object).apply(&object);
        }
    }

    /// Deletes the components that this hub's controllers have cached.
    pub fn clear_cache(&self) {
        fs::remove_dir_all(self.plane.folder.join("cache/tranche/plugins")).unwrap();
    }

    /// The log of the shared hub's controller.
    pub fn log(&self) -> Option<String> {
        self.controller.as_ref().map(Controller::log)
    }

    /// The CRDs of OCM and ACM.
    pub fn foreign_crds() -> Vec<Value> {
        upstream_or_minimal("hub", include_str!("foreign-crds.yaml"))
    }

    pub fn metal3_crds() -> Vec<Value> {
        upstream_or_minimal("neighbours", include_str!("metal3-crds.yaml"))
    }

    /// Installs or replaces CRDs, and waits until they are served.
    pub fn install(&self, crds: &[Value]) {
        for crd in crds {
            self.crds().apply(crd);
        }
        for spec in crds.iter().map(|crd| &crd["spec"]) {
            let [group, version, plural] = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]]
                .map(|text| text.as_str().unwrap());
            let objects = self.resource(group, version, spec["names"]["kind"].as_str().unwrap(), plural, "");
            until(&format!("{plural} are served"), || objects.try_list().ok());
        }
    }

    pub fn create_namespace(&self, name: Unique) {
        self.core("Namespace", "").create(json!({ "metadata": { "name": name.as_str() } }));
    }

    pub fn crds(&self) -> Objects {
        self.resource("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", "")
    }

    /// The objects of a kind in a namespace, or in all of them if that is empty.
    pub fn objects(&self, kind: Kind, namespace: &str) -> Objects {
        let resource = kind.resource();
        self.resource(&resource.group, &resource.version, &resource.kind, &resource.plural, namespace)
    }

    /// The same, for a user who has only the rights that the test gives it.
    pub fn objects_as(&self, user: &str, kind: Kind, namespace: &str) -> Objects {
        let client = block_on(tranche_hub::connect(Some(&self.plane.kubeconfig_of(user)), None)).unwrap();
        self.objects(kind, namespace).through(client, namespace)
    }

    /// The objects of a kind of the core group, such as `Secret`.
    pub fn core(&self, kind: &str, namespace: &str) -> Objects {
        self.resource("", "v1", kind, &format!("{}s", kind.to_lowercase()), namespace)
    }

    /// What `kubectl get` prints of the object at this path, as each column's heading and cell.
    pub fn columns(&self, path: &str) -> Vec<(String, Value)> {
        let request = http::Request::get(path).header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
        let table: Value = block_on(self.client.request(request.body(vec![]).unwrap())).unwrap();
        let headings = table["columnDefinitions"].as_array().unwrap().iter().map(|column| &column["name"]);
        let cells = table["rows"][0]["cells"].as_array().unwrap().clone();
        headings.map(|heading| heading.as_str().unwrap().to_owned()).zip(cells).collect()
    }

    /// The objects of a manifest's kind and namespace.
    pub fn objects_like(&self, manifest: &Value) -> Objects {
        let types: TypeMeta = serde_json::from_value(manifest.clone()).unwrap();
        let resource = ApiResource::from_gvk(&types.try_into().unwrap());
        Objects::new(self.client.clone(), resource, manifest["metadata"]["namespace"].as_str().unwrap_or_default())
    }

    /// The objects of any kind.
    pub fn resource(&self, group: &str, version: &str, kind: &str, plural: &str, namespace: &str) -> Objects {
        let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
        Objects::new(self.client.clone(), resource, namespace)
    }
}

/// The upstream CRDs of these kinds if they lie beside the repository, else the minimal ones.
fn upstream_or_minimal(folder: &str, minimal: &str) -> Vec<Value> {
    // cargo runs these tests in host/cli.
    let upstream = Path::new("../../../shared/crds").join(folder);
    let minimal: Vec<Value> = serde_saphyr::from_multiple(minimal).unwrap();
    let file = |crd: &Value| upstream.join(format!("{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap()));
    let upstream = |crd: &Value| Some(serde_saphyr::from_str(&fs::read_to_string(file(crd)).ok()?).unwrap());
    minimal.into_iter().map(|crd| upstream(&crd).unwrap_or(crd)).collect()
}

/// What `tranche crds` prints. The ClusterGroupUpgrade's is first.
pub fn our_crds() -> Vec<Value> {
    let output = Command::new(env!("CARGO_BIN_EXE_tranche")).arg("crds").output().unwrap();
    serde_saphyr::from_multiple(str::from_utf8(&output.stdout).unwrap()).unwrap()
}

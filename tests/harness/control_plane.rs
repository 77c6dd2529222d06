//! etcd and kube-apiserver on loopback.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    net::TcpListener,
    path::PathBuf,
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use kube::Client;
use serde_json::{Value, json};

use super::{
    objects::block_on,
    process::{Folder, Process},
    until,
};

/// A Kubernetes API with no garbage collection, and no other controller unless a test starts it.
pub struct ControlPlane {
    namespace_controller: Option<Process>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Option<Process>>,
    pub(super) etcd_url: String,
    peer_url: String,
    port: u16,
    pub folder: Folder,
}

impl ControlPlane {
    pub fn start() -> ControlPlane {
        let folder = Folder::new();
        let [etcd_url, peer_url] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let (api_server, etcd) = Default::default();
        let plane = ControlPlane {
            namespace_controller: None,
            api_server,
            etcd,
            etcd_url,
            peer_url,
            port: free_port(),
            folder,
        };
        plane.write_credentials();
        plane.start_etcd();
        plane.start_api_server();
        plane
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// A kubeconfig for a user who has only the rights that a test binds to it.
    pub fn kubeconfig_of(&self, user: &str) -> PathBuf {
        self.kubeconfig_with(user, "as", user)
    }

    /// A copy of the administrator's kubeconfig, with one field of its user set.
    pub(super) fn kubeconfig_with(&self, name: &str, field: &str, value: &str) -> PathBuf {
        let mut kubeconfig: Value = fs::read_to_string(self.kubeconfig()).unwrap().parse().unwrap();
        kubeconfig["users"][0]["user"][field] = json!(value);
        let file = self.folder.join(&format!("kubeconfig-{name}"));
        fs::write(&file, kubeconfig.to_string()).unwrap();
        file
    }

    /// An administrator's client. There is none until the API server has made its certificate.
    pub fn client(&self) -> Option<Client> {
        block_on(tranche_hub::connect(Some(&self.kubeconfig()), None)).ok()
    }

    /// `kill -9`. Its data stays.
    pub fn stop_etcd(&self) {
        *self.etcd.lock().unwrap() = None;
    }

    pub fn start_etcd(&self) {
        let mut etcd = program("etcd");
        etcd.arg("--data-dir").arg(self.folder.join("etcd"));
        etcd.args(["--unsafe-no-fsync", "--listen-peer-urls", &self.peer_url]);
        etcd.args(["--listen-client-urls", &self.etcd_url, "--advertise-client-urls", &self.etcd_url]);
        *self.etcd.lock().unwrap() = Some(Process::start(&mut etcd, &self.folder.join("etcd.log")));
    }

    /// `kill -9`.
    pub fn stop_api_server(&self) {
        *self.api_server.lock().unwrap() = None;
    }

    pub fn start_api_server(&self) {
        let mut command = program("kube-apiserver");
        command.current_dir(self.folder.join("")).args([
            &format!("--etcd-servers={}", self.etcd_url),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            // As on OpenShift.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            // It makes its serving key before it reads these, which spares the tests from making one.
            "--cert-dir=.",
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
            "--service-account-issuer=https://localhost",
        ]);
        *self.api_server.lock().unwrap() = Some(Process::start(&mut command, &self.folder.join("kube-apiserver.log")));
        self.until_ready();
    }

    pub fn until_ready(&self) {
        until("the API server is ready", || {
            for process in [&self.etcd, &self.api_server] {
                process.lock().unwrap().as_mut().expect("it has been started").assert_running();
            }
            block_on(self.client()?.request_text(http::Request::get("/readyz").body(vec![]).unwrap())).ok()
        });
    }

    /// From now on, a namespace that is deleted is emptied and then goes.
    pub fn start_namespace_controller(&mut self) {
        let mut command = program("kube-controller-manager");
        command.arg("--kubeconfig").arg(self.kubeconfig());
        command.args(["--controllers=namespace-controller", "--leader-elect=false", "--secure-port=0"]);
        let log = self.folder.join("kube-controller-manager.log");
        self.namespace_controller = Some(Process::start(&mut command, &log));
    }

    fn write_credentials(&self) {
        let token = format!("{:x}", RandomState::new().hash_one(self.port));
        let server = format!("https://127.0.0.1:{}", self.port);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "hub",
            "contexts": [{ "name": "hub", "context": { "cluster": "hub", "user": "admin" } }],
            "clusters": [{ "name": "hub", "cluster": { "server": server, "certificate-authority": "apiserver.crt" } }],
            "users": [{ "name": "admin", "user": { "token": token } }],
        });
        fs::write(self.folder.join("tokens.csv"), format!("{token},admin,admin,system:masters\n")).unwrap();
        fs::write(self.kubeconfig(), kubeconfig.to_string()).unwrap();
    }
}

/// A program from `KUBEBUILDER_ASSETS`, else from `PATH`.
fn program(name: &str) -> Command {
    let asset = env::var_os("KUBEBUILDER_ASSETS").map(|folder| PathBuf::from(folder).join(name));
    Command::new(asset.filter(|asset| asset.exists()).unwrap_or_else(|| name.into()))
}

/// A port below the range that the kernel gives to outgoing connections, one of which could otherwise take it before
/// its server does. Runs on one machine start from different places.
pub(super) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    until("a port is free", || {
        let offset = (std::process::id() % 120 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000;
        let port = 20_000 + u16::try_from(offset).unwrap();
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| port)
    })
}

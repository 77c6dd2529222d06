//! A `tranche run` with flags and both of its servers, as in a pod.

use std::{
    path::Path,
    process::{Command, ExitStatus},
};

use reqwest::{Client, ClientBuilder};
use serde_json::Value;

use super::{
    Hub,
    objects::block_on,
    process::{Folder, Process},
    until,
};

/// A running replica, which logs in JSON. Dropping it is `kill -9`.
pub struct Replica {
    process: Process,
    _folder: Folder,
}

impl Replica {
    pub fn start(hub: &Hub, flags: &[&str]) -> Replica {
        Replica::start_with(&hub.account, flags)
    }

    pub fn start_with(kubeconfig: &Path, flags: &[&str]) -> Replica {
        let folder = Folder::new();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command.env_clear().env("TOKIO_WORKER_THREADS", "2").arg("run").args(flags);
        command.arg("--kubeconfig").arg(kubeconfig).arg("--cache-dir").arg(folder.join("cache"));
        command.args(["--health-probe-bind-address=127.0.0.1:0", "--metrics-bind-address=127.0.0.1:0"]);
        command.args(["--log-format=json"]);
        Replica { process: Process::start(&mut command, &folder.join("tranche.log")), _folder: folder }
    }

    /// The lines of its log so far whose message holds `text`.
    pub fn logged(&self, text: &str) -> Vec<Value> {
        let log = self.process.log();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| line.parse().unwrap());
        lines.filter(|line: &Value| line["message"].as_str().unwrap().contains(text)).collect()
    }

    /// Waits for the first such line.
    #[track_caller]
    pub fn until_logged(&self, text: &str) -> Value {
        until(&format!("the replica logs {text:?}"), || self.logged(text).into_iter().next())
    }

    /// The status with which it answers a probe of this path.
    pub fn probe(&self, path: &str) -> u16 {
        let url = format!("http://{}{path}", self.address("probes"));
        block_on(async { client(|client| client).get(url).send().await }).unwrap().status().as_u16()
    }

    pub fn until_ready(&self) {
        until("the replica is ready", || (self.probe("/readyz") == 200).then_some(()));
    }

    /// Scrapes it with a client that `tls` sets up, and gives the status and the page.
    pub fn scrape(
        &self,
        token: Option<&str>,
        tls: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> reqwest::Result<(u16, String)> {
        let request = client(tls).get(format!("https://{}/metrics", self.address("metrics")));
        block_on(async {
            let response = token.into_iter().fold(request, |request, token| request.bearer_auth(token)).send().await?;
            Ok((response.status().as_u16(), response.text().await?))
        })
    }

    /// The sum of the series that begin with this text. It trusts any certificate, since this one may be self-signed.
    #[track_caller]
    pub fn metric(&self, token: &str, series: &str) -> f64 {
        let (status, page) = self.scrape(Some(token), |client| client.tls_danger_accept_invalid_certs(true)).unwrap();
        assert_eq!(status, 200, "{page}");
        let lines = page.lines().filter(|line| line.starts_with(series));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()).sum()
    }

    #[allow(dead_code, reason = "the benchmark reads what the process uses")]
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Sends a signal such as `STOP`.
    pub fn send(&mut self, signal: &str) {
        self.process.send(signal);
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.process.signal("TERM")
    }

    fn address(&self, what: &str) -> String {
        self.until_logged(&format!("serving {what}"))["address"].as_str().unwrap().to_owned()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("A replica's log:\n{}", self.process.log());
        }
    }
}

pub(super) fn client(set_up: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Client {
    // This fails only if it has been done.
    let _ = tranche_net::provider().install_default();
    set_up(Client::builder().no_proxy().tls_certs_only([])).build().unwrap()
}

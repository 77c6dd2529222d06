//! A real Prometheus on loopback.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{
    Server,
    control_plane::free_port,
    objects::block_on,
    process::{Folder, Process},
    replica::client,
    until,
};

/// A Prometheus that scrapes one target five times a second. Dropping it takes it down.
pub struct Prometheus {
    pub url: String,
    process: Process,
    _folder: Folder,
}

impl Prometheus {
    pub fn scraping(target: &Server) -> Prometheus {
        let (folder, host) = (Folder::new(), format!("127.0.0.1:{}", free_port()));
        let job = json!({ "job_name": "sites", "scrape_interval": "200ms", "static_configs": [{ "targets": [target.host] }] });
        fs::write(folder.join("config.yml"), json!({ "scrape_configs": [job] }).to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.arg("--config.file").arg(folder.join("config.yml")).arg("--storage.tsdb.path").arg(folder.join("data"));
        let process = Process::start(command.args(["--web.listen-address", &host]), &folder.join("prometheus.log"));
        Prometheus { url: format!("http://{host}"), process, _folder: folder }
    }

    /// Waits until a query gives some series.
    pub fn until(&mut self, query: &str) {
        let client = client(|builder| builder);
        until(&format!("Prometheus finds {query}"), || {
            self.process.assert_running();
            let request = client.get(format!("{}/api/v1/query", self.url)).query(&[("query", query)]);
            let body = block_on(async { request.send().await?.text().await }).ok()?;
            serde_json::from_str::<Value>(&body).ok()?["data"]["result"].get(0).map(drop)
        });
    }
}

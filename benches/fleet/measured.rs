//! The controller that is measured.

use std::{fs, thread, time::Duration};

use crate::harness::{Hub, Replica, chart};

/// Linux counts a process's CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;
/// Longer than a rollout waits for a hub to settle.
const QUIET: Duration = Duration::from_secs(4);

/// A replica that runs as the chart runs it.
pub struct MeasuredController {
    replica: Replica,
    token: String,
}

impl MeasuredController {
    /// Returns once it leads and has listed the hub.
    pub fn start(hub: &Hub, token: &str) -> MeasuredController {
        let replica = Replica::start(hub, &["--leader-elect", "--leader-election-namespace", chart::NAMESPACE]);
        replica.until_logged("leading");
        replica.until_ready();
        MeasuredController { replica, token: token.into() }
    }

    /// Waits until it has stopped writing, and gives the number of its writes.
    pub fn until_quiet(&self) -> f64 {
        loop {
            let before = self.writes();
            thread::sleep(QUIET);
            if self.writes() == before {
                return before;
            }
        }
    }

    /// Its requests, but for lists, watches, and those for its Lease and for scrapes.
    pub fn requests(&self) -> f64 {
        self.count(&["get", "create", "patch", "delete"])
    }

    /// Those of them that read an object.
    pub fn reads(&self) -> f64 {
        self.count(&["get"])
    }

    fn writes(&self) -> f64 {
        self.count(&["create", "patch", "delete"])
    }

    fn count(&self, verbs: &[&str]) -> f64 {
        let token = &self.token;
        let (status, page) = self.replica.scrape(Some(token), |tls| tls.tls_danger_accept_invalid_certs(true)).unwrap();
        assert_eq!(status, 200, "{page}");
        let counts = |line: &&str| {
            verbs.iter().any(|verb| line.starts_with(&format!("tranche_api_requests_total{{verb=\"{verb}\"")))
                && !line.contains("Lease")
                && !line.contains("Review")
        };
        page.lines()
            .filter(counts)
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap())
            .sum::<u32>()
            .into()
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = self.proc("stat");
        let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
    }

    pub fn peak_mib(&self) -> f64 {
        let status = self.proc("status");
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    fn proc(&self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.replica.id())).unwrap()
    }
}

impl Drop for MeasuredController {
    /// It frees the Lease, so that the next need not wait.
    fn drop(&mut self) {
        self.replica.terminate();
    }
}

//! What calls cost, beside what they may.

use serde::Serialize;
use tranche_api::plugin::Limits;

/// The most that any one call used, in the units of the limits.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is named for its limit")]
pub struct CaseUsage {
    /// How many calls there were.
    pub calls: usize,
    pub time_millis: f64,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: f64,
    #[serde(rename = "outputKiB")]
    pub output_kib: f64,
    pub requests: u32,
    /// The Plugin's limits.
    pub limits: Limits,
}

impl CaseUsage {
    pub(super) fn within(limits: &Limits) -> CaseUsage {
        CaseUsage { limits: limits.clone(), ..CaseUsage::default() }
    }

    pub(super) fn add(&mut self, used: tranche_sandbox::Usage) {
        self.calls += 1;
        self.time_millis = self.time_millis.max(used.time.as_secs_f64() * 1000.0);
        self.memory_mib = self.memory_mib.max(used.memory_bytes as f64 / f64::from(1 << 20));
        self.output_kib = self.output_kib.max(used.output_bytes as f64 / 1024.0);
        self.requests = self.requests.max(used.requests);
    }
}

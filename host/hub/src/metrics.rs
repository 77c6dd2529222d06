//! The metrics. A label's value is from a fixed set or is the name of a Plugin, and never that of a CGU or a cluster.

mod exchange;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};
use tranche_api::{Name, Time};
use tranche_core::hook::Point;
use tranche_engine::{CallFailures, Causes, ClusterCounts, RolloutCounts};

pub(crate) use exchange::Exchange;

use crate::lock;

/// The process's metrics. They outlive its engines, so that no counter falls when the lead is lost and won again.
pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// The upper bounds of every histogram's buckets, in seconds.
const BUCKETS: [f64; 12] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];

/// Metrics that differ by the values of `N` labels.
type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(crate) struct Metrics {
    /// Locked for a whole scrape, so that each shows the counts of one moment.
    registry: Mutex<Registry>,
    leader: Gauge,
    rollouts: By<1, Gauge>,
    waiting: By<1, Gauge>,
    stalled: Gauge,
    last_failure: Gauge,
    clusters: By<1, Gauge>,
    reaction: Histogram,
    lateness: Histogram,
    requests: By<3, Counter>,
    errors: By<2, Counter>,
    calls: By<2, Counter>,
    call_time: By<2, Histogram>,
    failures: By<2, Counter>,
    denials: By<1, Counter>,
}

impl Metrics {
    fn new() -> Metrics {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let histogram: fn() -> Histogram = || Histogram::new(BUCKETS);
        let mut registry = Registry::with_prefix("tranche");
        let to = &mut registry;
        let build: By<1, Gauge> = add(to, "build_info", "The version of Tranche", By::default());
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        Metrics {
            leader: add(to, "leader", "Whether this replica acts", Gauge::default()),
            rollouts: add(to, "rollouts", "Rollouts by state", By::default()),
            waiting: add(to, "rollouts_waiting", "Enabled, unfinished rollouts that are held", By::default()),
            stalled: add(to, "rollout_stalled_seconds", "The longest time without a new status", Gauge::default()),
            last_failure: add(to, "rollout_failure_timestamp_seconds", "When a rollout last failed", Gauge::default()),
            clusters: add(to, "clusters", "The planned clusters of unfinished rollouts", By::default()),
            reaction: add(to, "reaction_seconds", "From a watch event to the answer to its write", histogram()),
            lateness: add(to, "deadline_lateness_seconds", "From a deadline to the answer to its write", histogram()),
            requests: add(to, "api_requests", "Requests to the API server", By::default()),
            errors: add(to, "api_errors", "Requests to the API server that failed", By::default()),
            calls: add(to, "plugin_calls", "Plugin calls", By::default()),
            call_time: add(
                to,
                "plugin_call_seconds",
                "How long plugin calls took",
                By::new_with_constructor(histogram),
            ),
            failures: add(to, "plugin_failures", "Plugin calls that failed", By::default()),
            denials: add(to, "plugin_denials", "Plugin calls that tried what is not granted", By::default()),
            registry: Mutex::new(registry),
        }
    }

    /// Times a write that has just been answered.
    pub fn time_answer(&self, causes: Causes, now: Time) {
        for (histogram, cause) in [(&self.reaction, causes.event), (&self.lateness, causes.deadline)] {
            if let Some(cause) = cause {
                histogram.observe((now - cause).as_seconds_f64().max(0.0));
            }
        }
    }

    pub fn count_call(&self, plugin: &Name, point: Point, took: Duration) {
        let labels = hook_labels(plugin, point);
        self.calls.get_or_create(&labels).inc();
        self.call_time.get_or_create(&labels).observe(took.as_secs_f64());
        // Prometheus sees no increase in a counter that first appears at 1.
        self.count_failures([((plugin.clone(), point), CallFailures::default())].into());
    }

    pub fn count_failures(&self, failures: BTreeMap<(Name, Point), CallFailures>) {
        for ((plugin, point), CallFailures { all, denied }) in failures {
            self.failures.get_or_create(&hook_labels(&plugin, point)).inc_by(all);
            self.denials.get_or_create(&[("plugin", plugin.into())]).inc_by(denied);
        }
    }

    /// The text of a scrape. A standby counts no rollout, so a sum over replicas is right.
    pub fn encode(&self, counts: Option<RolloutCounts>) -> Result<String, fmt::Error> {
        let registry = lock(&self.registry);
        self.leader.set(counts.is_some().into());
        let RolloutCounts { pending, running, paused, succeeded, failed, waiting, stalled, last_failure, clusters } =
            counts.unwrap_or_default();
        let rollouts = [
            ("pending", pending),
            ("running", running),
            ("paused", paused),
            ("succeeded", succeeded),
            ("failed", failed),
        ];
        show(&self.rollouts, "state", rollouts);
        show(&self.waiting, "reason", waiting);
        self.stalled.set(stalled.num_seconds());
        self.last_failure.set(last_failure.map_or(0, |time| time.timestamp()));
        let ClusterCounts { waiting, in_flight, complete, timed_out, failed } = clusters;
        let clusters = [
            ("waiting", waiting),
            ("in_flight", in_flight),
            ("complete", complete),
            ("timed_out", timed_out),
            ("failed", failed),
        ];
        show(&self.clusters, "state", clusters);
        let mut page = String::new();
        text::encode(&mut page, &registry)?;
        Ok(page)
    }
}

fn hook_labels(plugin: &Name, point: Point) -> [(&'static str, String); 2] {
    [("plugin", plugin.to_string()), ("hook", point.name().into())]
}

/// Replaces a family's gauges. The encoder escapes nothing, and a reason comes from a status that others may write.
fn show(family: &By<1, Gauge>, label: &'static str, counts: impl IntoIterator<Item = (impl AsRef<str>, u32)>) {
    family.clear();
    for (value, count) in counts {
        let value = value.as_ref().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        family.get_or_create(&[(label, value)]).inc_by(count.into());
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs};

    use super::*;

    fn page(reason: &str) -> String {
        let metrics = Metrics::new();
        metrics.count_call(&"p".into(), Point::Report, Duration::ZERO);
        metrics.count_request("get", "Lease", None);
        metrics
            .encode(Some(RolloutCounts { waiting: [(reason.into(), 1)].into(), ..RolloutCounts::default() }))
            .unwrap()
    }

    #[test]
    fn the_manual_has_every_metric_with_its_type_and_labels() {
        let page = page("Paused");
        let row = |(name, type_): (&str, &str)| {
            let name = if type_ == "counter" { format!("{name}_total") } else { name.into() };
            let series = if type_ == "histogram" { format!("{name}_count") } else { name.clone() };
            let labels = page.lines().find_map(|line| line.strip_prefix(&format!("{series}{{"))).unwrap_or_default();
            let labels: Vec<_> = labels.split(',').filter_map(|pair| Some(pair.split_once('=')?.0)).collect();
            format!("`{name}{{{}}}` | {type_}", labels.join(",")).replace("{}", "")
        };
        let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
        let served: BTreeSet<String> = types.map(row).collect();

        let manual = fs::read_to_string("../../docs/operating.md").unwrap();
        let section = manual.split("\n#").find(|section| section.starts_with("# Metrics\n")).unwrap();
        let rows = section.lines().filter(|line| line.starts_with("| `tranche_"));
        assert_eq!(served, rows.map(|row| row[2..].rsplit_once(" | ").unwrap().0.to_owned()).collect());
    }

    #[test]
    fn a_reason_cannot_break_out_of_its_label() {
        assert!(page("a\"} 7\nb").contains("tranche_rollouts_waiting{reason=\"a___7_b\"} 1\n"));
    }
}

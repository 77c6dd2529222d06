//! Reads `preCachingStrategy`, and says whether a cluster could begin now if it had a slot.

use std::{collections::HashMap, ops::Range};

use tranche_api::{Name, Time};

use crate::{
    rollout::{context::Context, state::jobs::JobKind, timers::Timer},
    text::rfc3339,
    window::Windows,
};

/// The one job that has a strategy.
pub const JOB: JobKind = JobKind::Precache;

/// Whether clusters queue for a job.
pub fn is_on(cx: &Context, job: JobKind) -> bool {
    let strategy = &cx.cgu.spec.pre_caching_strategy;
    has_slots(cx, job) || (job == JOB && !(strategy.windows.is_empty() && strategy.blackouts.is_empty()))
}

/// Whether a cluster that gets nowhere keeps another from beginning.
pub fn has_slots(cx: &Context, job: JobKind) -> bool {
    job == JOB && cx.cgu.spec.pre_caching_strategy.max_concurrency > 0
}

pub fn slots(cx: &Context) -> usize {
    if has_slots(cx, JOB) { cx.cgu.spec.pre_caching_strategy.max_concurrency as usize } else { usize::MAX }
}

/// Whether a Job may be asked for now. The stored stage may be behind a window's end.
pub fn may_order(cx: &Context, job: JobKind, cluster: &Name) -> bool {
    !is_on(cx, job) || Turns::of(cx).obstacle(cx, cluster).is_none()
}

/// Why a cluster cannot begin, though a slot may be free.
pub enum Obstacle {
    Unavailable,
    /// Its window opens at this time.
    Closed(Time),
    /// No window will open for it, for this reason.
    NoWindow(String),
}

impl Obstacle {
    pub fn cause(&self) -> String {
        match self {
            Obstacle::Unavailable => "the ManagedCluster is not available".into(),
            Obstacle::Closed(until) => format!("its window opens at {}", rfc3339(*until)),
            Obstacle::NoWindow(cause) => cause.clone(),
        }
    }
}

/// Says which clusters can begin, and reckons each zone's window once.
pub struct Turns<'a> {
    windows: Option<Windows<'a>>,
    next_by_zone: HashMap<&'a Name, Result<Range<Time>, String>>,
}

impl<'a> Turns<'a> {
    pub fn of(cx: &Context<'a>) -> Turns<'a> {
        // A rollout whose windows cannot be read is invalid, and so begins nothing.
        let windows = Windows::read(&cx.cgu.spec.pre_caching_strategy).ok().flatten();
        Turns { windows, next_by_zone: HashMap::new() }
    }

    pub fn obstacle(&mut self, cx: &Context<'a>, name: &Name) -> Option<Obstacle> {
        match self.window(cx, name) {
            Err(cause) => Some(Obstacle::NoWindow(cause)),
            _ if !cx.hub.is_available(name) => Some(Obstacle::Unavailable),
            Ok(window) => window.filter(|it| it.start > cx.now).map(|it| Obstacle::Closed(it.start)),
        }
    }

    /// A cluster's present or next window, if there are windows.
    pub fn window(&mut self, cx: &Context<'a>, name: &Name) -> Result<Option<Range<Time>>, String> {
        let (Some(windows), Some(cluster)) = (&self.windows, cx.hub.fleet.get(name)) else { return Ok(None) };
        let zone = windows.zone_of(cluster)?;
        self.next_by_zone.entry(zone).or_insert_with(|| windows.next(zone, cx.now)).clone().map(Some)
    }

    /// Has the rollout planned again when a window that was looked at opens or closes.
    pub fn arm(&self, cx: &mut Context) {
        for window in self.next_by_zone.values().flatten() {
            cx.arm(Timer::PrecacheWindow(if window.start > cx.now { window.start } else { window.end }));
        }
    }

    /// Whether an unavailable cluster has been so for long, and has missed the start of a window.
    pub fn is_lost(&self, cx: &mut Context<'a>, name: &Name) -> bool {
        let since = unavailable_since(cx, name);
        let from = cx.cgu.metadata.creation_timestamp.map_or(since, |created| created.max(since));
        let windows = self.windows.as_ref().zip(cx.hub.fleet.get(name));
        let first = windows.and_then(|(windows, cluster)| windows.next(windows.zone_of(cluster).ok()?, from).ok());
        let opening = first.map(|window| Timer::PrecacheWindow(window.start));
        cx.poll_all(opening.into_iter().chain([Timer::PrecacheOutage(since)]))
    }
}

pub fn unavailable_since(cx: &Context, name: &Name) -> Time {
    let since = cx.hub.fleet.get(name).and_then(|cluster| cluster.available_since);
    since.or(cx.cgu.metadata.creation_timestamp).unwrap_or(cx.now)
}

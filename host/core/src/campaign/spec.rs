//! Checks a campaign's own fields and fills in their defaults, without looking at the hub.

use chrono::TimeDelta;
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use tranche_api::{
    Name,
    campaign::{CampaignSpec, Counts, Hop, ImageBasedHop, Ring, StoredCampaign},
    cgu::PluginUse,
    ibgu::{Action, SHAPES},
    labels,
    placement::Selector,
    version::{self, Version},
};

use crate::{hook::Problem, rollout::FailureBudget, window::Windows};

/// The plugin that every ring uses by default.
pub const GUARD: &str = "regression-guard";

/// What a hub's copy of a campaign has after the name.
pub const COPY_SUFFIX: &str = "-hub";

// With these, the name of every rollout is a legal label value.
const MAX_NAME: usize = 32;
const MAX_RING_NAME: usize = 20;

const LONGEST_WAIT: TimeDelta = TimeDelta::days(365);
const SHORTEST_GRANT: TimeDelta = TimeDelta::seconds(10);

/// A spec that makes sense.
pub struct CheckedSpec<'a> {
    pub written: &'a CampaignSpec,
    pub selector: Selector,
    pub hops: Vec<CheckedHop<'a>>,
    pub rings: Vec<CheckedRing>,
    pub retries: u32,
    pub retry_after: TimeDelta,
    pub hubs: Option<Selector>,
    pub grant_duration: TimeDelta,
}

pub struct CheckedHop<'a> {
    pub written: &'a Hop,
    pub version: Version,
}

pub struct CheckedRing {
    pub name: Name,
    pub selector: Option<Selector>,
    pub size: Option<RingSize>,
    pub max_concurrency: u32,
    pub cluster_timeout: u32,
    max_failures: Option<FailureBudget>,
    threshold: Share,
    pub soak: TimeDelta,
    pub needs_approval: bool,
    plugins: Vec<PluginUse>,
    has_guard: bool,
}

#[derive(Clone, Copy)]
pub enum RingSize {
    Count(u32),
    Share(Share),
}

/// In hundredths of a percent.
#[derive(Clone, Copy, Default)]
pub struct Share(u64);

impl Share {
    /// It is rounded up.
    fn of(self, whole: u32) -> u32 {
        (u64::from(whole) * self.0).div_ceil(10_000) as u32
    }
}

impl RingSize {
    /// How many clusters it comes to, in a campaign of so many.
    pub fn of(self, fleet: u32) -> u32 {
        match self {
            RingSize::Count(count) => count,
            RingSize::Share(share) => share.of(fleet),
        }
    }
}

impl CheckedRing {
    /// How many clusters must be sound for it to pass, if an operator has `accepted` so many failures.
    pub fn needed(&self, counts: &Counts, accepted: u32) -> u32 {
        self.threshold.of(counts.total.saturating_sub(accepted))
    }

    /// How many may have failed.
    pub fn budget(&self, counts: &Counts, accepted: u32) -> u32 {
        let judged = counts.total.saturating_sub(accepted);
        let own = self.max_failures.map_or(usize::MAX, |budget| budget.of(judged as usize));
        accepted + own.min((judged - self.needed(counts, accepted)) as usize) as u32
    }

    /// The plugins of one of its rollouts. The guard would hold one whose clusters have all failed before.
    pub fn plugins(&self, is_retry: bool) -> Vec<PluginUse> {
        let guard = self.has_guard.then(|| PluginUse { name: GUARD.into(), settings: Default::default() });
        let all = self.plugins.iter().cloned().chain(guard).unique_by(|used| used.name.clone());
        all.filter(|used| !is_retry || used.name != GUARD).collect()
    }
}

impl CheckedHop<'_> {
    /// Whether it may be run on a cluster that has its version. Policies leave alone what is met already.
    pub fn is_repeatable(&self) -> bool {
        !self.written.managed_policies.is_empty()
    }
}

/// The actions of each step of an image-based hop.
pub fn image_based_plan(hop: &ImageBasedHop) -> Vec<Vec<Action>> {
    use Action::*;
    let default = || [Prep, AbortOnFailure, Upgrade, AbortOnFailure, FinalizeUpgrade].map(|it| vec![it]).to_vec();
    if hop.plan.is_empty() { default() } else { hop.plan.clone() }
}

/// Whether an upgrade from one version to a higher one leaves out a minor version.
pub fn skips_a_minor(from: &Version, to: &Version) -> bool {
    from.major != to.major || to.minor > from.minor.saturating_add(1)
}

/// The faults in a campaign's own fields.
pub fn check_spec(campaign: &StoredCampaign) -> Vec<Problem> {
    CheckedSpec::of(campaign).err().unwrap_or_default()
}

impl CheckedSpec<'_> {
    /// The place of the ring of that name.
    pub fn ring_named(&self, name: &Name) -> Option<usize> {
        self.rings.iter().position(|ring| ring.name == *name)
    }

    /// The place of the hop to that version.
    pub fn hop_to(&self, version: &Name) -> Option<usize> {
        self.hops.iter().position(|hop| hop.written.version == *version)
    }

    pub fn of(campaign: &StoredCampaign) -> Result<CheckedSpec<'_>, Vec<Problem>> {
        let (spec, mut check) = (&campaign.spec, Checker(vec![]));
        if let Some(cause) = &campaign.unreadable_spec {
            return Err(vec![Problem { field: "spec".into(), message: format!("cannot be read: {cause}") }]);
        }
        let name = &campaign.metadata.name;
        let own_name = name.strip_suffix(COPY_SUFFIX).filter(|_| spec.grant.is_some()).unwrap_or(name);
        check.that(own_name.len() <= MAX_NAME, "metadata.name", || format!("use up to {MAX_NAME} characters"));
        check.that(spec.hubs.is_none() || spec.grant.is_none(), "spec.grant", || {
            "is for a top hub to write, and cannot stand beside spec.hubs: take it out".into()
        });
        let has_switched =
            if spec.hubs.is_some() { !campaign.status.rollouts.is_empty() } else { !campaign.status.hubs.is_empty() };
        check.that(!has_switched, "spec.hubs", || {
            "cannot be added or taken out once the campaign has begun: undo that, or make a new campaign".into()
        });

        let windows = spec.pre_caching.iter().filter_map(|it| Windows::read(&it.strategy).err()).flatten();
        check.0.extend(windows.map(|it| Problem { field: format!("spec.preCaching.{}", it.field), ..it }));

        let grant_duration = spec.hubs.as_ref().and_then(|hubs| hubs.grant_duration.as_ref());
        let checked = CheckedSpec {
            written: spec,
            selector: check.selector("spec.clusterSelector", &spec.cluster_selector),
            hops: check.hops(spec),
            rings: check.rings(spec),
            retries: spec.stragglers.retries.unwrap_or(2),
            retry_after: check.duration("spec.stragglers.after", spec.stragglers.after.as_ref(), "12h"),
            hubs: spec.hubs.as_ref().map(|hubs| check.selector("spec.hubs.selector", &hubs.selector)),
            grant_duration: check.duration("spec.hubs.grantDuration", grant_duration, "4h"),
        };
        check.that(checked.grant_duration >= SHORTEST_GRANT, "spec.hubs.grantDuration", || "give at least 10s".into());
        let problems = check.0.into_iter().unique_by(|problem| problem.field.clone()).collect_vec();
        if problems.is_empty() { Ok(checked) } else { Err(problems) }
    }
}

/// Collects problems. For a value that it cannot read it returns some other, which is never used.
struct Checker(Vec<Problem>);

impl Checker {
    fn that(&mut self, holds: bool, field: &str, message: impl FnOnce() -> String) {
        self.0.extend((!holds).then(|| Problem { field: field.into(), message: message() }));
    }

    fn read<T>(&mut self, field: &str, value: Result<T, String>) -> Option<T> {
        value.map_err(|message| self.that(false, field, || message)).ok()
    }

    fn selector(&mut self, field: &str, written: &LabelSelector) -> Selector {
        let selector = Selector::try_from(Some(written.clone())).map_err(|_| {
            "has a bad expression: use In or NotIn with values, or Exists or DoesNotExist with none".into()
        });
        self.read(field, selector).unwrap_or_default()
    }

    fn duration(&mut self, field: &str, written: Option<&Name>, default: &str) -> TimeDelta {
        let text = written.map_or(default, Name::as_str);
        let duration = humantime::parse_duration(text).ok().and_then(|it| TimeDelta::from_std(it).ok());
        let fault = || format!("{text:?} is no duration of up to a year: write it like \"90m\" or \"24h\"");
        self.read(field, duration.filter(|it| *it <= LONGEST_WAIT).ok_or_else(fault)).unwrap_or(LONGEST_WAIT)
    }

    fn share(&mut self, field: &str, text: &str) -> Share {
        let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
        let share = percent.filter(|it| (0.01..=100.0).contains(it)).map(|it| Share((it * 100.0).round() as u64));
        let fault = || format!("{text:?} is no share: give a percentage from 0.01% to 100%");
        self.read(field, share.ok_or_else(fault)).unwrap_or_default()
    }

    fn hops<'a>(&mut self, spec: &'a CampaignSpec) -> Vec<CheckedHop<'a>> {
        self.that(!spec.hops.is_empty(), "spec.hops", || "is empty: give at least one hop".into());
        let mut hops: Vec<CheckedHop> = vec![];
        for (index, written) in spec.hops.iter().enumerate() {
            let (path, text) = (format!("spec.hops[{index}]"), &written.version);
            self.means(&path, written);
            let field = format!("{path}.version");
            let version =
                version::parse(text).filter(|it| it.to_string() == *text && labels::check_value(text).is_ok());
            let fault = || format!("{text:?} is no version: write it like \"4.17.20\"");
            let Some(version) = self.read(&field, version.ok_or_else(fault)) else { continue };
            if let Some(CheckedHop { version: before, .. }) = hops.last() {
                self.that(version > *before, &field, || {
                    format!("{version} would go back from {before}, or stay there: list the hops in rising order")
                });
                let is_next_major = (version.major, version.minor) == (before.major.saturating_add(1), 0);
                self.that(is_next_major || !skips_a_minor(before, &version), &field, || {
                    format!("{version} would skip a minor version after {before}: add a hop between them")
                });
            }
            hops.push(CheckedHop { written, version });
        }
        hops
    }

    /// Checks what a hop rolls out.
    fn means(&mut self, path: &str, hop: &Hop) {
        let given =
            [!hop.managed_policies.is_empty(), !hop.manifest_work_templates.is_empty(), hop.image_based.is_some()];
        self.that(given.iter().filter(|it| **it).count() == 1, path, || {
            "give exactly one of managedPolicies, manifestWorkTemplates and imageBased".into()
        });
        let Some(image_based) = &hop.image_based else { return };
        let plan = image_based_plan(image_based);
        let upgrades = [Action::Prep, Action::Upgrade].iter().all(|action| plan.iter().flatten().contains(action));
        let has_shape = SHAPES.iter().any(|shape| shape.iter().eq(&plan));
        self.that(upgrades && has_shape, &format!("{path}.imageBased.plan"), || {
            "must have Prep and Upgrade, in an order that an ImageBasedGroupUpgrade allows".into()
        });
        let seed = &image_based.ibu_spec.seed_image_ref.version;
        self.that(*seed == hop.version, &format!("{path}.imageBased.ibuSpec.seedImageRef.version"), || {
            format!("is {seed:?}, and the hop leads to {}: make them the same", hop.version)
        });
    }

    fn rings(&mut self, spec: &CampaignSpec) -> Vec<CheckedRing> {
        self.that(!spec.rings.is_empty(), "spec.rings", || "is empty: give at least one ring".into());
        for name in spec.rings.iter().map(|ring| &ring.name).duplicates() {
            self.that(false, "spec.rings", || format!("two rings are named {name:?}: rename one"));
        }
        spec.rings.iter().enumerate().map(|(index, ring)| self.ring(spec, index, ring)).collect()
    }

    fn ring(&mut self, spec: &CampaignSpec, index: usize, ring: &Ring) -> CheckedRing {
        let (path, name) = (format!("spec.rings[{index}]"), &ring.name);
        let is_legal = name.len() <= MAX_RING_NAME && labels::is_subdomain(name) && !name.contains('.');
        self.that(is_legal, &format!("{path}.name"), || {
            format!("{name:?} is no name: use up to {MAX_RING_NAME} lower-case letters, digits and '-'")
        });
        let takes_the_rest = ring.selector.is_none() && ring.count.is_none() && ring.share.is_none();
        self.that(takes_the_rest == (index + 1 == spec.rings.len()), &path, || match takes_the_rest {
            true => "would leave nothing for the rings after it: give it a selector, a count or a share".into(),
            false => "is the last ring, which takes whatever is left: add one with only a name after it".into(),
        });
        self.that(ring.count.is_none() || ring.share.is_none(), &path, || "give a count or a share, not both".into());
        self.that(ring.count != Some(0), &format!("{path}.count"), || "give 1 or more".into());
        let share = ring.share.as_ref().map(|text| RingSize::Share(self.share(&format!("{path}.share"), text)));

        // The path of a setting is the ring's if it has its own, and else the campaign's.
        fn pick<'a, T>(path: &str, field: &str, own: &'a Option<T>, all: &'a Option<T>) -> (String, Option<&'a T>) {
            (format!("{}.{field}", if own.is_some() { path } else { "spec" }), own.as_ref().or(all.as_ref()))
        }
        let (own, all) = (&ring.strategy, &spec.strategy);
        let (field, most) = pick(&path, "strategy.maxConcurrency", &own.max_concurrency, &all.max_concurrency);
        self.that(most.is_some_and(|most| *most > 0), &field, || {
            format!("give the most clusters that ring {name} may upgrade at once, 1 or more")
        });
        let (field, minutes) = pick(&path, "strategy.clusterTimeout", &own.cluster_timeout, &all.cluster_timeout);
        self.that(minutes != Some(&0), &field, || "give the minutes that a cluster may take, 1 or more".into());
        let (field, budget) = pick(&path, "strategy.maxFailures", &own.max_failures, &all.max_failures);
        let max_failures = budget.and_then(|written| self.read(&field, FailureBudget::read(written)));

        let (own, all) = (&ring.promotion, &spec.promotion);
        let (field, threshold) = pick(&path, "promotion.threshold", &own.threshold, &all.threshold);
        let threshold = self.share(&field, threshold.map_or("95%", Name::as_str));
        let (field, soak) = pick(&path, "promotion.soak", &own.soak, &all.soak);
        let shared = spec.plugins.iter().filter(|used| ring.plugins.iter().all(|own| own.name != used.name));
        CheckedRing {
            name: name.clone(),
            selector: ring.selector.as_ref().map(|written| self.selector(&format!("{path}.selector"), written)),
            size: ring.count.map(RingSize::Count).or(share),
            max_concurrency: most.copied().unwrap_or_default(),
            cluster_timeout: minutes.copied().unwrap_or(240),
            max_failures,
            threshold,
            soak: self.duration(&field, soak, "12h"),
            needs_approval: own.approval.or(all.approval).unwrap_or(false),
            plugins: shared.chain(&ring.plugins).cloned().collect(),
            has_guard: spec.regression_guard,
        }
    }
}

//! What a ring allows one of its rollouts now, by the spec or by a grant.

use tranche_api::{
    campaign::CampaignPreCaching,
    cgu::{IntOrString, PluginUse, PreCachingStrategy},
};

use super::{context::Context, spec::CheckedSpec};

/// The minutes that a cluster's pull may take by default.
const PRE_CACHING_TIMEOUT: u32 = 480;

/// How a campaign's rollouts pre-cache. Their own timeout is far too long for a pull.
pub fn pre_caching_strategy(CampaignPreCaching { strategy, .. }: &CampaignPreCaching) -> PreCachingStrategy {
    let timeout = if strategy.timeout == 0 { PRE_CACHING_TIMEOUT } else { strategy.timeout };
    PreCachingStrategy { timeout, ..strategy.clone() }
}

/// What a rollout of some ring is to run with.
pub struct Limits {
    pub max_concurrency: u32,
    pub cluster_timeout: i64,
    /// `None` if the ring's budget is spent.
    pub max_failures: Option<IntOrString>,
    pub plugins: Vec<PluginUse>,
}

impl Limits {
    /// For a rollout that has itself `own_failures` of the ring's failed clusters.
    pub fn of(cx: &Context, spec: &CheckedSpec, ring: usize, is_retry: bool, own_failures: u32) -> Limits {
        let (settings, status) = (&spec.rings[ring], &cx.status.rings[ring]);
        let (slots, budget) = match spec.written.grant.as_ref().map(|grant| grant.ring(&settings.name)) {
            Some(granted) => granted.map_or((0, None), |it| (it.max_concurrency, it.max_failures)),
            None => (settings.max_concurrency, Some(settings.budget(&status.counts, status.accepted_failures))),
        };
        let left = budget.and_then(|budget| budget.checked_sub(status.counts.failed.saturating_sub(own_failures)));
        Limits {
            // To a rollout 0 means no limit. One with no slot is denied its starts.
            max_concurrency: slots.max(1),
            cluster_timeout: settings.cluster_timeout.into(),
            max_failures: match is_retry {
                true => Some(IntOrString::String("100%".into())),
                false => left.map(|left| IntOrString::Int(left.try_into().unwrap_or(i32::MAX))),
            },
            plugins: settings.plugins(is_retry),
        }
    }
}

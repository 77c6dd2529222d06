//! Works out what is pre-cached: from the policies, the PreCachingConfig, the overrides and the update graph.

use std::collections::BTreeMap;

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    cgu::PrecachingSpec,
    policy::{Contents, Operators, Release},
    precaching::{OVERRIDES, PreCachingConfigSpec as Config},
};

use super::architecture;
use crate::{
    graph::{DEFAULT_ARCHITECTURE, Lookup},
    hub::Topic,
    rollout::{contents, context::Context, reason::JobError, status::size},
    text::some_of,
};

/// The free space that a cluster needs, unless something says otherwise.
const DEFAULT_GIB: u64 = 35;

/// What the policies ask for.
struct Software<'a> {
    /// First those that are rolled out. One that every cluster complies with may still name what they need.
    policies: Vec<&'a Contents>,
    /// How many are rolled out.
    due: usize,
    /// Whether any cluster reports on them. If none does, none is expected to tell its architecture either.
    has_reports: bool,
}

/// Reads the policies, and warns of what in them cannot be pre-cached.
fn software<'a>(cx: &mut Context<'a>, selected: &[Name]) -> Software<'a> {
    let clusters = selected.iter().chain(cx.state.clusters.ended()).cloned().collect_vec();
    let found = contents::find_policies(cx, &clusters).unwrap_or_default();
    let (due, met): (Vec<_>, Vec<_>) = found.iter().partition(|policy| cx.state.policies.contains(&policy.key));
    let policies = due.iter().chain(&met).map(|it| rendered_alike(cx, &it.key).unwrap_or(it.contents));
    let has_reports = found.iter().any(|policy| cx.hub.has_reports(&policy.key));
    let software = Software { policies: policies.collect(), due: due.len(), has_reports };
    let vague = software.all(|operators| &operators.vague);
    if !vague.is_empty() {
        let what = some_of(&vague);
        cx.state.warn(format!("Pre-caching passes over these, as they are templated or incomplete: {what}"));
    }
    software
}

/// What a policy with hub templates asks the planned clusters to pull, if that is the same for all that it binds.
fn rendered_alike<'a>(cx: &Context<'a>, policy: &Key) -> Option<&'a Contents> {
    let hub = cx.hub;
    hub.roots.get(policy).filter(|root| root.has_hub_templates())?;
    let bound = cx.state.planned().filter(|cluster| hub.child(cluster, policy).is_some());
    let mut all = bound.filter_map(|cluster| contents::rendered(hub, policy, cluster));
    let pulled = |it: &'a Contents| (&it.releases, &it.operators.indexes, &it.operators.packages);
    all.next().filter(|first| all.all(|other| pulled(other) == pulled(first)))
}

/// What `clusters` are to pre-cache, which is the `frozen` spec if there is one; `None` until the update graph has answered.
pub fn work_out(
    cx: &mut Context,
    selected: &[Name],
    clusters: &[Name],
    frozen: Option<PrecachingSpec>,
) -> Result<Option<PrecachingSpec>, JobError> {
    let software = software(cx, selected);
    let Some(mut spec) = frozen.map_or_else(|| new_spec(cx, &software), |spec| Ok(Some(spec)))? else {
        return Ok(None);
    };
    Ok(architecture::add_platform_images(cx, &mut spec, &software.release(), clusters)?.then_some(spec))
}

fn new_spec(cx: &mut Context, software: &Software) -> Result<Option<PrecachingSpec>, JobError> {
    let layers = layers(cx)?;
    let first = |list: fn(&Config) -> &Vec<String>| {
        layers.iter().map(|(_, config)| list(config)).find(|items| !items.is_empty()).cloned()
    };
    let gib = match layers.iter().find(|(_, config)| !config.space_required.is_empty()) {
        Some((source, Config { space_required: text, .. })) => {
            whole_gib(text).ok_or_else(|| JobError::Space { source: source.clone(), text: text.clone() })?
        }
        None => DEFAULT_GIB,
    };

    let mut spec = PrecachingSpec {
        platform_image: String::new(),
        platform_images: None,
        operators_indexes: software.all(|operators| &operators.indexes),
        operators_packages_and_channels: first(|config| &config.overrides.operators_packages_and_channels)
            .unwrap_or_else(|| software.all(|operators| &operators.packages)),
        exclude_precache_patterns: first(|config| &config.exclude_precache_patterns).unwrap_or_default(),
        space_required: gib.to_string(),
        additional_images: first(|config| &config.additional_images).unwrap_or_default(),
    };
    if !spec.operators_indexes.is_empty() && spec.operators_packages_and_channels.is_empty() {
        return Err(JobError::NoPackages);
    }
    if !size::has_room_for(cx.cgu, cx.state, &spec) {
        return Err(JobError::TooLarge);
    }
    match platform(software)? {
        Platform::Image(image) if image.is_empty() && spec.operators_indexes.is_empty() => {
            return Err(JobError::NoSoftware);
        }
        Platform::Image(image) => spec.platform_image = image,
        Platform::FromGraph(lookup) => match architecture::look_up(cx, lookup)? {
            Some(image) => spec.platform_image = image,
            None => return Ok(None),
        },
        Platform::ByArchitecture => spec.platform_images = Some(BTreeMap::new()),
    }
    Ok(Some(spec))
}

/// The PreCachingConfig and then the overrides, each with what messages call it. The first to say a thing wins.
fn layers<'a>(cx: &mut Context<'a>) -> Result<Vec<(String, &'a Config)>, JobError> {
    let (own, named) = (&cx.cgu.metadata.namespace, &cx.cgu.spec.pre_caching_config_ref);
    let config = (Kind::PreCachingConfig, named.key(own));
    let overrides = (Kind::Overrides, Key::new(own.clone(), OVERRIDES));
    let mut layers = vec![];
    for (kind, key) in [config, overrides].into_iter().filter(|(_, key)| !key.name.is_empty()) {
        cx.watch(Topic::Object(kind, key.clone()));
        let source = format!("{kind} {key}");
        match cx.hub.precaching.get(&(kind, key.clone())) {
            Some(Ok(config)) => layers.push((source, config)),
            Some(Err(cause)) => return Err(JobError::Unreadable { source, cause: cause.clone() }),
            None if kind == Kind::PreCachingConfig => return Err(JobError::MissingConfig(key.name)),
            None => {}
        }
    }
    Ok(layers)
}

/// Where the release's image comes from.
enum Platform {
    /// The policies name it. It is empty if no release is asked for.
    Image(String),
    /// One question to the update graph serves all clusters.
    FromGraph(Lookup),
    /// The update graph is asked for each cluster's architecture.
    ByArchitecture,
}

fn platform(software: &Software) -> Result<Platform, JobError> {
    let release = &software.release();
    let Release { upstream, channel, version, image, architecture, is_templated } = release;
    if !image.is_empty() || (version.is_empty() && !is_templated) {
        return Ok(Platform::Image(image.clone()));
    }
    if [upstream, channel, version].iter().any(|field| field.is_empty()) {
        return Err(if *is_templated { JobError::TemplatedRelease } else { JobError::IncompleteRelease });
    }
    // The only architecture that a ClusterVersion can ask for is `Multi`.
    let lookup = Lookup::of(release, if architecture.is_empty() { DEFAULT_ARCHITECTURE } else { "multi" });
    let lookup = lookup.map_err(JobError::Graph)?;
    let asks_clusters = software.has_reports && !lookup.has_architecture();
    Ok(if asks_clusters { Platform::ByArchitecture } else { Platform::FromGraph(lookup) })
}

impl Software<'_> {
    fn all(&self, list: fn(&Operators) -> &Vec<String>) -> Vec<String> {
        self.policies.iter().flat_map(|contents| list(&contents.operators)).unique().cloned().collect()
    }

    /// The ClusterVersions as one. If a policy that is rolled out names a release, one that is complied with names the
    /// release that the clusters are leaving.
    fn release(&self) -> Release {
        let among = |count: usize| self.policies[..count].iter().flat_map(|contents| &contents.releases);
        let names_one = |it: &Release| !it.version.is_empty() || !it.image.is_empty() || it.is_templated;
        let all = self.policies.len();
        let target = if among(self.due).any(names_one) { self.due } else { all };
        let first = |count, field: fn(&Release) -> &String| {
            among(count).map(field).find(|text| !text.is_empty()).cloned().unwrap_or_default()
        };
        Release {
            upstream: first(all, |release| &release.upstream),
            channel: first(all, |release| &release.channel),
            version: first(target, |release| &release.version),
            image: first(target, |release| &release.image),
            architecture: first(target, |release| &release.architecture),
            is_templated: among(target).any(|release| release.is_templated),
        }
    }
}

/// A size in whole GiB, rounded up. A unit with an `i` is binary, and any other decimal.
fn whole_gib(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = unit.trim_start();
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').filter(|it| !it.is_empty()).map_or((unit, 1000f64), |it| (it, 1024.0));
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix)?;
    let gib = (number.parse::<f64>().ok()? * base.powi(power as i32) / f64::from(1 << 30)).ceil();
    (gib <= f64::from(u32::MAX)).then_some(gib as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_are_asked_for_their_architecture_only_if_they_report_on_their_policies() {
        let [upstream, channel, version] = ["https://graph.example", "stable", "4.18.9"].map(String::from);
        let releases = vec![Release { upstream, channel, version, ..Release::default() }];
        let contents = Contents { releases, ..Contents::default() };
        let source = |has_reports| platform(&Software { policies: vec![&contents], due: 1, has_reports });
        assert!(matches!(source(true), Ok(Platform::ByArchitecture)));
        assert!(matches!(source(false), Ok(Platform::FromGraph(lookup)) if !lookup.has_architecture()));
    }

    #[test]
    fn a_size_is_rounded_up_to_whole_gib() {
        let sizes = ["35 GiB", "40Gi", "40GB", "40 g", "1.5TiB", "100 MiB", "1073741825", "0"];
        assert_eq!(sizes.map(whole_gib), [35, 40, 38, 38, 1536, 1, 2, 0].map(Some));
        for text in ["GiB", "-1 GiB", "40 gigs", "40 iB", "1.2.3G", "1e3", "4 0G", "99999999 PiB", "40é"] {
            assert_eq!(whole_gib(text), None, "{text}");
        }
    }
}

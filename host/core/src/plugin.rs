//! Which plugins are in service, and how each is to be called.

mod controls;
mod lookup;
mod status;

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde_json::{Map, Value};
use tranche_api::{
    Name, labels,
    plugin::{Grants, Limits, ManagementState, PluginSpec, PluginStatus, Source, covers},
};

pub use controls::{Controls, copy_name};
pub use status::status;

use crate::{
    grants::{self, Denial},
    hook::{Component, Failure, Point},
};

/// The plugins that every rollout uses. They have no Plugin object.
pub const DEFAULTS: [&str; 2] = [SELECTOR, METADATA];

/// The plugin that reads a CGU's own selection fields. It heads the chain of selectors.
pub(crate) const SELECTOR: &str = "cluster-selector";
/// The plugin that carries out a CGU's own `actions`.
pub(crate) const METADATA: &str = "cluster-metadata";

/// A plugin that the hub has, or that is on by default.
#[derive(Clone, Debug)]
pub struct Installed {
    /// The administrator's decision, or why it cannot be read.
    pub spec: Result<PluginSpec, String>,
    /// The last component that loaded, with the settings that it was checked against. Both go on serving while a
    /// later spec does not load.
    pub serving: Option<(Arc<Component>, Map<String, Value>)>,
    /// How loading the spec's source has gone.
    pub load: Load,
    /// Components that are wanted by digest, or why their bytes cannot be had.
    pub pinned: BTreeMap<Name, Result<Arc<Component>, Unavailable>>,
    /// The settings that each component last served with, if it was replaced or served before this process started.
    /// The spec's may not fit it.
    pub former_settings: BTreeMap<Name, Map<String, Value>>,
    /// The digest that served before this process started.
    pub inherited: Option<Name>,
    /// The hook points of the last component that served; none if none has.
    pub served_points: Vec<Name>,
    /// The last failure, while its calls have all been failing for some time.
    pub failing: Option<Failure>,
    /// Why the hub forbids one of its remedies, until it has none to make.
    pub forbidden: Option<String>,
}

/// How loading a plugin's source has gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Load {
    /// No try has ended yet.
    Pending,
    /// The first try is taking long enough to be worth saying.
    Slow,
    /// There is nothing more to load.
    Done,
    /// The last try failed, for this reason.
    Failed(String),
}

/// Who wants to call a plugin.
#[derive(Clone, Copy, Debug, Default)]
pub struct User<'a> {
    /// The rollout's namespace; `None` for the host itself.
    pub namespace: Option<&'a Name>,
    /// The settings that the rollout gives.
    pub overrides: Option<&'a Map<String, Value>>,
    /// The digest that the rollout started with.
    pub pin: Option<&'a Name>,
    /// Whether the rollout has started. It then goes on with whatever grants are left, so that the plugin can close.
    pub has_started: bool,
    /// Whether it started before `fleet` was a grant, and so keeps that right.
    pub keeps_fleet: bool,
}

/// How a plugin is to be called.
#[derive(Clone, Debug, PartialEq)]
pub struct CallConfig {
    /// The component.
    pub component: Arc<Component>,
    /// What it may do.
    pub grants: Grants,
    /// What a call may use.
    pub limits: Limits,
    /// Its settings, with the rollout's overrides.
    pub settings: Map<String, Value>,
    /// Whether what it would do is only recorded.
    pub monitor: bool,
}

/// Why a plugin cannot be called. Each message reads on from "plugin NAME".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// There is no Plugin of that name.
    #[error("does not exist: create a Plugin of that name, or before the start take it out of spec.plugins")]
    Unknown,
    /// There is none, and a PluginRequirement asks for it.
    #[error(
        "is required in this namespace, and does not exist: create the Plugin, or have an administrator lift the \
         requirement, which `kubectl get pluginrequirements` lists"
    )]
    Missing,
    /// A PluginRevocation names its component.
    #[error(
        "has a component that is revoked, {digest}: give the Plugin another, and name that in the annotation {} of a \
         rollout that has started; or go on without it, with `tranche plugin revoke --continue`",
        labels::REPIN
    )]
    Revoked {
        /// The component's digest.
        digest: Name,
        /// Whether rollouts go on without it.
        is_waived: bool,
    },
    /// Its component is called at these points, which the Plugin does not list.
    #[error("has a component with hook points that its spec.hookPoints does not allow: {0}")]
    Points(String),
    /// Its component will be there in a moment.
    #[error("is loading")]
    Loading,
    /// Its component is taking a while.
    #[error("is still loading")]
    Slow,
    /// Its spec cannot be read, or its component does not load.
    #[error("does not load: {0}")]
    Broken(String),
    /// Its component asks for more than it is given.
    #[error("asks for a grant that it lacks: {0}")]
    Ungranted(Denial),
    /// It is switched off.
    #[error("is switched off: set its spec.managementState to Managed")]
    SwitchedOff,
    /// The rollout's namespace may not use it.
    #[error("may not be used in namespace {0}: add that to the Plugin's spec.allowedNamespaces")]
    NotAllowed(Name),
    /// The rollout gives a setting that is not its to give.
    #[error(
        "does not let a rollout set {0:?}: take that out of spec.plugins, or add it to the Plugin's spec.overridable"
    )]
    NotOverridable(String),
    /// The component that the rollout started with cannot be had.
    #[error(
        "no longer has the component that this rollout started with, {digest} ({cause}): bring it back, or move on \
         to the Plugin's status.digest by giving that in this rollout's annotation {}",
        labels::REPIN
    )]
    Gone {
        /// The component's digest.
        digest: Name,
        /// Why it cannot be had.
        cause: String,
    },
}

impl CallConfig {
    /// Whether the plugin wants to be called at this point.
    pub fn wants(&self, point: Point) -> bool {
        self.component.points.contains(&point)
    }

    /// Whether it can put state or objects into a rollout's status.
    pub(crate) fn can_keep(&self) -> bool {
        let Grants { hub_objects, spoke_objects, .. } = &self.grants;
        let has_room = self.limits.state_bytes > 0 || !hub_objects.is_empty() || !spoke_objects.is_empty();
        has_room && self.component.points.iter().any(|point| point.is_gate() || point.is_action())
    }
}

/// Those of a component's points that are not in a list, if there are any.
fn points_beyond(allowed: &[Name], component: &Component) -> Option<String> {
    let names = component.points.iter().map(|point| point.name());
    Some(names.filter(|name| !allowed.iter().any(|it| it == name)).join(", ")).filter(|more| !more.is_empty())
}

fn lists(namespaces: &[Name], namespace: &str) -> bool {
    namespaces.iter().any(|listed| covers(listed, namespace))
}

/// A built-in plugin's own conditions need no grant.
fn grants_of(spec: &PluginSpec) -> Grants {
    Grants { conditions: spec.grants.conditions || spec.source.builtin.is_some(), ..spec.grants.clone() }
}

/// Whether a signature that `old` accepts may no longer do for `new`.
fn demands_more(old: &PluginSpec, new: &PluginSpec) -> bool {
    let [old, new] = [old, new].map(|spec| spec.source.oci.as_ref().map_or(&[][..], |oci| &oci.public_keys));
    !new.is_empty() && (old.is_empty() || old.iter().any(|key| !new.contains(key)))
}

impl Installed {
    /// A plugin that has not been loaded yet.
    pub fn new(spec: Result<PluginSpec, String>) -> Installed {
        Installed {
            spec,
            serving: None,
            load: Load::Pending,
            pinned: BTreeMap::new(),
            former_settings: BTreeMap::new(),
            inherited: None,
            served_points: vec![],
            failing: None,
            forbidden: None,
        }
    }

    /// The same, where an earlier process may have served it and left this status.
    pub fn restored(spec: Result<PluginSpec, String>, left: &PluginStatus) -> Installed {
        Installed {
            inherited: Some(left.digest.clone()).filter(|digest| !digest.is_empty()),
            former_settings: left.checked_settings.iter().map(|it| (it.digest.clone(), it.settings.clone())).collect(),
            served_points: left.hook_points.clone(),
            ..Installed::new(spec)
        }
    }

    /// One of [`DEFAULTS`]. It does only what the CGU's own fields say, so it may do all that they can say.
    pub fn by_default(name: &str) -> Installed {
        let any_key = || vec![Name::default()];
        Installed::new(Ok(PluginSpec {
            source: Source { builtin: Some(name.into()), ..Source::default() },
            grants: Grants {
                labels: any_key(),
                annotations: any_key(),
                add_clusters: true,
                fleet: true,
                ..Grants::default()
            },
            limits: Limits { memory_mib: 256, output_kib: 65_536, state_bytes: 0, ..Limits::default() },
            ..PluginSpec::default()
        }))
    }

    /// Takes a new spec. Grants and limits apply at once; the source and settings once they have loaded.
    pub fn amend(&mut self, spec: Result<PluginSpec, String>) {
        if self.spec.as_ref().is_ok_and(|old| spec.as_ref().is_ok_and(|new| demands_more(old, new))) {
            // What is loaded was verified against other keys. It serves again once it is fetched by digest and passes.
            self.inherited = self.current().map(|component| component.digest.clone()).or(self.inherited.take());
            self.former_settings.extend(self.serving.take().map(|(old, settings)| (old.digest.clone(), settings)));
            self.pinned.clear();
        }
        self.spec = spec;
        (self.failing, self.forbidden) = (None, None);
        self.load = if self.is_managed() { Load::Pending } else { Load::Done };
        if self.state() == ManagementState::Removed {
            (self.serving, self.inherited) = (None, None);
            self.pinned.clear();
        }
    }

    /// Takes what loading the spec's source gave.
    pub fn loaded(&mut self, result: Result<Component, String>) {
        let Ok(spec) = &self.spec else { return };
        let is_grantable = |component: &Component| grants::first_missing(&grants_of(spec), &component.wants);
        let has_better = |new: &Component| match self.current() {
            Some(old) => is_grantable(old).is_ok(),
            // What served before a restart is loaded only once the source has failed.
            None => self.inherited.as_ref().is_some_and(|old| *old != new.digest && !self.pinned.contains_key(old)),
        };
        let result = result.and_then(|new| match is_grantable(&new) {
            Err(denial) if has_better(&new) => {
                Err(format!("version {} {}", new.version, Unavailable::Ungranted(denial)))
            }
            _ => self.check_points(spec, &new).map(|()| new),
        });
        match result {
            Ok(component) => {
                // Rollouts that started with the old component keep it.
                let digest = component.digest.clone();
                self.served_points = component.points.iter().map(|point| point.name().into()).collect();
                if let Some((old, settings)) = self.serving.replace((Arc::new(component), spec.settings.clone())) {
                    self.former_settings.insert(old.digest.clone(), settings);
                    self.pinned.insert(old.digest.clone(), Ok(old));
                }
                self.former_settings.remove(&digest);
                (self.load, self.inherited) = (Load::Done, None);
            }
            Err(cause) => self.load = Load::Failed(cause),
        }
    }

    /// A new hook point is new authority: a plugin that only reported could come to drop clusters. A built-in plugin
    /// follows the host, and needs no leave for that.
    fn check_points(&self, spec: &PluginSpec, new: &Component) -> Result<(), String> {
        let is_free = spec.source.builtin.is_some() || self.served_points.is_empty();
        let allowed = match &spec.hook_points[..] {
            [] if is_free => return Ok(()),
            [] => &self.served_points,
            listed => listed,
        };
        match points_beyond(allowed, new) {
            None => Ok(()),
            Some(more) => Err(format!(
                "version {} asks for hook points that are not allowed ({more}): to allow them, set spec.hookPoints to [{}]",
                new.version,
                new.points.iter().map(|point| point.name()).join(", ")
            )),
        }
    }

    /// Whether its source is to be loaded.
    pub fn is_managed(&self) -> bool {
        self.spec.is_ok() && self.state() == ManagementState::Managed
    }

    /// Whether a configuration still has settings that the spec has replaced, as it does until the spec loads.
    pub fn has_outgrown(&self, config: &CallConfig) -> bool {
        self.is_managed() && self.spec.as_ref().is_ok_and(|spec| spec.settings != config.settings)
    }

    /// What the spec says of looking after it.
    pub fn state(&self) -> ManagementState {
        self.spec.as_ref().map_or(ManagementState::Managed, |spec| spec.management_state)
    }

    /// The digest to load in place of a source that is slow, fails or is not followed: the one that served before a restart.
    pub fn fallback(&self) -> Option<&Name> {
        self.inherited.as_ref().filter(|_| self.load != Load::Pending)
    }

    /// The component that a rollout starting now would get.
    pub fn current(&self) -> Option<&Arc<Component>> {
        let inherited = || self.pinned.get(self.fallback()?)?.as_ref().ok();
        self.serving.as_ref().map(|(component, _)| component).or_else(inherited)
    }

    /// The digest that a rollout starting now would keep. A built-in plugin has none: it follows the host.
    pub(crate) fn pin(&self) -> Option<&Name> {
        let is_builtin = self.spec.as_ref().is_ok_and(|spec| spec.source.builtin.is_some());
        self.current().filter(|_| !is_builtin).map(|component| &component.digest)
    }

    pub(crate) fn priority(&self) -> i32 {
        self.spec.as_ref().map_or(0, |spec| spec.priority)
    }

    pub(crate) fn is_monitored(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.monitor)
    }

    fn is_required_in(&self, namespace: &str) -> bool {
        self.spec.as_ref().is_ok_and(|spec| lists(&spec.required_namespaces, namespace))
    }

    /// How this user may call it.
    pub fn call_config(&self, user: User) -> Result<CallConfig, Unavailable> {
        let spec = self.spec.as_ref().map_err(|cause| Unavailable::Broken(cause.clone()))?;
        let is_allowed = |namespace: &&Name| {
            spec.allowed_namespaces.is_empty()
                || lists(&spec.allowed_namespaces, namespace)
                || self.is_required_in(namespace)
        };
        if let Some(namespace) = user.namespace.filter(|namespace| !is_allowed(namespace)) {
            return Err(Unavailable::NotAllowed(namespace.clone()));
        }
        let (component, mut grants) = (self.component(user.pin)?, grants_of(spec));
        if !spec.hook_points.is_empty() {
            points_beyond(&spec.hook_points, &component).map_or(Ok(()), |more| Err(Unavailable::Points(more)))?;
        }
        grants.fleet |= user.keeps_fleet;
        // A built-in component gets a new digest with each release.
        let digest = user.pin.or(self.fallback().filter(|_| self.serving.is_none())).unwrap_or(&component.digest);
        let checked = self.former_settings.get(digest).or(self.serving.as_ref().map(|(_, settings)| settings));
        let mut settings = checked.unwrap_or(&spec.settings).clone();
        for (key, value) in user.overrides.into_iter().flatten() {
            if spec.overridable.contains(key) {
                settings.insert(key.clone(), value.clone());
            } else if !user.has_started {
                return Err(Unavailable::NotOverridable(key.clone()));
            }
        }
        if !user.has_started {
            grants::first_missing(&grants, &component.wants).map_err(Unavailable::Ungranted)?;
        }
        Ok(CallConfig { component, grants, limits: spec.limits.clone(), settings, monitor: spec.monitor })
    }

    fn component(&self, pin: Option<&Name>) -> Result<Arc<Component>, Unavailable> {
        if self.state() == ManagementState::Removed {
            return Err(Unavailable::SwitchedOff);
        }
        if let Some(current) = self.current().filter(|current| pin.is_none_or(|pin| *pin == current.digest)) {
            return Ok(current.clone());
        }
        match (pin.or(self.fallback()).map(|digest| (digest, self.pinned.get(digest))), &self.load) {
            (Some((_, Some(Ok(component)))), _) => Ok(component.clone()),
            (Some((_, None)), _) | (None, Load::Pending) => Err(Unavailable::Loading),
            (Some((_, Some(Err(cause)))), _) if pin.is_some() => Err(cause.clone()),
            (_, Load::Failed(cause)) => Err(Unavailable::Broken(cause.clone())),
            (_, Load::Done) => Err(Unavailable::SwitchedOff),
            (_, Load::Pending | Load::Slow) => Err(Unavailable::Slow),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(keys: &[&str], setting: &str) -> Result<PluginSpec, String> {
        let spec = json!({ "source": { "oci": { "reference": "r", "publicKeys": keys } }, "settings": { setting: 1 } });
        Ok(serde_json::from_value(spec).unwrap())
    }

    fn component(digest: &str) -> Result<Component, String> {
        let (resolved, name, version, settings_schema, wants, points) = Default::default();
        Ok(Component { digest: digest.into(), resolved, name, version, settings_schema, wants, points, batch_size: 1 })
    }

    fn serving(keys: &[&str]) -> Installed {
        let mut installed = Installed::new(spec(keys, "old"));
        installed.loaded(component("v1"));
        installed
    }

    #[test]
    fn what_is_loaded_stops_serving_when_its_key_may_be_gone() {
        for (before, after, serves) in [
            (&["a"][..], &["a", "b"][..], true),
            (&["a"], &[], true),
            (&["a", "b"], &["b"], false),
            (&[], &["a"], false),
        ] {
            let mut installed = serving(before);
            installed.amend(spec(after, "old"));
            installed.loaded(Err("not signed".into()));
            assert_eq!(
                installed.call_config(User { pin: Some(&"v1".into()), ..User::default() }).is_ok(),
                serves,
                "{after:?}"
            );
        }
    }

    #[test]
    fn a_replaced_component_keeps_its_own_settings() {
        let mut installed = serving(&[]);
        installed.amend(spec(&[], "new"));
        installed.loaded(component("v2"));
        let settings =
            |pin: &str| installed.call_config(User { pin: Some(&pin.into()), ..User::default() }).unwrap().settings;
        assert_eq!(json!([settings("v1"), settings("v2")]), json!([{ "old": 1 }, { "new": 1 }]));
    }
}

//! Which of the hub's plugins a rollout must use and how it may call one, given the [`Controls`].

use tranche_api::Name;

use super::{CallConfig, Controls, DEFAULTS, Unavailable, User, copy_name, lists};
use crate::hub::Hub;

impl Hub {
    /// The plugins that the rollouts of a namespace must use, whether or not they exist.
    pub fn required_plugins<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Name> {
        let Controls { requirements, unsaved, .. } = &self.controls;
        let spec_of = |plugin: &Name| self.plugins.get(plugin).and_then(|installed| installed.spec.as_ref().ok());
        let by_spec = self.plugins.keys().filter_map(move |name| Some((name, &spec_of(name)?.required_namespaces)));
        let counts = move |name: &Name, plugin| *name != copy_name(plugin) || spec_of(&plugin.into()).is_none();
        let stored = requirements.iter().filter(move |(name, (_, spec))| counts(name, &spec.plugin));
        let stored = stored.map(|(_, (_, spec))| (&spec.plugin, &spec.namespaces));
        by_spec
            .chain(unsaved)
            .chain(stored)
            .filter(|(_, namespaces)| lists(namespaces, namespace))
            .map(|(name, _)| name)
    }

    /// How this user may call a plugin.
    pub fn call_config(&self, plugin: &Name, user: User) -> Result<CallConfig, Unavailable> {
        user.pin.map_or(Ok(()), |pin| self.controls.check(pin))?;
        let Some(installed) = self.plugins.get(plugin) else {
            let namespace = user.namespace.filter(|_| !user.has_started);
            let is_required = namespace.is_some_and(|it| self.required_plugins(it).any(|name| name == plugin));
            return Err(if is_required { Unavailable::Missing } else { Unavailable::Unknown });
        };
        // Without the default ones, a rollout would select nothing and succeed.
        if let Some(serving) = installed.current().filter(|_| user.pin.is_none() && !DEFAULTS.contains(&&**plugin)) {
            self.controls.check(&serving.digest)?;
        }
        installed.call_config(user)
    }
}

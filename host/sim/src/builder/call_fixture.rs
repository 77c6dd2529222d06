//! One moment of a hub, for calling a plugin without playing a rollout.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name, Object, Time,
    cgu::{Cgu, ClusterGroupUpgradeSpec},
    object::Body,
    plugin::PluginSpec,
};
use tranche_core::fleet::Fleet;

use super::{Rollout, SetupBuilder, key_of};
use crate::{
    input::{Input, InputError, InputErrors, Remarks},
    outside::Fakes,
    scenario::{Scenario, resolve_metrics},
    text::some,
};

/// What the input's hub holds at zero, with what it lacks made up as for a simulation.
pub struct CallFixture {
    /// What the clock reads.
    pub zero: Time,
    /// The rollout, with no status.
    pub cgu: Cgu,
    /// The clusters.
    pub fleet: Fleet,
    /// The Plugins.
    pub plugins: Vec<(Name, PluginSpec)>,
    /// What plugins find beyond their calls.
    pub outside: Fakes,
    /// How the input was taken.
    pub remarks: Remarks,
}

impl CallFixture {
    /// The fixture of the input's one rollout. The clusters `named` are in it whether the input has them or not.
    pub fn new(input: &Input, named: &[Name]) -> Result<CallFixture, InputErrors> {
        if !input.errors.is_empty() {
            return Err(InputErrors(input.errors.clone()));
        }
        let scenario = Scenario::among(input)?;
        let mut builder = SetupBuilder { remarks: input.remarks.clone(), ..SetupBuilder::default() };
        builder.add_rollouts(input)?;
        let mut cgu = builder.only_rollout(input, named)?;
        // Idempotency keys are made of this, so it is the same in every run.
        cgu["metadata"]["uid"] = "uid".into();
        let Body::Cgu(cgu) = read(Kind::ClusterGroupUpgrade, &cgu)? else { unreachable!("a CGU reads as one") };

        let spec = ClusterGroupUpgradeSpec { clusters: [&cgu.spec.clusters, named].concat(), ..Default::default() };
        builder.rollouts.push(Rollout {
            kind: Kind::ClusterGroupUpgrade,
            hop: None,
            key: Key::default(),
            place: None,
            spec,
        });
        builder.add_clusters(input, scenario.clusters)?;
        builder.setup.seed = scenario.seed.unwrap_or(builder.setup.seed);
        builder.setup.zero = scenario.start.unwrap_or(builder.setup.zero);
        builder.add_labels(&scenario);
        let metrics = resolve_metrics(&scenario.metrics, &mut builder)?;
        let plugins = input.all(Kind::Plugin).map(|plugin| {
            plugin.place.key("spec").parse(&plugin.value["spec"]).map(|spec| (plugin.key.name.clone(), spec))
        });
        Ok(CallFixture {
            zero: builder.setup.zero,
            cgu: (*cgu).clone(),
            fleet: builder.fleet()?,
            plugins: plugins.try_collect()?,
            outside: Fakes { metrics, ..Fakes::gather(input, &scenario) },
            remarks: builder.remarks,
        })
    }
}

impl SetupBuilder {
    /// The input's rollout, or else one that is made up for the clusters that are named or given.
    fn only_rollout(&self, input: &Input, named: &[Name]) -> Result<Value, InputError> {
        let given = input.all(Kind::ClusterGroupUpgrade).collect_vec();
        match given[..] {
            [only] => return Ok(only.value.clone()),
            [_, second, ..] => {
                let all = some(given.iter().map(|manifest| &manifest.key));
                return Err(second.place.error(format!("a call is about one rollout: keep one of {all}")));
            }
            [] => {}
        }
        let fleet = input.all(Kind::ManagedCluster).map(|manifest| manifest.key.name.clone()).collect_vec();
        let clusters =
            [named, &fleet].into_iter().find(|names| !names.is_empty()).map_or(json!(["site-1"]), |it| json!(it));
        Ok(json!({
            "metadata": { "namespace": "default", "name": "made-up" },
            "spec": { "clusters": clusters, "remediationStrategy": { "maxConcurrency": 1 } },
        }))
    }

    fn fleet(&self) -> Result<Fleet, InputError> {
        let mut fleet = Fleet::default();
        for (kind, object) in self.setup.objects.iter().filter(|(kind, _)| *kind == Kind::ManagedCluster) {
            let name = key_of(object).name;
            let is_offline = self.setup.sites.get(&name).is_some_and(|site| !site.offline.is_empty());
            let status = if is_offline { "Unknown" } else { "True" };
            let conditions = json!([{ "type": "ManagedClusterConditionAvailable", "status": status }]);
            let object = json!({ "metadata": object["metadata"], "status": { "conditions": conditions } });
            if let Body::Cluster(cluster) = read(*kind, &object)? {
                fleet.put(&name, Some(cluster));
            }
        }
        Ok(fleet)
    }
}

fn read(kind: Kind, object: &Value) -> Result<Body, InputError> {
    let object = Object::parse(kind, &object.to_string()).map_err(|cause| InputError::new(key_of(object), cause))?;
    Ok(object.body)
}

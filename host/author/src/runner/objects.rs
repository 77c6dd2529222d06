//! Makes a case's objects pass for those that the host has made for its plugin.

use std::sync::Arc;

use tranche_api::{
    Name,
    cgu::{ObjectId, PluginObject},
};
use tranche_core::{hook::WantedObject, objects};
use tranche_sim::CallFixture;

use crate::Case;

/// Puts the objects on the fixture's hub, and lists each for the rollout and for every cluster.
pub fn add(fixture: &mut CallFixture, case: &Case, plugin: &Name, clusters: &[Name]) -> Result<(), String> {
    for object in &case.objects {
        let made_for = ObjectId { plugin: plugin.clone(), ..ObjectId::default() };
        let WantedObject { id, .. } = WantedObject::parse(made_for, &object.to_string(), false)?;
        let entry = |cluster| PluginObject { id: ObjectId { cluster, ..id.clone() }, ..PluginObject::default() };
        let listed = clusters.iter().cloned().chain([Name::default()]).map(entry);
        Arc::make_mut(&mut fixture.cgu.status).tranche.objects.extend(listed);
        let mut object = object.clone();
        objects::mark(&mut object, &entry(Name::default()));
        fixture.outside.objects.push(object);
    }
    Ok(())
}

//! What a registry is told of a component.

use tranche_net::WasmArtifact;
use wit_component::DecodedWasm;

/// The bytes are no component.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the component's imports and exports: {0}")]
pub struct Undecodable(String);

/// A component with the names of its imports and exports, which its artifact lists.
pub fn artifact(bytes: Vec<u8>) -> Result<WasmArtifact, Undecodable> {
    let decoded = wit_component::decode(&bytes).map_err(|cause| Undecodable(format!("{cause:#}")))?;
    let DecodedWasm::Component(resolve, world) = decoded else { return Err(Undecodable("it is a WIT package".into())) };
    let (world, name) = (&resolve.worlds[world], |key| resolve.name_world_key(key));
    Ok(WasmArtifact {
        bytes,
        imports: world.imports.keys().map(name).collect(),
        exports: world.exports.keys().map(name).collect(),
    })
}

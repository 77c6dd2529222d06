//! The CNCF Wasm OCI artifact layout: an image manifest with a Wasm config and the component as its one layer.

use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::json;

use super::RegistryError;
use crate::{
    MAX_COMPONENT_BYTES,
    digest::{is_sha256, sha256},
};

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

/// A component to push.
#[derive(Clone, Debug, Default)]
pub struct WasmArtifact {
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// The names of its imports, such as `wasi:io/poll@0.2.0`.
    pub imports: Vec<String>,
    /// The names of its exports.
    pub exports: Vec<String>,
}

/// The config and the manifest for a component.
pub fn describe(WasmArtifact { bytes, imports, exports }: &WasmArtifact) -> (Vec<u8>, Vec<u8>) {
    let digest = sha256(bytes);
    let config = json!({
        // A fixed time gives the same component the same manifest, so pushing it again keeps its signatures.
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest],
        "component": { "imports": imports, "exports": exports },
    });
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": { "mediaType": CONFIG, "digest": sha256(&config), "size": config.len() },
        "layers": [{ "mediaType": LAYER, "digest": digest, "size": bytes.len() }],
    });
    (config, manifest.to_string().into_bytes())
}

/// The digest of the component in a manifest, which must be `wanted` if that is given.
pub fn component_digest(manifest: &[u8], wanted: Option<&str>) -> Result<String, RegistryError> {
    let not_wasm = |fault: String| Err(RegistryError::NotWasm(fault));
    let Ok(manifest) = serde_json::from_slice::<OciImageManifest>(manifest) else {
        return not_wasm("it is an index, or has no image manifest".into());
    };
    if manifest.config.media_type != CONFIG {
        let found = manifest.config.media_type.escape_debug().to_string();
        return not_wasm(format!("its config has the media type {found:.100}, not {CONFIG}"));
    }
    let layer = match &manifest.layers[..] {
        [layer] if layer.media_type == LAYER && is_sha256(&layer.digest) => layer,
        _ => return not_wasm(format!("it must have one layer, of the media type {LAYER} and with a sha256 digest")),
    };
    if layer.size > MAX_COMPONENT_BYTES as i64 {
        return Err(RegistryError::TooBig { what: "the component".into(), limit: MAX_COMPONENT_BYTES });
    }
    let found = layer.digest.clone();
    match wanted.filter(|&wanted| wanted != found) {
        Some(wanted) => Err(RegistryError::WrongDigest { what: "the component", wanted: wanted.into(), found }),
        None => Ok(found),
    }
}

//! Where a component's bytes come from.

use std::borrow::Cow;

use tranche_api::{Name, plugin::Source};
use tranche_core::outside::{Fetched, MAX_COMPONENT_BYTES, Outside, sha256};

use crate::LoadError;

const BUILTINS: [(&str, &[u8]); 13] = [
    ("approval", include_bytes!("../components/approval.wasm")),
    ("cluster-metadata", include_bytes!("../components/cluster-metadata.wasm")),
    ("cluster-selector", include_bytes!("../components/cluster-selector.wasm")),
    ("maintenance-window", include_bytes!("../components/maintenance-window.wasm")),
    ("metric-gate", include_bytes!("../components/metric-gate.wasm")),
    ("progress", include_bytes!("../components/progress.wasm")),
    ("regression-guard", include_bytes!("../components/regression-guard.wasm")),
    ("rule", include_bytes!("../components/rule.wasm")),
    ("site-ready", include_bytes!("../components/site-ready.wasm")),
    ("site-teardown", include_bytes!("../components/site-teardown.wasm")),
    ("topology-spread", include_bytes!("../components/topology-spread.wasm")),
    ("upgrade-health", include_bytes!("../components/upgrade-health.wasm")),
    ("webhook", include_bytes!("../components/webhook.wasm")),
];

/// The names of the plugins that are built in.
pub fn builtins() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|(name, _)| *name)
}

/// What may be a component.
pub struct Binary {
    pub bytes: Cow<'static, [u8]>,
    pub digest: Name,
}

impl Binary {
    pub async fn new(bytes: Cow<'static, [u8]>) -> Result<Binary, LoadError> {
        if bytes.len() > MAX_COMPONENT_BYTES {
            return Err(LoadError::TooBig);
        }
        let hash = move || Binary { digest: sha256(&bytes).into(), bytes };
        Ok(tokio::task::spawn_blocking(hash).await?)
    }
}

/// The bytes of a source or of a pin, and the artifact that they came from.
pub async fn read(source: &Source, pin: Option<&str>, outside: &dyn Outside) -> Result<(Binary, String), LoadError> {
    let pin = pin.filter(|_| source.builtin.is_none());
    // A rollout keeps its component whatever becomes of the source.
    if pin.is_none() {
        check_one(source)?;
    }
    let (bytes, resolved) = match &source.builtin {
        Some(name) => (builtin(name)?.into(), String::new()),
        None => {
            let Fetched { bytes, resolved } = outside.fetch(source, pin).await.map_err(LoadError::Fetch)?;
            (bytes.into(), resolved)
        }
    };
    let binary = Binary::new(bytes).await?;
    match pin.or(source.digest.as_deref()) {
        Some(wanted) if wanted != binary.digest => {
            Err(LoadError::Digest { wanted: wanted.into(), found: binary.digest })
        }
        _ => Ok((binary, resolved)),
    }
}

fn check_one(Source { builtin, file, config_map, oci, digest: _ }: &Source) -> Result<(), LoadError> {
    let fields = [
        builtin.as_ref().map(|_| "builtin"),
        file.as_ref().map(|_| "file"),
        config_map.as_ref().map(|_| "configMap"),
        oci.as_ref().map(|_| "oci"),
    ];
    match fields.into_iter().flatten().collect::<Vec<_>>().as_slice() {
        [] => Err(LoadError::NoSource),
        [_] => Ok(()),
        several => Err(LoadError::SeveralSources(several.join(" and "))),
    }
}

fn builtin(name: &Name) -> Result<&'static [u8], LoadError> {
    let found = BUILTINS.iter().find(|(known, _)| known == name);
    found.map(|(_, bytes)| *bytes).ok_or_else(|| LoadError::UnknownBuiltin(name.clone()))
}

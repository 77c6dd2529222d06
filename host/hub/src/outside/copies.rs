//! The copies of components that the hub keeps, as ConfigMaps in the controller's namespace.
//!
//! Each ConfigMap is immutable and named for its content, so every write is safe to repeat, and a copy that a crash
//! left half written is finished by making the rest. Only [`super::collector`] decides that one is no longer needed.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use futures::future::BoxFuture;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{
    Client,
    api::{GetParams, ListParams, PostParams},
};
use serde::Deserialize;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};
use tranche_api::Kind;
use tranche_engine::RequestError;
use tranche_net::{ComponentCopy, Copies, MAX_COMPONENT_BYTES, is_sha256, sha256};

use crate::{
    http::{self, DEADLINE, invalid},
    lock,
    request::FIELD_MANAGER,
    watch::Page,
};

/// Label: marks a ConfigMap of a copy. Its value is the start of the digest, for people: all of it would not fit.
const LABEL: &str = "tranche.dev/component";
/// Annotation: how many parts the component has.
const PARTS: &str = "tranche.dev/parts";
/// Annotation: the size of this ConfigMap's data, so that metadata is enough to add them up.
const BYTES: &str = "tranche.dev/bytes";
const NAME_PREFIX: &str = "tranche-component-";
const RECEIPT_PREFIX: &str = "signature-";
const KEY: &str = "data";

/// A ConfigMap's data may have 1 MiB.
const PART_BYTES: usize = 1000 << 10;
const MAX_PARTS: usize = MAX_COMPONENT_BYTES.div_ceil(PART_BYTES);
/// What the smallest ConfigMap counts as, so that the limit bounds their number too.
const LEAST_BYTES: u64 = 64 << 10;
/// The longest that a copy holds up a load, its wait for other copies included.
const COPY_TIME: Duration = Duration::from_secs(60);

/// The copies on one hub.
pub(super) struct HubCopies {
    client: Client,
    namespace: String,
    max_bytes: u64,
    /// Held from a list to the end of the writes that rest on it.
    pub writing: tokio::sync::Mutex<()>,
    /// When a load last asked for each copy. A status names a component only some time after that.
    pub last_kept: Mutex<BTreeMap<String, Instant>>,
    /// Why each copy that is not stored in full is not.
    pub failed: Mutex<BTreeMap<String, String>>,
    /// Told whenever a load has asked for a copy.
    pub kept: Notify,
    /// Until when the API server has asked to be left alone. Every write rests on a list, which waits for this.
    not_before: Mutex<Instant>,
}

/// The ConfigMaps of one copy, by the end of their names.
#[derive(Default)]
pub(super) struct Stored {
    maps: BTreeMap<String, StoredMap>,
    parts: Option<usize>,
}

struct StoredMap {
    uid: Option<String>,
    bytes: u64,
}

impl Stored {
    /// Whether every part of the component is there.
    pub fn is_whole(&self) -> bool {
        self.parts.is_some_and(|parts| (0..parts).all(|part| self.maps.contains_key(&part.to_string())))
    }
}

impl HubCopies {
    pub fn new(client: &Client, max_bytes: u64) -> HubCopies {
        HubCopies {
            client: client.clone(),
            namespace: client.default_namespace().into(),
            max_bytes,
            writing: Default::default(),
            last_kept: Default::default(),
            failed: Default::default(),
            kept: Notify::new(),
            not_before: Mutex::new(Instant::now()),
        }
    }

    /// Takes in the `Retry-After` of a failure.
    pub fn back_off(&self, error: &RequestError) {
        let mut not_before = lock(&self.not_before);
        *not_before = (*not_before).max(Instant::now() + error.retry_delay().to_std().unwrap_or_default());
    }

    /// What the hub has now, by digest.
    pub async fn list(&self) -> Result<BTreeMap<String, Stored>, RequestError> {
        #[derive(Deserialize)]
        struct Item {
            metadata: ObjectMeta,
        }
        let not_before = *lock(&self.not_before);
        sleep_until(not_before).await;
        let request = self.collection().list_metadata(&ListParams::default().labels(LABEL));
        let page: Page<Item> = http::parse(&http::fetch(&self.client, request, DEADLINE).await?)?;
        let mut copies = BTreeMap::<String, Stored>::new();
        for Item { metadata } in page.items {
            let Some((digest, suffix)) = metadata.name.as_deref().and_then(parse_name) else { continue };
            let number = |key: &str| metadata.annotations.as_ref()?.get(key)?.parse::<u32>().ok();
            let copy = copies.entry(digest).or_default();
            copy.parts = copy.parts.max(number(PARTS).map(|parts| parts as usize).filter(|parts| *parts <= MAX_PARTS));
            let bytes = cost(number(BYTES).map_or(PART_BYTES, |bytes| bytes as usize));
            copy.maps.insert(suffix.into(), StoredMap { uid: metadata.uid.clone(), bytes });
        }
        Ok(copies)
    }

    /// Makes those ConfigMaps of a copy that the hub lacks, and tells whether it has them all now. A failure is
    /// logged once for as long as it stays the same.
    pub async fn store(&self, copy: &ComponentCopy) -> bool {
        if self.max_bytes == 0 {
            return true;
        }
        let Err(error) = http::within(COPY_TIME, self.create_missing(copy)).await else {
            lock(&self.failed).remove(&copy.digest);
            return true;
        };
        self.back_off(&error);
        if lock(&self.failed).insert(copy.digest.clone(), error.message.clone()).as_ref() != Some(&error.message) {
            tracing::warn!(
                digest = %copy.digest,
                namespace = %self.namespace,
                "cannot keep a copy of a component on the hub, so after a restart with an empty cache it loads only \
                 if its source still has it: {error}"
            );
        }
        false
    }

    /// Deletes a copy as it was listed. The caller holds `writing`.
    pub async fn remove(&self, digest: &str, stored: &Stored) -> Result<(), RequestError> {
        for (suffix, StoredMap { uid, .. }) in &stored.maps {
            http::delete(&self.client, &self.collection(), &name(digest, suffix), uid.clone()).await?;
        }
        Ok(())
    }

    async fn create_missing(
        &self,
        ComponentCopy { digest, bytes, receipts }: &ComponentCopy,
    ) -> Result<(), RequestError> {
        let _writing = self.writing.lock().await;
        let all = self.list().await?;
        let parts = bytes.chunks(PART_BYTES).enumerate().map(|(index, part)| (index.to_string(), part));
        let receipts = receipts.iter().map(|receipt| (receipt_suffix(receipt), &receipt[..]));
        let is_stored = |suffix: &String| all.get(digest).is_some_and(|stored| stored.maps.contains_key(suffix));
        let missing: Vec<_> = parts.chain(receipts).filter(|(suffix, _)| !is_stored(suffix)).collect();

        let used = all.values().flat_map(|stored| stored.maps.values()).map(|map| map.bytes);
        let needed: u64 = used.chain(missing.iter().map(|(_, data)| cost(data.len()))).sum();
        if !missing.is_empty() && needed > self.max_bytes {
            return Err(invalid(format!(
                "the copies would take more than {} MiB: delete finished rollouts, which keep the components that \
                 they ran, or raise --component-copies-mib",
                self.max_bytes >> 20
            )));
        }
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        for (suffix, data) in missing {
            let map = config_map(digest, &suffix, bytes.len().div_ceil(PART_BYTES), data);
            http::fetch(&self.client, self.collection().create(&params, http::json(&map)?), DEADLINE).await?;
        }
        Ok(())
    }

    /// Reads a copy. One that is damaged is removed, since it would keep a sound one from being made.
    async fn read(&self, digest: &str) -> Result<Option<ComponentCopy>, RequestError> {
        let Some(stored) = self.list().await?.remove(digest).filter(Stored::is_whole) else { return Ok(None) };
        let mut copy = ComponentCopy { digest: digest.into(), bytes: Vec::new(), receipts: Vec::new() };
        for part in 0..stored.parts.unwrap_or_default() {
            copy.bytes.extend(self.data(digest, &part.to_string()).await?);
        }
        if sha256(&copy.bytes) != digest {
            let _writing = self.writing.lock().await;
            self.remove(digest, &stored).await?;
            return Err(invalid("it did not have that digest, and has been removed".into()));
        }
        for suffix in stored.maps.keys().filter(|suffix| suffix.starts_with(RECEIPT_PREFIX)) {
            copy.receipts.push(self.data(digest, suffix).await?);
        }
        Ok(Some(copy))
    }

    async fn data(&self, digest: &str, suffix: &str) -> Result<Vec<u8>, RequestError> {
        let request = self.collection().get(&name(digest, suffix), &GetParams::default());
        let map: ConfigMap = http::parse(&http::fetch(&self.client, request, DEADLINE).await?)?;
        Ok(map.binary_data.and_then(|mut data| data.remove(KEY)).map(|ByteString(bytes)| bytes).unwrap_or_default())
    }

    fn collection(&self) -> kube::core::Request {
        http::collection(&Kind::ConfigMap.resource(), &self.namespace)
    }
}

impl Copies for HubCopies {
    fn get<'a>(&'a self, digest: &'a str) -> BoxFuture<'a, Option<ComponentCopy>> {
        Box::pin(async move {
            http::within(COPY_TIME, self.read(digest)).await.unwrap_or_else(|error| {
                tracing::warn!(%digest, namespace = %self.namespace, "cannot use the hub's copy of a component: {error}");
                None
            })
        })
    }

    fn keep<'a>(&'a self, copy: &'a ComponentCopy) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // Before the write lock is taken, so that the collector either sees this or has finished deleting.
            lock(&self.last_kept).insert(copy.digest.clone(), Instant::now());
            self.store(copy).await;
            self.kept.notify_one();
        })
    }
}

fn config_map(digest: &str, suffix: &str, parts: usize, data: &[u8]) -> ConfigMap {
    let texts = |pairs: [(&str, String); 2]| Some(pairs.map(|(key, value)| (key.to_owned(), value)).into());
    let metadata = ObjectMeta {
        name: Some(name(digest, suffix)),
        labels: texts([(LABEL, short(digest)), ("app.kubernetes.io/managed-by", FIELD_MANAGER.into())]),
        annotations: texts([(PARTS, parts.to_string()), (BYTES, data.len().to_string())]),
        ..Default::default()
    };
    let binary_data = Some([(KEY.to_owned(), ByteString(data.to_vec()))].into());
    ConfigMap { metadata, immutable: Some(true), binary_data, data: None }
}

fn cost(bytes: usize) -> u64 {
    LEAST_BYTES.max(bytes as u64)
}

fn hex(digest: &str) -> &str {
    digest.trim_start_matches("sha256:")
}

fn short(digest: &str) -> String {
    hex(digest).chars().take(16).collect()
}

fn receipt_suffix(receipt: &[u8]) -> String {
    format!("{RECEIPT_PREFIX}{}", short(&sha256(receipt)))
}

fn name(digest: &str, suffix: &str) -> String {
    format!("{NAME_PREFIX}{}-{suffix}", hex(digest))
}

/// The digest and the suffix in a name. A ConfigMap with any other name is not ours, whatever its labels.
fn parse_name(name: &str) -> Option<(String, &str)> {
    let (hex, suffix) = name.strip_prefix(NAME_PREFIX)?.split_once('-')?;
    Some((format!("sha256:{hex}"), suffix)).filter(|(digest, _)| is_sha256(digest))
}

//! Objects on the hub. A read beyond the grant `hubReads` ends the call.
//!
//! A kind is written `Kind` or `Kind.group`. A plugin is asked again when something that it read changes.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Result, bindings::base::tranche::plugin::hub as wit};

/// A hub object. Of a Secret there is only the metadata, without annotations.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Object<T = Value> {
    /// Its kind, as it was asked for.
    #[serde(skip)]
    pub kind: String,
    /// Its metadata.
    pub metadata: Meta,
    /// Its other fields, such as `spec` and `status`.
    #[serde(flatten)]
    pub body: T,
}

/// An object's `metadata`. The times are in RFC 3339.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<Owner>,
    pub finalizers: Vec<String>,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub managed_fields: Vec<Write>,
}

/// One of an object's `managedFields`, without the fields: who last set any, and when. A Secret shows none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Write {
    pub manager: String,
    pub subresource: String,
    pub time: Option<String>,
}

/// One of an object's `ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "each is the Kubernetes field of that name")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

/// The error of a read of a kind that the hub does not have. Test for it with `error.is::<Unserved>()`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unserved {
    /// The kind, as it was asked for.
    pub kind: String,
}

impl fmt::Display for Unserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the hub does not serve {}", self.kind)
    }
}

impl std::error::Error for Unserved {}

/// One object; `None` if it does not exist. The namespace of a cluster-scoped one is empty.
pub fn get<T: DeserializeOwned>(kind: &str, namespace: &str, name: &str) -> Result<Option<Object<T>>> {
    wit::get(kind, namespace, name).map_err(|error| typed(kind, error))?.map(|json| parse(kind, &json)).transpose()
}

/// Which objects to list.
#[derive(Clone, Debug)]
pub struct Query(wit::Query);

/// Some of a list.
#[derive(Clone, Debug)]
pub struct Page<T = Value> {
    /// The objects.
    pub objects: Vec<Object<T>>,
    /// Where the next page begins; `None` after the last.
    pub next: Option<String>,
}

impl Query {
    /// Every object of a kind, in all namespaces, 100 to a page.
    pub fn new(kind: &str) -> Self {
        Query(wit::Query { kind: kind.into(), namespace: String::new(), labels: String::new(), page_size: 100 })
    }

    /// Only those in this namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        Query(wit::Query { namespace: namespace.into(), ..self.0 })
    }

    /// Only those that match a label selector, as kubectl takes it.
    pub fn labels(self, selector: &str) -> Self {
        Query(wit::Query { labels: selector.into(), ..self.0 })
    }

    /// The most objects in a page, up to 500. A page must fit in `limits.replyKiB`.
    pub fn page_size(self, page_size: u32) -> Self {
        Query(wit::Query { page_size, ..self.0 })
    }

    /// The first page, or the one that an earlier page's `next` stands for.
    pub fn page<T: DeserializeOwned>(&self, after: Option<&str>) -> Result<Page<T>> {
        let wit::Page { objects, next } = wit::list_page(&self.0, after).map_err(|error| typed(&self.0.kind, error))?;
        Ok(Page { objects: objects.iter().map(|json| parse(&self.0.kind, json)).collect::<Result<_>>()?, next })
    }

    /// The objects of every page. Each page counts against `limits.requests`.
    pub fn all<T: DeserializeOwned>(&self) -> Result<Vec<Object<T>>> {
        let Page { mut objects, mut next } = self.page(None)?;
        while let Some(after) = next {
            let page = self.page(Some(&after))?;
            objects.extend(page.objects);
            next = page.next;
        }
        Ok(objects)
    }
}

fn typed(kind: &str, error: String) -> Error {
    let unserved = Unserved { kind: kind.into() };
    if error == unserved.to_string() { unserved.into() } else { error.into() }
}

fn parse<T: DeserializeOwned>(kind: &str, json: &str) -> Result<Object<T>> {
    let object = serde_json::from_str(json).map_err(|error| format!("cannot read a {kind}: {error}"))?;
    Ok(Object { kind: kind.into(), ..object })
}

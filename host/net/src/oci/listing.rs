//! A repository's tags and a manifest's referrers, which a registry may give in pages.

use std::collections::BTreeMap;

use http::{HeaderMap, header::LINK};
use serde::Deserialize;
use url::Url;

use super::{
    RegistryError,
    repository::{Repository, optional},
};
use crate::digest::is_sha256;

/// How many tags are asked for at once. Referrers have no such parameter.
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 50;
const MAX_ENTRIES: usize = 1000;
/// The distribution spec's limit.
const MAX_TAG_BYTES: usize = 128;

/// What messages call a list of referrers.
pub const REFERRERS: &str = "the list of referrers";
const PREDICATE_ANNOTATION: &str = "dev.sigstore.bundle.predicateType";

/// As much of a list as was read.
pub struct Listing<T> {
    pub entries: Vec<T>,
    /// Why that is not all of it. This is the fault to give if what is looked for is not among the entries.
    pub cut: Option<RegistryError>,
}

impl<T> Listing<T> {
    const NONE: Listing<T> = Listing { entries: Vec::new(), cut: None };
}

/// An artifact that refers to a manifest.
pub struct Referrer {
    pub digest: String,
    /// Whether the list gives it the predicate type that was asked about. A list need not give any.
    pub has_predicate: bool,
}

struct Page<T> {
    entries: Vec<T>,
    /// What follows if the reply has no link.
    next: Option<Url>,
}

/// The repository's tags, of which there are none if it does not list them.
pub async fn tags(repository: &Repository) -> Result<Listing<String>, RegistryError> {
    #[derive(Deserialize)]
    struct Tags {
        tags: Option<Vec<String>>,
    }
    let first = repository.url(&format!("tags/list?n={PAGE_SIZE}"))?;
    let read = |body: &[u8]| {
        let mut tags = serde_json::from_slice::<Tags>(body).ok()?.tags.unwrap_or_default();
        // Not every registry sends links, so a full page may have another after it.
        let next = tags.last().filter(|last| tags.len() == PAGE_SIZE && is_tag(last)).map(|last| {
            let mut next = first.clone();
            next.query_pairs_mut().append_pair("last", last);
            next
        });
        tags.retain(|tag| is_tag(tag));
        Some(Page { entries: tags, next })
    };
    Ok(list(repository, "the list of tags", first.clone(), read).await?.unwrap_or(Listing::NONE))
}

/// The referrers of the manifest with this digest.
pub async fn referrers(
    repository: &Repository,
    digest: &str,
    predicate: &str,
) -> Result<Listing<Referrer>, RegistryError> {
    #[derive(Deserialize)]
    struct Index {
        manifests: Vec<Descriptor>,
    }
    #[derive(Deserialize)]
    struct Descriptor {
        digest: String,
        annotations: Option<BTreeMap<String, String>>,
    }
    let read = |body: &[u8]| {
        let listed = serde_json::from_slice::<Index>(body).ok()?.manifests.into_iter();
        let entries = listed.filter(|entry| is_sha256(&entry.digest)).map(|Descriptor { digest, annotations }| {
            let given = annotations.as_ref().and_then(|all| all.get(PREDICATE_ANNOTATION));
            Referrer { digest, has_predicate: given.is_some_and(|given| given == predicate) }
        });
        Some(Page { entries: entries.collect(), next: None })
    };
    // Registries without the referrers API keep the list under a tag.
    for path in [format!("referrers/{digest}"), format!("manifests/{}", digest.replace(':', "-"))] {
        if let Some(found) = list(repository, REFERRERS, repository.url(&path)?, read).await? {
            return Ok(found);
        }
    }
    Ok(Listing::NONE)
}

/// Reads pages from `url` on. Gives `None` if that is no such list.
async fn list<T>(
    repository: &Repository,
    what: &'static str,
    mut url: Url,
    read: impl Fn(&[u8]) -> Option<Page<T>>,
) -> Result<Option<Listing<T>>, RegistryError> {
    let (mut entries, mut pages) = (Vec::new(), 0);
    let cut = loop {
        let reply = optional(repository.page(url.clone(), what).await)?;
        let Some((page, headers)) = reply.and_then(|(body, headers)| Some((read(&body)?, headers))) else {
            if pages == 0 {
                return Ok(None);
            }
            break Some(format!("its page {} cannot be read", pages + 1));
        };
        pages += 1;
        entries.extend(page.entries);
        // A registry that ignores `last` gives the same page again.
        let next = next_link(&headers).map(|link| url.join(link)).or(page.next.filter(|next| *next != url).map(Ok));
        match next {
            None if entries.len() <= MAX_ENTRIES => break None,
            _ if entries.len() >= MAX_ENTRIES => break Some(format!("it has more than {MAX_ENTRIES} entries")),
            _ if pages == MAX_PAGES => break Some(format!("it has more than {MAX_PAGES} pages")),
            Some(Ok(next)) if next.origin() == url.origin() => url = next,
            _ => break Some("its next page is not on the registry's own host".into()),
        }
    };
    entries.truncate(MAX_ENTRIES);
    Ok(Some(Listing { entries, cut: cut.map(|cause| RegistryError::ListCut { what, cause }) }))
}

/// The target of the link with the relation `next`, by RFC 8288.
fn next_link(headers: &HeaderMap) -> Option<&str> {
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            name.trim().eq_ignore_ascii_case("rel")
                && relations.split([' ', '"']).any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    let values = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split([';', ',']).any(is_next)).map(|(target, _)| target)
}

/// Whether a name is safe in a path.
fn is_tag(name: &str) -> bool {
    name.len() <= MAX_TAG_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_told_from_the_others() {
        for (values, expected) in [
            (&[r#"</a?n=2&last=b>; rel="next""#][..], Some("/a?n=2&last=b")),
            (&[r#"</a>; rel="prev", </b,c>; title=x; REL=Next"#], Some("/b,c")),
            (&["</a>; rel=first", r#"</b>; rel="last next""#], Some("/b")),
            (&[r#"</next>; rel="prev"; title="next""#, "/a; rel=next"], None),
        ] {
            let headers = values.iter().map(|value| (LINK, value.parse().unwrap())).collect();
            assert_eq!(next_link(&headers), expected, "{values:?}");
        }
    }
}

//! What a rollout's plugins can see of its clusters, through ManagedClusterViews.

use tranche_api::{
    Name,
    cgu::ObjectId,
    labels,
    owned::{Scope, Seen},
    plugin::{Grants, GroupKind},
};

use crate::{
    grants::{self, Act, Denial},
    hook::Read,
};

/// What one owner's views show, by cluster and object.
pub type Views = imbl::OrdMap<(Name, Scope), Seen>;

/// A snapshot of one rollout's views.
#[derive(Clone, Debug, Default)]
pub struct Spokes {
    /// `None` if the hub does not serve views.
    views: Option<Views>,
    /// The rollout's planned clusters.
    planned: imbl::HashSet<Name>,
}

impl Spokes {
    /// These views of these clusters; `None` for a hub that does not serve views.
    pub fn new(views: Option<Views>, planned: impl IntoIterator<Item = Name>) -> Spokes {
        Spokes { views, planned: planned.into_iter().collect() }
    }

    /// The scope of the view that shows an object.
    pub fn scope(kind: &GroupKind, namespace: &str, name: &str) -> Scope {
        Scope { resource: kind.to_string().into(), namespace: namespace.into(), name: name.into() }
    }

    /// The read that has the host keep a view of an object that a plugin asks for on a spoke.
    pub fn read_of(id: &ObjectId) -> Option<Read> {
        id.on_spoke.then(|| Read::Spoke(id.cluster.clone(), Spokes::scope(&id.kind, &id.namespace, &id.name)))
    }

    /// What is known of one object on a cluster, and the read to record so that the host keeps a view of it.
    pub fn read(
        &self,
        grants: &Grants,
        cluster: &str,
        kind: &GroupKind,
        namespace: &str,
        name: &str,
    ) -> Result<(Seen, Option<Read>), Denial> {
        grants::check(grants, Act::ReadSpoke(kind))?;
        self.read_granted(cluster, kind, namespace, name)
    }

    /// The same, where another grant covers the object.
    pub fn read_granted(
        &self,
        cluster: &str,
        kind: &GroupKind,
        namespace: &str,
        name: &str,
    ) -> Result<(Seen, Option<Read>), Denial> {
        if !self.planned.contains(cluster) {
            return Err(Denial::NotPlanned(cluster.into()));
        }
        let is_name = |text: &str| text.len() <= 253 && !text.contains(['/', '%']) && !["", ".", ".."].contains(&text);
        if !is_name(name) || !(namespace.is_empty() || labels::is_subdomain(namespace)) {
            return Ok((Seen::Absent, None));
        }
        let wanted = (Name::new(cluster), Spokes::scope(kind, namespace, name));
        Ok((self.seen(&wanted), Some(Read::Spoke(wanted.0, wanted.1))))
    }

    /// What the view of an object on a cluster shows. It checks no grant.
    pub fn seen(&self, wanted: &(Name, Scope)) -> Seen {
        match &self.views {
            Some(views) => views.get(wanted).cloned().unwrap_or_default(),
            None => Seen::Failed("the hub does not serve ManagedClusterViews".into()),
        }
    }

    /// The clusters on which objects may be read, in no order.
    pub fn planned(&self) -> impl Iterator<Item = &Name> {
        self.planned.iter()
    }
}

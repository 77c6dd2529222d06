//! The child policies of one fleet, and the sites that answer them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    objects::Objects,
    propagator::{Pair, items},
    site_policy::{SitePolicy, Templates, root_status, spec_patch},
};

/// How long a site takes to answer a change of its child policy, unless a test says otherwise.
const LAG: Duration = Duration::from_millis(100);

/// A write that fails is tried again at the next sync, since some tests stop the API server.
pub struct Spokes {
    roots: Objects,
    policies: BTreeMap<String, Root>,
    pub lag: Duration,
    /// The sites that enforcement does not make comply.
    pub held: BTreeSet<String>,
    /// The sites that neither hear from the hub nor report to it.
    pub cut_off: BTreeSet<String>,
}

#[derive(Default)]
struct Root {
    text: Text,
    children: BTreeMap<String, Child>,
    /// The status that was last written.
    status: Value,
}

/// What a child takes from its root.
#[derive(Clone, Default, PartialEq)]
struct Text {
    templates: Templates,
    annotations: Value,
}

struct Child {
    /// The policies in its site's namespace, and its name among them.
    address: (Objects, String),
    /// The text that the hub holds, and whether it is enforced.
    spec: (Text, bool),
    /// Whether its status says Compliant.
    compliant: bool,
    on_site: SitePolicy,
    /// When the site answers the changes that it has not answered yet.
    answer_at: Option<Instant>,
    unsent: Option<Value>,
}

impl Spokes {
    pub fn new(roots: Objects) -> Spokes {
        let (policies, held, cut_off) = Default::default();
        Spokes { roots, policies, lag: LAG, held, cut_off }
    }

    /// Follows a child that has just been made from a root, and has its site answer at once.
    pub fn add_child(&mut self, root: &Value, site: &str, address: (Objects, String)) {
        let text = Text::of(root);
        let mut on_site = SitePolicy::new(address.1.clone(), text.templates.clone());
        let unsent = on_site.evaluate();
        let child = Child { address, spec: (text.clone(), false), compliant: false, on_site, answer_at: None, unsent };
        let name = root["metadata"]["name"].as_str().unwrap();
        let root = self.policies.entry(name.into()).or_insert_with(|| Root { text, ..Root::default() });
        root.children.insert(site.into(), child);
    }

    /// Takes in a version of a root policy.
    pub fn observe(&mut self, root: &Value) {
        if let Some(known) = root["metadata"]["name"].as_str().and_then(|name| self.policies.get_mut(name)) {
            known.text = Text::of(root);
        }
    }

    /// Makes a site meet the text that its child has, and say so at the next sync.
    pub fn comply(&mut self, site: &str, policy: &str) {
        let child = self.policies.get_mut(policy).and_then(|root| root.children.get_mut(site)).unwrap();
        child.on_site.observe(&child.spec.0.templates, child.spec.1);
        child.on_site.set_met(true);
        child.unsent = child.on_site.evaluate().or(child.unsent.take());
    }

    /// Whether a site meets this version of a root policy.
    pub fn holds(&self, site: &str, root: &Value) -> bool {
        let policy = &self.policies[root["metadata"]["name"].as_str().unwrap()];
        policy.children[site].on_site.holds(&Text::of(root).templates)
    }

    /// Brings every child, site and root up to now.
    pub fn sync(&mut self, enforced: &BTreeSet<Pair>) {
        for (policy, root) in &mut self.policies {
            for (site, child) in &mut root.children {
                child.propagate((root.text.clone(), enforced.contains(&(site.clone(), policy.clone()))), self.lag);
                if !self.cut_off.contains(site) {
                    child.answer(!self.held.contains(site));
                }
            }
            let status = root_status(root.children.iter().map(|(site, child)| (site, child.compliant)));
            if status != root.status && is_settled(self.roots.try_patch_status(policy, status.clone())) {
                root.status = status;
            }
        }
    }
}

impl Text {
    fn of(root: &Value) -> Text {
        let templates = Templates::new(items(&root["spec"]["policy-templates"]).cloned().collect());
        Text { templates, annotations: root["metadata"].get("annotations").cloned().unwrap_or(json!({})) }
    }
}

impl Child {
    fn propagate(&mut self, spec: (Text, bool), lag: Duration) {
        if spec == self.spec {
            return;
        }
        let mut patch = spec_patch(&spec.0.templates, spec.1);
        patch["metadata"] = json!({ "annotations": spec.0.annotations });
        if is_settled(self.address.0.try_patch(&self.address.1, patch)) {
            self.spec = spec;
            self.answer_at.get_or_insert(Instant::now() + lag);
        }
    }

    fn answer(&mut self, can_comply: bool) {
        if self.answer_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.on_site.observe(&self.spec.0.templates, self.spec.1);
            self.unsent = self.on_site.evaluate().or(self.unsent.take());
        } else if self.answer_at.is_none() && self.on_site.is_enforced() && can_comply {
            self.on_site.set_met(true);
            self.unsent = self.on_site.evaluate().or(self.unsent.take());
        }
        let (policies, name) = &self.address;
        if let Some(status) = self.unsent.take_if(|it| is_settled(policies.try_patch_status(name, it.clone()))) {
            self.compliant = status["compliant"] == "Compliant";
        }
    }
}

/// Whether a write has landed, or its object is gone.
fn is_settled<T>(reply: kube::Result<T>) -> bool {
    match reply {
        Ok(_) => true,
        Err(kube::Error::Api(status)) if status.code == 422 => panic!("a stand-in's write is invalid: {status:?}"),
        Err(kube::Error::Api(status)) => status.code == 404,
        Err(_) => false,
    }
}

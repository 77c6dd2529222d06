//! A policy's copy in a cluster's namespace, and what its status shows of the text that it is about.
//!
//! No generation or hash of the text reaches the hub. What does is a history for each template, which gains an entry
//! whenever the template's spec changes on the cluster. So a template has *answered* a change of the child's spec if
//! its newest entry came after that change. A watch shows that order without any clock. For a child that is first
//! seen in a list, the entry's time on the cluster is compared with the hub's `managedFields`.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Contents, Text, digest, templates::has_failed_to_render, violation};
use crate::{
    Key, Meta, Name, Time, labels,
    object::{Parts, parse_part},
};

/// How far two clocks that are kept in step may differ, their whole seconds included.
pub const CLOCK_TOLERANCE: TimeDelta = TimeDelta::seconds(5);

/// A policy's copy in a cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    /// The policy that it is a copy of.
    pub root: Key,
    /// Whether the propagator failed to render one of its hub templates.
    pub unrendered: bool,
    /// The releases and operators that it asks for, if it may ask for any.
    pub contents: Option<Arc<Contents>>,
    /// Its wave annotation, as written.
    pub wave: Option<Name>,
    /// Whether its `remediationAction` is `enforce`.
    pub enforced: bool,
    /// Whether its status says `Compliant`.
    pub compliant: bool,
    /// What its cluster says is wrong: the newest `message` in `status.details[].history` of each template that is not
    /// compliant, on one line and cut short.
    pub violation: Option<Arc<str>>,
    /// Its templates, in order.
    pub templates: Vec<Template>,
    /// The last change of its spec.
    pub spec: Revision,
    /// When its text was last seen to change; `None` if that was before it was first seen.
    pub edited_at: Option<Time>,
    /// When its action last changed, or the latest time at which it may have.
    pub switched_at: Time,
    /// Whether enforcement of the present text, or of none, began while it was watched.
    is_enforcing_this_text: bool,
    /// When its status was last written, on the hub's clock.
    pub status_written_at: Option<Time>,
}

/// A change of a policy's spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// The policy's `creationTimestamp`.
    pub created_at: Option<Time>,
    /// Its `generation`.
    pub generation: i64,
    /// When the change was written, or a later time, on the hub's clock.
    pub written_at: Option<Time>,
    /// The `resourceVersion` that first showed it.
    pub version: u64,
}

/// One template of a child policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// What it asks for.
    pub text: Text,
    /// The newest entry of its history.
    pub latest: Option<Entry>,
    /// Its first answer to its present text.
    pub text_answer: Option<Answer>,
    /// Its first answer to the child's present action.
    pub action_answer: Option<Answer>,
    /// Whether it has had an entry since it got its present text, whatever that entry's date.
    has_entry_since_edit: bool,
}

/// An entry of a template's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Tells it from the template's other entries.
    id: u64,
    /// When it was made, on the cluster's clock.
    pub at: Option<Time>,
    /// What it says.
    pub verdict: Verdict,
}

/// What an entry says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The cluster holds what the template asks for.
    Compliant,
    /// It reads Compliant under `ignorePending`, and has not been applied.
    PendingIgnored,
    /// Anything else.
    NonCompliant,
}

/// How a template answered a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// A new entry reached the hub at this time. It may have been on its way before the change, in which case the true
    /// answer follows within seconds.
    At(Time),
    /// The cluster turned compliant under enforcement of the present text.
    Remediated,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    remediation_action: Name,
    #[serde(rename = "policy-templates")]
    templates: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    compliant: Name,
    details: Vec<Option<Detail>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    template_meta: TemplateMeta,
    compliant: Name,
    history: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    name: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    event_name: String,
    last_timestamp: Option<Time>,
    message: String,
}

impl Revision {
    pub(super) fn read(metadata: &Meta) -> Revision {
        Revision {
            created_at: metadata.creation_timestamp,
            generation: metadata.generation,
            written_at: metadata.managed_fields.spec,
            version: metadata.version(),
        }
    }

    /// Whether both are the same generation of the same object.
    fn is(&self, other: &Revision) -> bool {
        (self.created_at, self.generation) == (other.created_at, other.generation)
    }
}

impl Detail {
    fn latest(&self) -> Option<Entry> {
        let Event { event_name, last_timestamp, message } = self.history.first()?;
        let verdict = match self.compliant.as_str() {
            "Compliant" if message.contains("ignorePending is true") => Verdict::PendingIgnored,
            "Compliant" => Verdict::Compliant,
            _ => Verdict::NonCompliant,
        };
        Some(Entry { id: digest([event_name, message]), at: *last_timestamp, verdict })
    }
}

impl Child {
    /// Goes by the name, `<root namespace>.<root name>`: the label does not always hold the namespace.
    pub(crate) fn read(parts: &Parts) -> Option<Child> {
        let meta = &parts.metadata;
        let (namespace, name) = meta.name.split_once('.')?;
        // A spec that cannot be read does not have the root's templates.
        let spec: Spec = parse_part("spec", parts.spec).unwrap_or_default();
        let templates = spec.templates.iter().map(|template| {
            let text = Text::read(&template["objectDefinition"]);
            Template { text, latest: None, text_answer: None, action_answer: None, has_entry_since_edit: false }
        });
        let child = Child {
            root: Key::new(namespace, name),
            unrendered: spec.templates.iter().any(has_failed_to_render),
            contents: parts.spec.and_then(|text| Contents::of_child(text.get(), &spec.templates)),
            wave: meta.annotations.get(labels::WAVE).cloned(),
            enforced: spec.remediation_action.eq_ignore_ascii_case("enforce"),
            compliant: false,
            violation: None,
            templates: templates.collect(),
            spec: Revision::default(),
            edited_at: None,
            switched_at: Time::MIN_UTC,
            is_enforcing_this_text: false,
            status_written_at: None,
        };
        Some(child.with_status(meta, parts.status))
    }

    /// Reads a child that has the name, annotations and spec of this one, which must not have been observed.
    pub fn with_status(mut self, meta: &Meta, status: Option<&RawValue>) -> Child {
        // A status that cannot be read has no answers.
        let status: Status = parse_part("status", status).unwrap_or_default();
        for (index, Template { text, latest, .. }) in self.templates.iter_mut().enumerate() {
            // Templates of different kinds may share a name, and then only their place tells them apart.
            let mut details = status.details.get(index).into_iter().chain(&status.details).flatten();
            *latest = details.find(|detail| detail.template_meta.name == text.name).and_then(Detail::latest);
        }
        let (compliant, status_written_at) = (status.compliant == "Compliant", meta.managed_fields.status);
        let failing = status.details.iter().flatten().filter(|detail| !compliant && detail.compliant != "Compliant");
        let violation = violation::read(failing.filter_map(|detail| Some(detail.history.first()?.message.as_str())));
        Child { compliant, violation, spec: Revision::read(meta), status_written_at, ..self }
    }

    /// Whether its cluster has reported on any of its templates.
    pub fn has_report(&self) -> bool {
        self.templates.iter().any(|template| template.latest.is_some())
    }

    /// Whether both ask the same of their clusters.
    pub fn has_text_of(&self, other: &Child) -> bool {
        self.digests().eq(other.digests())
    }

    /// The digests of its templates.
    pub fn digests(&self) -> impl Iterator<Item = u64> {
        self.templates.iter().map(|template| template.text.digest)
    }

    /// Works out which templates have answered, given the version that was seen before this one. A cache must call it
    /// on every version that it keeps: until then, none counts as having answered.
    pub fn observe(&mut self, before: Option<&Child>, now: Time) {
        let (spec_written_at, status_written_at) = (self.spec.written_at, self.status_written_at);
        let is_after_spec = |template: &Template| {
            let made_at = template.latest.and_then(|entry| entry.at);
            spec_written_at.is_some() && made_at.min(status_written_at) >= spec_written_at
        };
        let Some(before) = before else {
            self.switched_at = spec_written_at.map_or(now, |at| at.min(now));
            for template in &mut self.templates {
                let answer = status_written_at.filter(|_| is_after_spec(template)).map(|at| Answer::At(at.min(now)));
                (template.text_answer, template.action_answer) = (answer, answer);
            }
            return;
        };

        let (is_edited, is_switched) = (!self.has_text_of(before), self.enforced != before.enforced);
        if self.spec.is(&before.spec) {
            self.spec = before.spec;
        }
        self.edited_at = if is_edited { Some(now) } else { before.edited_at };
        self.switched_at = if is_switched { now } else { before.switched_at };
        self.is_enforcing_this_text = self.enforced && (is_switched || (before.is_enforcing_this_text && !is_edited));
        let has_turned = self.is_enforcing_this_text && self.compliant && !before.compliant;

        for template in &mut self.templates {
            let old = before.templates.iter().find(|old| old.text.digest == template.text.digest);
            let namesake = old.or_else(|| before.templates.iter().find(|old| old.text.name == template.text.name));
            let has_new_entry = template.latest.is_some() && template.latest != namesake.and_then(|old| old.latest);
            let is_after_spec = is_after_spec(template);
            // `earlier` is `None` if the change itself is new. A watch that has missed events may show it and a new
            // entry at once, and then only the clocks tell their order.
            let answer = |earlier: Option<Option<Answer>>| match earlier {
                // An entry that a cluster made while it was cut off can turn it too, and is older than the spec.
                Some(Some(_)) if has_turned && old.is_some_and(|old| old.action_answer.is_some()) => {
                    Some(Answer::Remediated)
                }
                _ if has_turned && is_after_spec && (has_new_entry || earlier.flatten().is_some()) => {
                    Some(Answer::Remediated)
                }
                Some(Some(answer)) => Some(answer),
                _ => (has_new_entry && (earlier.is_some() || is_after_spec)).then_some(Answer::At(now)),
            };
            // A cluster that was cut off sends its old entries first. One that is dated before the spec may be such an
            // entry, or come from a clock that is behind. The next one tells.
            let is_dated_before = template.latest.and_then(|it| it.at).map(|at| at + CLOCK_TOLERANCE) < spec_written_at;
            let is_backlog =
                is_dated_before && !old.is_some_and(|old| old.has_entry_since_edit || old.text_answer.is_some());
            template.has_entry_since_edit = old.is_some_and(|old| old.has_entry_since_edit || has_new_entry);
            template.text_answer = answer(old.map(|old| old.text_answer)).filter(|_| !is_backlog);
            template.action_answer = answer(old.filter(|_| !is_switched).map(|old| old.action_answer));
        }
    }

    /// Brings the times that it was seen at back to `now`, after the clock has stepped back.
    pub fn rewind(&mut self, now: Time) {
        let answers = self.templates.iter_mut().flat_map(|it| [&mut it.text_answer, &mut it.action_answer]).flatten();
        let answered = answers.filter_map(|answer| if let Answer::At(at) = answer { Some(at) } else { None });
        answered.chain(&mut self.edited_at).chain([&mut self.switched_at]).for_each(|at| *at = now.min(*at));
    }
}

#[cfg(test)]
mod tests;

//! A policy as one site has it: the objects that its templates became, and what their evaluations have found.

use std::{collections::BTreeMap, rc::Rc};

use chrono::{SubsecRound, TimeDelta};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};
use tranche_api::{Key, Name, Time, items};

use super::{
    child::{ChildPolicy, Status},
    content::{Action, Content, Template, raw},
};

/// How many entries of a template's history a status keeps.
const HISTORY: usize = 10;

/// What a site holds of one policy: for each template's name, the [demand](Template::demand) that it meets.
pub type Applied = BTreeMap<Name, u64>;

/// The site's copy of a child policy.
pub struct Replica {
    content: Rc<Content>,
    overridden: bool,
    objects: Vec<TemplateObject>,
    /// Whether its status has changed since the hub last got it.
    is_dirty: bool,
}

/// A ConfigurationPolicy, or whatever else a template holds.
struct TemplateObject {
    template: Rc<Template>,
    action: Action,
    generation: i64,
    /// The generation that was last evaluated, and when.
    evaluated: (i64, TimeDelta),
    /// When it is next evaluated, if that could find anything new.
    due: Option<TimeDelta>,
    verdict: Option<Verdict>,
    /// The newest entry first.
    history: Vec<Box<RawValue>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Compliant,
    NonCompliant,
    /// It waits for a dependency and has not been applied, but has `ignorePending`.
    IgnoredPending,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HistoryEntry<'a> {
    event_name: String,
    last_timestamp: Time,
    message: &'a str,
}

#[derive(Serialize)]
struct PolicyStatus<'a> {
    compliant: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Detail<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Detail<'a> {
    template_meta: TemplateMeta<'a>,
    compliant: &'static str,
    history: &'a [Box<RawValue>],
}

#[derive(Serialize)]
struct TemplateMeta<'a> {
    name: &'a str,
}

impl Replica {
    /// The copy of a child that is new to the site. A status that the child has already stands until a verdict changes.
    pub fn new(child: &ChildPolicy, now: TimeDelta) -> Replica {
        let mut replica =
            Replica { content: child.content.clone(), overridden: child.overridden, objects: vec![], is_dirty: false };
        replica.apply_templates(now);
        let Some(status) = &child.status else { return replica };
        let json: Value = serde_json::from_str(status.json.get()).unwrap_or_default();
        for object in &mut replica.objects {
            let mut details = items(&json["details"]).iter();
            let detail = details.find(|it| it["templateMeta"]["name"] == *object.template.name).unwrap_or(&json);
            object.verdict = Some(Verdict::of(detail["compliant"] == "Compliant"));
            object.history = items(&detail["history"]).iter().map(raw).collect();
            (object.evaluated, object.due) = ((object.generation, now), None);
        }
        replica
    }

    /// Takes in the child's spec. The templates that this changes are evaluated at `answer_at`.
    pub fn observe(&mut self, child: &ChildPolicy, answer_at: TimeDelta) {
        if !Rc::ptr_eq(&self.content, &child.content) || self.overridden != child.overridden {
            (self.content, self.overridden) = (child.content.clone(), child.overridden);
            self.apply_templates(answer_at);
        }
    }

    fn apply_templates(&mut self, answer_at: TimeDelta) {
        let mut old = std::mem::take(&mut self.objects);
        for template in &self.content.templates {
            let action = self.content.action_of(template, self.overridden);
            let kept = old.iter().position(|object| object.template.name == template.name);
            let mut object = kept.map_or_else(|| TemplateObject::new(template, action), |index| old.remove(index));
            if kept.is_none() || object.action != action || !object.template.has_spec_of(template) {
                object.generation += 1;
                object.evaluate_by(answer_at);
            } else if object.template.waits_for != template.waits_for {
                object.evaluate_by(answer_at);
            }
            (object.template, object.action) = (template.clone(), action);
            self.objects.push(object);
        }
        self.is_dirty |= !old.is_empty();
    }

    /// The templates that are due to be evaluated.
    pub fn due(&self, now: TimeDelta) -> Vec<Rc<Template>> {
        let due = self.objects.iter().filter(|object| object.due.is_some_and(|due| due <= now));
        due.map(|object| object.template.clone()).collect()
    }

    pub fn next_evaluation(&self) -> Option<TimeDelta> {
        self.objects.iter().filter_map(|object| object.due).min()
    }

    /// Evaluates a template, which the site meets or not, or with `None` has not applied. Returns whether that
    /// changed its verdict. `clock` is what the site's clock reads, and `violation` its own message for a violation.
    pub fn evaluate(
        &mut self,
        policy: &Key,
        name: &str,
        is_met: Option<bool>,
        violation: Option<&str>,
        now: TimeDelta,
        clock: Time,
    ) -> bool {
        let Some(object) = self.objects.iter_mut().find(|object| object.template.name == name) else { return false };
        let verdict = is_met.map_or(Verdict::IgnoredPending, Verdict::of);
        let is_changed = object.verdict.replace(verdict) != Some(verdict);
        if is_changed || (is_met.is_some() && object.evaluated.0 != object.generation) {
            // No two events have one name, even if no time has passed between them.
            let nanos = clock.timestamp_nanos_opt().unwrap_or_default() + object.history.len() as i64;
            let event_name = format!("{}.{}.{nanos:x}", policy.namespace, policy.name);
            let message = violation.filter(|_| verdict == Verdict::NonCompliant).unwrap_or(verdict.message());
            let entry = HistoryEntry { event_name, last_timestamp: clock.trunc_subsecs(0), message };
            object.history.insert(0, raw(&entry));
            object.history.truncate(HISTORY);
            self.is_dirty = true;
        }
        (object.evaluated, object.due) = ((object.generation, now), None);
        is_changed
    }

    /// Has each template look at the site again: after its `evaluationInterval`, or with none at `soon`.
    pub fn notice_change(&mut self, soon: TimeDelta) {
        for object in &mut self.objects {
            let interval = object.template.interval(object.verdict != Some(Verdict::NonCompliant));
            let (since, period) = (soon - object.evaluated.1, interval.map_or(0, |it| it.num_milliseconds()));
            let wait = (-since.num_milliseconds()).checked_rem_euclid(period).unwrap_or_default();
            if interval != Some(TimeDelta::MAX) {
                object.evaluate_by(soon + TimeDelta::milliseconds(if since.is_zero() { period } else { wait }));
            }
        }
    }

    /// Has these templates evaluated by then, whatever their intervals. Returns whether there are any.
    pub fn evaluate_by(&mut self, time: TimeDelta, which: impl Fn(&Template) -> bool) -> bool {
        let chosen = self.objects.iter_mut().filter(|object| which(&object.template));
        chosen.map(|object| object.evaluate_by(time)).count() > 0
    }

    /// Whether the site is to change anything for it.
    pub fn is_enforced(&self) -> bool {
        self.objects.iter().any(|object| self.enforces(object))
    }

    /// What an `InformOnly` template checks is taken to follow from the rest of an enforced policy.
    fn enforces(&self, object: &TemplateObject) -> bool {
        object.action == Action::Enforce || self.content.is_enforced(self.overridden)
    }

    /// The enforced templates that the site does not meet, as far as it has looked or is about to.
    pub fn unmet(&self, held: &Applied) -> impl Iterator<Item = &Template> {
        let knows = |it: &TemplateObject| it.verdict == Some(Verdict::NonCompliant) || it.evaluated.0 != it.generation;
        let enforced = self.objects.iter().filter(move |object| self.enforces(object) && knows(object));
        enforced.map(|object| &*object.template).filter(|template| !meets(held, template))
    }

    /// The verdict of the templates that have answered, if any has.
    pub fn is_compliant(&self) -> Option<bool> {
        self.objects.iter().filter_map(TemplateObject::is_compliant).reduce(|all, this| all && this)
    }

    /// The verdict of one template.
    pub fn verdict_of(&self, template: &str) -> Option<bool> {
        self.objects.iter().find(|object| object.template.name == template)?.is_compliant()
    }

    /// The child's status, if the hub has yet to get it.
    pub fn take_status(&mut self) -> Option<Status> {
        let compliant = self.is_compliant().filter(|_| self.is_dirty)?;
        self.is_dirty = false;
        let details = self.objects.iter().filter(|object| !object.template.name.is_empty()).filter_map(|object| {
            let template_meta = TemplateMeta { name: &object.template.name };
            Some(Detail { template_meta, compliant: compliance_text(object.is_compliant()?), history: &object.history })
        });
        Some(Status {
            compliant,
            json: raw(&PolicyStatus { compliant: compliance_text(compliant), details: details.collect() }).into(),
        })
    }

    /// The object that a template has become, by its kind in any case, and its name.
    pub fn object(&self, cluster: &str, kind: &str, name: &str) -> Option<Value> {
        let is_it = |it: &&TemplateObject| it.template.name == name && it.template.kind().eq_ignore_ascii_case(kind);
        let object = self.objects.iter().find(is_it).filter(|it| it.verdict != Some(Verdict::IgnoredPending))?;
        let status = |compliant| json!({ "compliant": compliance_text(compliant), "lastEvaluatedGeneration": object.evaluated.0 });
        let status = object.is_compliant().map_or(Value::Null, status);
        Some(object.template.object(cluster, object.action, object.generation, status))
    }
}

impl TemplateObject {
    fn new(template: &Rc<Template>, action: Action) -> TemplateObject {
        let (template, evaluated) = (template.clone(), (0, TimeDelta::zero()));
        TemplateObject { template, action, generation: 0, evaluated, due: None, verdict: None, history: vec![] }
    }

    fn evaluate_by(&mut self, time: TimeDelta) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    fn is_compliant(&self) -> Option<bool> {
        self.verdict.map(|verdict| verdict != Verdict::NonCompliant)
    }
}

impl Verdict {
    fn of(compliant: bool) -> Verdict {
        if compliant { Verdict::Compliant } else { Verdict::NonCompliant }
    }

    fn message(self) -> &'static str {
        match self {
            Verdict::Compliant => "Compliant; notification - objects found as specified",
            Verdict::NonCompliant => "NonCompliant; violation - objects not found as specified",
            Verdict::IgnoredPending => {
                "Compliant; Dependencies were not satisfied: 1 is still pending but ignorePending is true"
            }
        }
    }
}

/// Whether a site that holds this meets a template.
pub fn meets(held: &Applied, template: &Template) -> bool {
    held.get(&template.name) == Some(&template.demand)
}

/// What a site holds once it meets these templates.
pub fn demands<'a>(templates: impl IntoIterator<Item = &'a Template>) -> Applied {
    templates.into_iter().map(|template| (template.name.clone(), template.demand)).collect()
}

/// A compliance as OCM writes it.
pub fn compliance_text(compliant: bool) -> &'static str {
    if compliant { "Compliant" } else { "NonCompliant" }
}

//! Whether a cluster has shown that it holds the present text of a policy.
//!
//! A `Compliant` says nothing of the text that it is about. After an edit it stays for seconds on a healthy cluster,
//! and for good on one that is cut off. So it counts only if the child policy has the root's text, and each template
//! has answered since it got that text. This takes no request: the policies' watch shows it all.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Key, Name, Time,
    policy::{Answer, Child, Root, Template, Verdict},
};

use crate::hub::Hub;

/// How long an answer must stand before it is believed. A verdict on the text before may have been on its way during
/// the change. The true one follows within the 5 s that a cluster leaves between two evaluations.
pub(crate) const CONFIRMATION: TimeDelta = TimeDelta::seconds(10);

/// How a cluster stands with a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compliance {
    /// It holds the present text.
    Proven,
    /// It has answered the present text with Compliant, which counts from this time on.
    ProvenFrom(Time),
    /// It reads Compliant, and has not answered an edit that was seen at this time.
    Stale(Time),
    /// It reads Compliant, but the spec was written after that, before this process began. That may have been an edit.
    Unproven,
    /// Also pending, not yet reported, or with a root that is gone or has no list at all.
    NonCompliant,
    /// It has no child policy, though the root lists it.
    NoChild,
    /// It has no child policy, because a taint keeps it out of the policy's placement.
    Tainted,
    /// The policy is not bound to it.
    Unbound,
}

impl Compliance {
    /// Whether the verdict is Compliant, but may be about another text.
    pub fn is_in_doubt(self) -> bool {
        matches!(self, Compliance::ProvenFrom(_) | Compliance::Stale(_) | Compliance::Unproven)
    }

    /// Whether the policy binds the cluster, which has yet to show that it holds it.
    pub fn is_owed(self) -> bool {
        !matches!(self, Compliance::Proven | Compliance::Unbound)
    }
}

/// A root policy, looked up once to judge many clusters by.
#[derive(Clone, Copy)]
pub(crate) struct Policy<'a> {
    hub: &'a Hub,
    pub key: &'a Key,
    pub root: &'a Root,
    /// Whether its children are believed. If not, the root's status is.
    pub has_reports: bool,
}

impl Hub {
    pub(crate) fn policy(&self, key: &Key) -> Option<Policy<'_>> {
        let (key, root) = self.roots.get_key_value(key)?;
        Some(Policy { hub: self, key, root, has_reports: self.has_reports(key) })
    }
}

impl<'a> Policy<'a> {
    pub fn child(&self, cluster: &Name) -> Option<&'a Child> {
        self.hub.child(cluster, self.key)
    }

    /// Whether the propagator has given it to a cluster, as far as the hub shows.
    pub fn reaches(&self, cluster: &Name) -> bool {
        if self.has_reports { self.child(cluster).is_some() } else { self.root.says(cluster).is_some() }
    }

    pub fn compliance(&self, cluster: &Name, now: Time) -> Compliance {
        self.compliance_without(cluster, now, &[])
    }

    /// The same, if the templates at the places `excused` need no answer.
    pub fn compliance_without(&self, cluster: &Name, now: Time, excused: &[usize]) -> Compliance {
        let listed = self.root.says(cluster);
        let Some(child) = self.has_reports.then(|| self.child(cluster)).flatten() else {
            return match listed {
                Some(true) if !self.has_reports => Compliance::Proven,
                Some(false) if !self.has_reports => Compliance::NonCompliant,
                _ if self.hub.is_kept_out_by_taint(self.key, cluster) => Compliance::Tainted,
                Some(_) => Compliance::NoChild,
                None => Compliance::Unbound,
            };
        };
        let templates = || child.templates.iter().enumerate().filter(|(index, _)| !excused.contains(index));
        let is_failing = |template: &Template| template.latest.is_some_and(|it| it.verdict == Verdict::NonCompliant);
        // The overall verdicts cannot speak for a policy that an excused template is failing.
        let is_compliant = (child.compliant && listed != Some(false))
            || child.templates.iter().enumerate().any(|(index, it)| is_failing(it) && excused.contains(&index));
        if !is_compliant || templates().any(|(_, template)| is_failing(template)) {
            return Compliance::NonCompliant;
        }
        let unanswered = |edited_at: Option<Time>| edited_at.map_or(Compliance::Unproven, Compliance::Stale);
        if !self.is_propagated_to(child) {
            return unanswered(self.root.edited_at);
        }
        let answers = templates().map(|(index, template)| self.answered_from(child, index, template));
        match answers.into_iter().try_fold(Time::MIN_UTC, |latest, from| Some(latest.max(from?))) {
            Some(from) if from <= now => Compliance::Proven,
            Some(from) => Compliance::ProvenFrom(from),
            None => unanswered(child.edited_at),
        }
    }

    /// Whether a child has the root's present text. One that hub templates have made its own does if it was written
    /// after the root.
    pub fn is_propagated_to(&self, child: &Child) -> bool {
        let (texts, root) = (&self.root.definition.texts, &self.root.revision);
        let is_newer = (child.spec.written_at, child.spec.version) >= (root.written_at, root.version)
            || self.was_never_edited_for(child);
        texts.len() == child.templates.len()
            && (texts.iter().zip(&child.templates))
                .all(|(text, own)| text.digest == own.text.digest || (text.has_hub_template && is_newer))
    }

    /// Its templates that set an object which `later` sets otherwise, each with whether it sets nothing else.
    pub fn templates_overridden_by(self, later: Policy<'a>) -> Vec<(usize, bool)> {
        let [earlier, later] = [self, later].map(|policy| {
            let definition = &policy.root.definition;
            let settings = definition.contents.iter().flat_map(|contents| &contents.settings);
            settings.filter(|setting| definition.enforces(setting))
        });
        let is_whole = |template: usize| {
            let mut own = earlier.clone().filter(|setting| setting.template == template);
            own.all(|setting| later.clone().any(|other| setting.is_covered_by(other)))
        };
        let overridden = earlier.clone().filter(|setting| later.clone().any(|other| setting.is_overridden_by(other)));
        overridden.map(|setting| setting.template).dedup().map(|template| (template, is_whole(template))).collect()
    }

    fn was_never_edited_for(&self, child: &Child) -> bool {
        self.root.revision.generation == 1 && child.spec.created_at >= self.root.revision.created_at
    }

    /// From when on a template's newest entry is known to be about its present text; `None` if it is not.
    pub fn answered_from(&self, child: &Child, index: usize, template: &Template) -> Option<Time> {
        let entry = template.latest?;
        let is_rendered = self.root.definition.texts.get(index).is_none_or(|text| text.has_hub_template);
        let is_first_text = child.edited_at.is_none()
            && (child.spec.generation == 1 || (!is_rendered && self.was_never_edited_for(child)));
        // A cluster keeps its history while its child is deleted and made again, perhaps with another text.
        let is_about_this_child = child.spec.created_at.is_some() && entry.at >= child.spec.created_at;
        // A template that is pending is not on the cluster in any text, and says nothing when it is edited.
        if (is_first_text && is_about_this_child) || entry.verdict == Verdict::PendingIgnored {
            return Some(Time::MIN_UTC);
        }
        template.text_answer.map(confirmed_at)
    }
}

/// When an answer can be believed.
pub(crate) fn confirmed_at(answer: Answer) -> Time {
    match answer {
        Answer::At(time) => time + CONFIRMATION,
        Answer::Remediated => Time::MIN_UTC,
    }
}

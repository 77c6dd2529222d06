//! What a plugin did when it was asked, in the shape of golden files and of JSON output.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::Value;
use tranche_api::{Name, Time, condition::Truth, plugin::Finding};
use tranche_core::{
    answers::{self, Query, QueryInput, QueryResult, Reply},
    hook::{
        ActionVerdict, Call, Change, Claim, Component, Failure, Field, GateVerdict, Notice, Question, Remedy, Reported,
        Returned, Subject, WantedObject,
    },
    inspection::{self, Inspection},
    outside::HttpRequest,
    plugin::CallConfig,
};

/// All that counts of a plugin's calls. The same plugin and case always give the same.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transcript {
    /// One for each subject.
    pub answers: Vec<SubjectAnswer>,
    /// The Events that would be recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// The HTTP requests that would be sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<SentRequest>,
    /// Why it would hold the rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// The keys of the labels that it would have recorded as clusters start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_labels: Option<Vec<Name>>,
    /// When it wants to be asked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_again: Option<Time>,
}

/// The answer for a cluster, or for the rollout.
#[derive(Debug, Default, Serialize)]
pub struct SubjectAnswer {
    /// The cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Name>,
    /// The answer in a word, such as `allow`; `denied` or `error` if there is none that counts.
    pub verdict: &'static str,
    /// Why.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What else it holds.
    #[serde(flatten)]
    pub details: Details,
}

/// The parts of an answer that only some hooks and verdicts have.
#[derive(Debug, Default, Serialize)]
#[allow(missing_docs, reason = "docs/plugin-cli.md has them")]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<Name, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub neighbours: BTreeMap<Name, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<Name, Option<Name>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<Name, Option<Name>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<AskedObject>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<Name>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped: BTreeMap<Name, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<ReportedCondition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remedies: Vec<String>,
}

/// An object that an action asks for.
#[derive(Debug, Serialize)]
pub struct AskedObject {
    place: &'static str,
    keep: bool,
    manifest: Arc<Value>,
}

/// A condition that the plugin reports.
#[derive(Debug, Serialize)]
pub struct ReportedCondition {
    r#type: Name,
    status: Truth,
    reason: Name,
    message: String,
}

/// A Kubernetes Event.
#[derive(Debug, Serialize)]
#[allow(missing_docs)]
pub struct Event {
    pub r#type: &'static str,
    pub reason: Name,
    pub note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Name>,
}

/// An HTTP request, and what came of it.
#[derive(Debug, Serialize)]
#[allow(missing_docs)]
pub struct SentRequest {
    pub endpoint: Name,
    pub method: String,
    pub path: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// As JSON if it is that, or else as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// The reply's status, or why there was no reply.
    pub reply: Value,
}

impl Transcript {
    /// What the core makes of one call, as if its plugin were not in monitor mode, which would hide the answer.
    pub(crate) fn of(call: &Call, component: Arc<Component>, returned: Returned) -> Transcript {
        let (grants, limits, settings) = (call.grants.clone(), call.limits.clone(), call.settings.clone());
        let config = CallConfig { component, grants, limits, settings, monitor: false };
        let point = call.question.point();
        let query = |cluster, outcome| Query { plugin: call.plugin.clone(), point, cluster, outcome };
        let about = |Subject { cluster, state, outcome, key: _ }: &Subject| {
            (query(cluster.clone(), *outcome), QueryInput::State(state.clone()))
        };
        let mut transcript = Transcript::default();
        let queries = match &call.question {
            Question::Action(_, subjects) | Question::Gate(_, subjects) => subjects.iter().map(about).collect(),
            Question::Select(candidates) => vec![(query(None, None), QueryInput::Candidates(candidates.clone()))],
            Question::Validate | Question::Report => vec![(query(None, None), QueryInput::Nothing)],
            Question::Inspect => {
                transcript.add_inspection(&config, returned, call.now);
                return transcript;
            }
        };
        transcript.add_call(&config, &queries, returned);
        transcript
    }

    /// All of it but the requests. This is what a record keeps, and what a replay must give again.
    pub fn answer(&self) -> Value {
        let mut whole = serde_json::json!(self);
        whole.as_object_mut().map(|fields| fields.remove("requests"));
        whole
    }

    /// Adds what the core makes of a call that answers these queries.
    pub fn add_call(&mut self, config: &CallConfig, queries: &[(Query, QueryInput)], returned: Returned) {
        self.ask_again = self.ask_again.into_iter().chain(returned.ask_again).min();
        let checked = answers::check_call(config, queries, returned);
        let each = checked.each.unwrap_or_else(|failure| vec![Err(failure).into(); queries.len()]);
        let answer = |((query, _), result): (&(Query, _), _)| SubjectAnswer::of(query.cluster.clone(), result);
        self.answers.extend(queries.iter().zip(each).map(answer));
        self.hold = self.hold.take().or(checked.hold);
        self.record_labels = self.record_labels.take().or(checked.record_labels);
        self.events.extend(checked.notices.into_iter().map(Event::from));
    }

    /// Adds what the core makes of an inspection.
    pub fn add_inspection(&mut self, config: &CallConfig, returned: Returned, now: Time) {
        self.ask_again = self.ask_again.into_iter().chain(returned.ask_again).min();
        let inspection = inspection::check_call(config, returned, &[], now);
        self.events.extend(inspection.iter().flat_map(|found| found.notices.clone()).map(Event::from));
        self.answers.push(SubjectAnswer::inspected(inspection));
    }
}

impl SubjectAnswer {
    fn of(cluster: Option<Name>, QueryResult { reply, changes, objects, state }: QueryResult) -> SubjectAnswer {
        let objects = objects.into_iter().map(AskedObject::from).collect();
        let mut details = Details { state, objects, ..Details::default() };
        for Change { field, key, value } in changes {
            if field == Field::Label { &mut details.labels } else { &mut details.annotations }.insert(key, value);
        }
        let (verdict, reason) = reply.map_or_else(failed, |reply| details.take(reply));
        SubjectAnswer { cluster, verdict, reason, details }
    }

    fn inspected(inspection: Result<Inspection, Failure>) -> SubjectAnswer {
        let Inspection { findings, omitted, remedies, .. } = match inspection {
            Ok(inspection) => inspection,
            Err(failure) => return SubjectAnswer::of(None, Err(failure).into()),
        };
        let reason = if omitted > 0 { format!("{omitted} more findings are not kept") } else { String::new() };
        let details =
            Details { findings, remedies: remedies.iter().map(Remedy::describe).collect(), ..Details::default() };
        SubjectAnswer { cluster: None, verdict: "inspected", reason, details }
    }

    /// Whether the plugin gave no answer that counts. To wait, refuse or fail a subject is an answer.
    pub fn is_fault(&self) -> bool {
        [DENIED, ERROR].contains(&self.verdict)
    }

    /// Whether it is an answer that ends its subject.
    pub(crate) fn is_refusal(&self) -> bool {
        [REFUSE, FAILED].contains(&self.verdict)
    }
}

const DENIED: &str = "denied";
const ERROR: &str = "error";
const REFUSE: &str = "refuse";
const FAILED: &str = "failed";

fn failed(failure: Failure) -> (&'static str, String) {
    match failure {
        Failure::Denied(denial) => (DENIED, denial.to_string()),
        failure => (ERROR, format!("the plugin {failure}")),
    }
}

impl Details {
    /// Takes in a reply's details, and gives its verdict and reason.
    fn take(&mut self, reply: Reply) -> (&'static str, String) {
        let plain = |verdict| (verdict, String::new());
        match reply {
            Reply::Validate(problems) => {
                self.problems.extend(problems.iter().map(|problem| format!("{}: {}", problem.field, problem.message)));
                plain(if problems.is_empty() { "valid" } else { "invalid" })
            }
            Reply::Select(Ok(selection)) => {
                (self.clusters, self.dropped) = (selection.clusters, selection.dropped.into_iter().collect());
                plain("selected")
            }
            Reply::Select(Err(why)) | Reply::Gate(GateVerdict::Refuse(why)) => (REFUSE, why),
            Reply::Gate(GateVerdict::Allow(claims)) => {
                for Claim { key, limit, neighbours } in claims {
                    self.neighbours.extend(neighbours.map(|(label, value)| (key.clone(), format!("{label}={value}"))));
                    self.claims.insert(key, limit);
                }
                plain("allow")
            }
            Reply::Gate(GateVerdict::Wait(why, until)) => {
                self.until = until;
                ("wait", why)
            }
            Reply::Action(ActionVerdict::Done) => plain("done"),
            Reply::Action(ActionVerdict::Failed(why)) => (FAILED, why),
            Reply::Action(ActionVerdict::Again(at, why)) => {
                self.until = Some(at);
                ("again", why)
            }
            Reply::Report(conditions) => {
                self.conditions.extend(conditions.into_iter().map(ReportedCondition::from));
                plain("reported")
            }
        }
    }
}

impl From<WantedObject> for AskedObject {
    fn from(WantedObject { id, manifest, keep }: WantedObject) -> Self {
        AskedObject { place: if id.on_spoke { "spoke" } else { "hub" }, keep, manifest }
    }
}

impl From<Reported> for ReportedCondition {
    fn from(Reported { type_, status, reason, message }: Reported) -> Self {
        ReportedCondition { r#type: type_, status, reason, message }
    }
}

impl From<Notice> for Event {
    fn from(Notice { warning, reason, note, cluster }: Notice) -> Self {
        Event { r#type: if warning { "Warning" } else { "Normal" }, reason, note, cluster }
    }
}

impl SentRequest {
    /// A request, with its reply's status or why there was no reply.
    pub fn new(request: HttpRequest, status: Result<u16, String>) -> SentRequest {
        let HttpRequest { endpoint, method, path, headers, body } = request;
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let read = || serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
        let (body, reply) = ((!body.is_empty()).then(read), status.map_or_else(Value::from, Value::from));
        SentRequest { endpoint, method, path, headers, body, reply }
    }
}

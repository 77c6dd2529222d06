//! Makes a call so that it can be kept, and turns one that is kept into a PluginCall.

use std::sync::Arc;

use tranche_api::{
    Name, labels,
    plugin_call::{
        EXPIRES_ANNOTATION, FAULT_LABEL, PLUGIN_LABEL, PluginCall, PluginCallSpec, ROLLOUT_LABEL,
        ROLLOUT_NAMESPACE_LABEL,
    },
};
use tranche_core::{
    hook::{Call, Component, Failure, Read, Returned},
    outside::{Outside, sha256},
    text::{clip, rfc3339},
};
use tranche_sandbox::Sandbox;

use crate::{
    FORMAT, Fault, Recording,
    input::Input,
    recording::Part,
    retention::LIFETIME,
    tape::{Noted, Tape},
    transcript::Transcript,
};

/// The most bytes of a PluginCall's message, and the most clusters that it names. Its data has the rest.
const MAX_MESSAGE: usize = 512;
const MAX_CLUSTERS: usize = 20;

/// A call that failed or refused. It shares the call's snapshots, and has cost no encoding yet.
pub struct Capture {
    /// What went wrong.
    pub fault: Fault,
    call: Call,
    component: Arc<Component>,
    reads: Vec<Read>,
    timed_out: bool,
    noted: Noted,
    transcript: Transcript,
}

/// Makes a call as [`Sandbox::call`] does, and also captures it if it fails or refuses.
pub async fn call(sandbox: &Sandbox, call: Call, outside: Arc<dyn Outside>) -> (Returned, Option<Capture>) {
    let (component, tape) = (sandbox.component(&call.digest).map(Arc::new), Arc::new(Tape::new(outside)));
    let returned = sandbox.call(call.clone(), tape.clone()).await;
    // Neither is the plugin's doing, so no replay would give it.
    let Some(component) =
        component.filter(|_| !matches!(returned.answer, Err(Failure::NotLoaded | Failure::Outdated(_))))
    else {
        return (returned, None);
    };
    let transcript = Transcript::of(&call, component.clone(), returned.clone());
    let capture = Fault::of(&call, &transcript).map(|fault| Capture {
        fault,
        call,
        component,
        reads: returned.reads.clone(),
        timed_out: matches!(returned.answer, Err(Failure::Time(_))),
        noted: tape.take(),
        transcript,
    });
    (returned, capture)
}

impl Capture {
    /// The object to create. It blocks, for up to a second or so if the call read a large fleet.
    pub fn into_object(self) -> serde_json::Result<PluginCall> {
        let Capture { fault, call, component, reads, timed_out, noted, transcript } = self;
        let mut recording = Recording {
            format: FORMAT,
            component: (&*component).into(),
            answer: transcript.answer(),
            timed_out,
            cut: noted.is_cut().then_some(Part::Replies).into_iter().collect(),
            input: Input::of(&call, &reads)?,
            replies: noted.replies,
        };
        let data = recording.pack();
        let spec = PluginCallSpec {
            format: FORMAT,
            plugin: call.plugin,
            digest: call.digest,
            rollout: fault.rollout.as_ref().map(ToString::to_string).unwrap_or_default(),
            point: recording.point().name().into(),
            time: Some(call.now),
            verdict: fault.verdict.into(),
            message: clip(fault.message, MAX_MESSAGE),
            clusters: fault.clusters.into_iter().take(MAX_CLUSTERS).collect(),
            cut: if data.is_some() { recording.cut() } else { vec!["all"] }.into_iter().map(Name::from).collect(),
            data: data.unwrap_or_default(),
        };
        let rollout = fault.rollout.map(|key| [(ROLLOUT_NAMESPACE_LABEL, key.namespace), (ROLLOUT_LABEL, key.name)]);
        let labels = [(PLUGIN_LABEL, fault.plugin), (FAULT_LABEL, fault.signature)];
        let labels = labels.into_iter().chain(rollout.into_iter().flatten());
        let mut object = PluginCall { metadata: Default::default(), spec };
        object.metadata.generate_name = Some(label_value(&object.spec.plugin) + "-");
        object.metadata.labels = Some(labels.map(|(key, name)| (key.into(), label_value(&name))).collect());
        object.metadata.annotations = Some([(EXPIRES_ANNOTATION.into(), rfc3339(call.now + LIFETIME))].into());
        Ok(object)
    }
}

/// An object's name, which may be longer than a label's value. If so, it is cut and ends in a hash.
fn label_value(name: &str) -> String {
    const HASH: usize = 8;
    if name.len() <= labels::MAX_VALUE {
        return name.into();
    }
    let (start, hash) = (&name[..name.floor_char_boundary(labels::MAX_VALUE - HASH - 1)], sha256(name.as_bytes()));
    format!("{}-{}", start.trim_end_matches('.'), &hash[hash.len() - HASH..])
}

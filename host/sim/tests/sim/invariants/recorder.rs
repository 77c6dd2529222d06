//! Writes what the engine sent in one seed's run to `$TRANCHE_SIM_RECORD/FAMILY-SEED.txt`, to compare two builds.
//!
//! There is one line for each request as it reaches the API server, and for each call of a scripted plugin. No line
//! depends on a name in the code or on the order of a body's fields.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_core::hook::Call;
use tranche_engine::{Request, Verb};

use crate::support::*;

/// The default records nothing. The file is flushed on drop, so a run that panics leaves its record too.
#[derive(Default)]
pub struct Recorder(Option<BufWriter<File>>);

impl Recorder {
    pub fn from_env(family: &str, seed: u64) -> Recorder {
        Recorder(std::env::var_os("TRANCHE_SIM_RECORD").map(|folder| {
            fs::create_dir_all(&folder).unwrap();
            BufWriter::new(File::create(Path::new(&folder).join(format!("{family}-{seed}.txt"))).unwrap())
        }))
    }

    pub fn request(&mut self, now: TimeDelta, request: &Request) {
        self.write(now, || {
            let (verb, mut body) = match &request.verb {
                Verb::Get => ("get", Value::Null),
                Verb::Read => ("get-whole", Value::Null),
                Verb::Create(object) => ("create", object.clone()),
                Verb::Patch(patch) => ("patch", patch.clone()),
                Verb::PatchStatus(patch) => ("patch-status", patch.clone()),
                Verb::Save(save) => ("patch-status", save.patch()),
                Verb::Delete(uid) => ("delete", json!({ "preconditions": { "uid": uid } })),
            };
            body.sort_all_objects();
            format!("{verb} {} {} {body}", request.kind, request.key)
        });
    }

    pub fn call(&mut self, now: TimeDelta, call: &Call) {
        let clusters = subjects(call).iter().map(who);
        self.write(now, || format!("call {} {} {}", call.plugin, call.question.point().name(), clusters.format(",")));
    }

    fn write(&mut self, now: TimeDelta, line: impl FnOnce() -> String) {
        if let Some(file) = &mut self.0 {
            writeln!(file, "{:.3} {}", now.as_seconds_f64(), line()).unwrap();
        }
    }
}

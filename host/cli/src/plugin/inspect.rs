//! `tranche plugin inspect`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;
use serde_json::Value;
use tranche_api::plugin::Grants;
use tranche_author::Runner;
use tranche_core::hook::Point;

use super::{TextOrJson, component, print, printable_lines};

#[derive(clap::Args)]
pub struct Args {
    /// A component [default: a build of this folder]
    file: Option<PathBuf>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text)]
    output: TextOrJson,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Description<'a> {
    name: &'a str,
    version: &'a str,
    digest: &'a str,
    hooks: BTreeMap<&'static str, Vec<&'static str>>,
    batch_size: usize,
    grants: &'a Grants,
    settings_schema: &'a Option<Value>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runner = Runner::new(&component(args.file)?)?;
    let component = runner.component();
    let mut hooks = BTreeMap::<_, Vec<_>>::new();
    for point in &component.points {
        hooks.entry(hook(*point)).or_default().push(point.name());
    }
    let description = Description {
        name: &component.name,
        version: &component.version,
        digest: &component.digest,
        hooks,
        batch_size: component.batch_size,
        grants: &component.wants,
        settings_schema: &component.settings_schema,
    };
    print(&match args.output {
        TextOrJson::Text => printable_lines(&tranche_author::yaml(&description)),
        TextOrJson::Json => serde_json::to_string_pretty(&description)?,
    })
}

fn hook(point: Point) -> &'static str {
    match point {
        _ if point.is_gate() => "gate",
        _ if point.is_action() => "action",
        _ => point.name(),
    }
}

//! `tranche plugin revoke`.

use anyhow::Context;
use itertools::Itertools;
use serde::Serialize;
use tranche_api::{Name, plugin::RevocationSpec};
use tranche_core::operator::{LeftOpen, left_open};
use tranche_sim::text::some;

use crate::{
    run::HubArgs,
    show::{Output, printable},
    target::Session,
};

#[derive(clap::Args)]
#[command(after_help = "To take it back, delete the PluginRevocation.")]
pub struct Args {
    /// The component's digest, as a Plugin's status.digest gives it
    #[arg(value_parser = digest)]
    digest: Name,
    /// Let the rollouts that need it go on without it; otherwise they wait
    #[arg(long = "continue")]
    continue_rollouts: bool,
    /// Why
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    /// Name what it would leave open, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten, next_help_heading = "Hub")]
    hub: HubArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Revoked {
    /// The name of the PluginRevocation.
    name: Name,
    #[serde(flatten)]
    spec: RevocationSpec,
    dry_run: bool,
    /// The Plugins that serve it.
    plugins: Vec<Name>,
    rollouts: Vec<LeftOpen>,
}

fn digest(text: &str) -> Result<Name, &'static str> {
    tranche_net::is_sha256(text).then(|| text.into()).ok_or("a digest is sha256: and 64 lower-case hex digits")
}

pub fn run(Args { digest, continue_rollouts, reason, dry_run, output, hub }: Args) -> anyhow::Result<()> {
    let (session, spec) = (Session::open(&hub, None)?, RevocationSpec { digest, continue_rollouts, reason });
    // It is stopped first, so that what is read next is what it has left, and so that no failed read keeps it running.
    let name = session.runtime.block_on(session.client.revoke(&spec, dry_run));
    let name = name.context("cannot write the PluginRevocation, which the ClusterRole tranche-plugin-admin may")?;
    let unknown = format!("{} {}, but what it leaves open is unknown", spec.digest, verb(dry_run));
    let plugins = session.runtime.block_on(session.client.plugins_serving(&spec.digest)).context(unknown.clone())?;
    let cgus = session.list(true).context(unknown)?;
    let rollouts = cgus.iter().flat_map(|cgu| left_open(cgu, &spec.digest, &plugins)).collect();
    let revoked = Revoked { name, spec, dry_run, plugins, rollouts };
    output.print(&revoked, || revoked.lines().iter().map(|line| printable(line)).join("\n"))
}

fn verb(dry_run: bool) -> &'static str {
    if dry_run { "would be revoked" } else { "is revoked" }
}

impl Revoked {
    fn lines(&self) -> Vec<String> {
        let Revoked { name, spec, dry_run, plugins, rollouts } = self;
        let mut lines = vec![format!("{} {}, by the PluginRevocation {name}", spec.digest, verb(*dry_run))];
        lines.push(match (plugins.is_empty() && rollouts.is_empty(), spec.continue_rollouts) {
            (true, _) => {
                "No Plugin serves it and no rollout runs it: check that this is the digest that you mean".into()
            }
            (_, true) => "The rollouts that need it go on without it".into(),
            (_, false) => "The rollouts that need it wait: give its Plugin another component, or add --continue".into(),
        });
        lines.extend((!plugins.is_empty()).then(|| format!("Plugins that serve it: {}", some(plugins.iter()))));
        lines.extend(rollouts.iter().map(|LeftOpen { namespace, name, plugin, clusters }| {
            let clusters = if clusters.is_empty() { String::new() } else { format!(", and {}", some(clusters.iter())) };
            format!("{plugin} has not closed the rollout {namespace}/{name}{clusters}")
        }));
        lines
    }
}

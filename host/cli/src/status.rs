//! `tranche status`.

mod text;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tranche_api::{Name, campaign::StoredCampaign, steering::Verb};
use tranche_core::{
    hub::Hub,
    operator::{CampaignSummary, RolloutStatus, Summary},
    rollout::SiteStatus,
    steering::Requests,
};
use tranche_hub::{CguWatch, RequestError};

use crate::{
    campaign,
    show::{self, Output, WARNING, moment, paint, print, printable},
    target::{self, Reader, RolloutSource, Session, Snapshot, Subject},
};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(500);
/// How often a terminal is redrawn while nothing changes, so that its times stay true.
const TICK: Duration = Duration::from_secs(5);
const CLEAR: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(
    after_help = "Watching one rollout or campaign ends with it. Exit status: 0 if it succeeded, 1 if it did not."
)]
pub struct Args {
    /// The ClusterGroupUpgrade, or campaign/NAME [default: all in the namespace, a line each]
    #[arg(value_name = "CGU", value_parser = target::subject)]
    name: Option<Subject>,
    /// List the rollouts of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Keep showing each change
    #[arg(short, long, conflicts_with = "filename")]
    watch: bool,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    origin: RolloutSource,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A watch would retry in silence where this says at once what is wrong.
    let reader = args.origin.open()?;
    let campaigns = match &args.name {
        Some(Subject::Campaign(name)) => return args.show_campaign(&reader, name),
        None if !args.watch => reader.campaigns(args.all_namespaces),
        _ => vec![],
    };
    let read = if campaigns.is_empty() { Reader::rollouts } else { Reader::find };
    let seen = read(&reader, args.rollout(), args.all_namespaces)?;
    if !campaigns.is_empty() {
        return print(&args.with_campaigns(&seen, &campaigns)).map(|()| ExitCode::SUCCESS);
    } else if !args.watch {
        return print(&args.frame(&seen)).map(|()| ExitCode::SUCCESS);
    }
    let session = args.origin.scope.connect()?;
    session.runtime.block_on(args.follow(&session))
}

fn data(seen: &Snapshot) -> Value {
    show::rollout_data(&seen.summary, |site| site.status == SiteStatus::InFlight)
}

impl Args {
    fn rollout(&self) -> Option<&Name> {
        self.name.as_ref().and_then(Subject::rollout)
    }

    /// A line for each campaign, and one for each rollout.
    fn with_campaigns(&self, seen: &[Snapshot], campaigns: &[Arc<StoredCampaign>]) -> String {
        let cgus = seen.iter().map(|it| (it.cgu.metadata.key(), it.cgu.clone())).collect();
        let (hub, now) = (Hub { cgus, ..Hub::default() }, show::now());
        let all = campaigns.iter().map(|campaign| CampaignSummary::of(campaign, &hub, now)).collect_vec();
        let data = json!({ "items": seen.iter().map(data).collect_vec(), "campaigns": all.iter().map(campaign::data).collect_vec() });
        self.output.render(&data, || format!("{}\n\n{}", campaign::status::list(&all), text::list(seen)))
    }

    /// Shows a campaign, and with `--watch` reads it again at every tick until it has ended.
    fn show_campaign(&self, reader: &Reader, name: &Name) -> anyhow::Result<ExitCode> {
        let redraws = self.watch && self.output == Output::Text && io::stdout().is_terminal();
        let (mut seen, mut shown) = (reader.campaign(name, false)?, None);
        loop {
            let (summary, status) = (seen.summary(), &seen.campaign.status);
            let frame = self.output.render(&campaign::data(&summary), || campaign::status::detail(&summary, seen.at));
            if !self.watch {
                return print(&frame).map(|()| ExitCode::SUCCESS);
            } else if (redraws || shown.as_ref() != Some(status)) && draw(redraws, &frame).is_err() {
                return Ok(ExitCode::FAILURE);
            } else if status.completed_at.is_some() {
                return Ok(if summary.phase() == "succeeded" { ExitCode::SUCCESS } else { ExitCode::FAILURE });
            }
            shown = Some(status.clone());
            drop(summary);
            std::thread::sleep(TICK);
            match reader.campaign(name, false) {
                Ok(next) => seen = next,
                Err(error) if error.downcast_ref().is_some_and(|it: &RequestError| it.code == Some(404)) => {
                    return Err(error);
                }
                Err(error) => show::warn(&format!("lost the hub at {}: {error:#}", moment(show::now()))),
            }
        }
    }

    fn frame(&self, seen: &[Snapshot]) -> String {
        let is_saved = self.origin.filename.is_some();
        match seen {
            [one] if self.name.is_some() || (is_saved && self.output == Output::Text) => {
                self.output.render(&data(one), || text::detail(one, is_saved))
            }
            _ => self.output.render(&json!({ "items": seen.iter().map(data).collect::<Value>() }), || text::list(seen)),
        }
    }

    async fn follow(&self, session: &Session) -> anyhow::Result<ExitCode> {
        let mut watch = session.client.watch(&session.within(self.all_namespaces), self.rollout().map(Name::as_str));
        let redraws = self.output == Output::Text && io::stdout().is_terminal();
        let (mut shown, mut trouble) = (None, None);
        loop {
            if let Some(heard) = next_changes(&mut watch).await {
                trouble =
                    heard.err().map(|cause| printable(&format!("lost the hub at {}: {cause}", moment(show::now()))));
                // A terminal gets it under each frame, which would otherwise wipe it out.
                trouble.iter().for_each(|text| anstream::eprintln!("warning: {text}"));
            }
            let Some(cgus) = watch.cgus() else { continue };
            let cgus = cgus.cloned().collect_vec();
            // A failure is not the end if a retry has been asked for.
            let is_over = self.name.is_some() && cgus.iter().any(|cgu| Summary::has_ended(cgu));
            let retries = if is_over { session.requests(&[Verb::Retry], false).await } else { Requests::default() };
            let seen = cgus.into_iter().map(|cgu| Snapshot::live(cgu, &retries)).collect_vec();
            // An estimate moves with the time, which is no news.
            let news = seen.iter().map(|it| it.summary.clone()).update(|it| it.estimated_end = None).collect_vec();
            if let Some(name) = self.rollout().filter(|_| seen.is_empty()) {
                bail!("{name} was deleted");
            }
            if redraws || shown.as_ref() != Some(&news) {
                let below = match (self.output, redraws) {
                    (Output::Text, false) => "\n".into(),
                    (_, true) if let Some(text) = &trouble => format!("\n\n{}", paint(WARNING, text)),
                    _ => String::new(),
                };
                match draw(redraws, &(self.frame(&seen) + &below)) {
                    // With a name, 0 says that the rollout succeeded.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                        let is_unproven =
                            self.name.is_some() && news.iter().any(|it| it.phase != RolloutStatus::Succeeded);
                        return Ok(if is_unproven { ExitCode::FAILURE } else { ExitCode::SUCCESS });
                    }
                    drawn => drawn.context("cannot print")?,
                }
            }
            match news.first().filter(|_| self.name.is_some()).map(|summary| summary.phase) {
                Some(RolloutStatus::Succeeded) => return Ok(ExitCode::SUCCESS),
                Some(RolloutStatus::Failed) => return Ok(ExitCode::FAILURE),
                _ => shown = Some(news),
            }
        }
    }
}

/// How a frame's worth of changes ended; `None` if none came within a tick.
async fn next_changes(watch: &mut CguWatch) -> Option<anyhow::Result<()>> {
    let mut last = timeout_at(Instant::now() + TICK, watch.changed()).await.ok()?;
    let until = Instant::now() + FRAME;
    while let Ok(next) = timeout_at(until, watch.changed()).await {
        last = next;
    }
    Some(last.map_err(Into::into))
}

fn draw(afresh: bool, frame: &str) -> io::Result<()> {
    if afresh {
        // Not through anstream, which under NO_COLOR would drop this with the colours.
        write!(io::stdout(), "{CLEAR}")?;
    }
    writeln!(anstream::stdout(), "{frame}")
}

//! The process around the engine: its restarts, its clock, its requests and its plugin calls, and their faults.

use chrono::TimeDelta;
use tranche_api::{Kind, Time};
use tranche_core::hook::{Call, Failure, Returned};
use tranche_engine::{Config, Engine, Input, RequestError, Work};

use super::{
    Fault, Hub, Plugins, TraceEvent,
    admission::refusal,
    faults::FaultInjector,
    queue::{ProcessId, Scheduled},
    watches::{RecentEvents, Watches},
};

/// What a request does, as far as that decides which faults it can meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Create,
    Change,
}

/// An engine, and its link to the hub.
pub struct Controller {
    /// `None` while it is down.
    pub engine: Option<Engine>,
    pub process: ProcessId,
    /// Whether the engine has heard anything since it was last polled.
    is_dirty: bool,
    pub watches: Watches,
    pub recent: RecentEvents,
    /// How often it hears of child policies; zero means at once.
    pub report_period: TimeDelta,
    /// How far its clock is ahead of the hub's.
    skew: TimeDelta,
    pub plugins: Plugins,
    pub injector: FaultInjector,
    config: Config,
    /// The work last given out, in words.
    pub last_work: String,
}

impl Controller {
    pub fn new(plugins: Plugins, injector: FaultInjector, config: Config) -> Controller {
        let ((watches, recent, report_period, skew), last_work) = (Default::default(), "no work".into());
        Controller {
            engine: None,
            process: 0,
            is_dirty: false,
            watches,
            recent,
            report_period,
            skew,
            plugins,
            injector,
            config,
            last_work,
        }
    }

    /// Starts an engine that knows nothing, unless one is running.
    pub fn start(&mut self, hub: &mut Hub) {
        if self.engine.is_some() {
            return;
        }
        // A step looks at a whole rollout, so one for every few replies is too many on a large fleet. The least pace
        // that there is lets all the replies of an instant come in first, and shifts no time by as much as is shown.
        self.report_period = hub.report_period(hub.server.list(Kind::ManagedCluster).count());
        let is_large = !self.report_period.is_zero();
        self.engine =
            Some(Engine::new(Config { pace: TimeDelta::nanoseconds(is_large.into()), ..self.config.clone() }));
        Kind::WATCHED.iter().for_each(|kind| self.first_list(hub, *kind));
    }

    /// Kills the engine. Requests that it has sent still arrive.
    pub fn crash(&mut self, hub: &mut Hub, downtime: TimeDelta) {
        self.engine = None;
        self.process += 1;
        self.watches = Watches::default();
        hub.watch(vec![]);
        hub.queue.after(downtime, Scheduled::Start);
    }

    /// What its clock reads.
    pub fn time(&self, hub: &Hub) -> Time {
        hub.time().checked_add_signed(self.skew).unwrap_or(Time::MAX_UTC)
    }

    /// The real one never sleeps for long, and so sees a jump soon.
    pub fn jump_clock(&mut self, by: TimeDelta) {
        self.skew += by;
        self.is_dirty = true;
    }

    pub fn deliver(&mut self, hub: &Hub, process: ProcessId, input: Input) {
        let now = self.time(hub);
        if let Some(engine) = self.engine.as_mut().filter(|_| process == self.process) {
            engine.handle(now, input);
            self.is_dirty = true;
        }
    }

    /// When the engine must next be polled, as the time since zero.
    pub fn next_poll(&self, hub: &Hub) -> Option<TimeDelta> {
        let engine = self.engine.as_ref()?;
        if self.is_dirty { Some(hub.queue.now()) } else { engine.next_wake().map(|wake| wake - hub.zero - self.skew) }
    }

    /// Polls the engine, and starts the work that it gives out.
    pub fn poll(&mut self, hub: &mut Hub) {
        self.is_dirty = false;
        let now = self.time(hub);
        for work in self.engine.as_mut().map(|engine| engine.poll(now)).unwrap_or_default() {
            let (due, slowness) = match work {
                Work::Request(ticket, request) => {
                    self.last_work = format!("a request for {} {}", request.kind, request.key);
                    (Scheduled::Request(self.process, ticket, request), Fault::SlowRequest)
                }
                Work::Call(ticket, call) => {
                    self.last_work = format!("a call of plugin {}", call.plugin);
                    (Scheduled::Input(self.process, Input::Returned(ticket, self.call(hub, *call))), Fault::SlowHook)
                }
                Work::Load(ticket, spec, pin) => {
                    let loaded = self.plugins.load(&spec, pin.as_deref(), &hub.outside);
                    (Scheduled::Input(self.process, Input::Loaded(ticket, loaded)), Fault::SlowHook)
                }
                Work::Remedy(ticket, kind, key, patch) => {
                    self.last_work = format!("a remedy for {kind} {key}");
                    (Scheduled::Remedy(self.process, ticket, kind, key, patch), Fault::SlowRequest)
                }
                Work::Object(ticket, kind, key, verb) => {
                    self.last_work = format!("a request for {kind} {key}");
                    (Scheduled::Object(self.process, ticket, kind, key, verb), Fault::SlowRequest)
                }
                Work::LookUp(ticket, lookup) => {
                    hub.outside.set_time(hub.queue.now());
                    (
                        Scheduled::Input(self.process, Input::LookedUp(ticket, hub.outside.look_up(&lookup))),
                        Fault::SlowHook,
                    )
                }
                Work::Watch(reads) => {
                    hub.watch(reads).into_iter().for_each(|input| self.send_on_watch(hub, None, input));
                    continue;
                }
                // Other worlds may share the sandbox, and no call is ever under way.
                Work::Unload(_) | Work::Revoke(_) => continue,
            };
            let delay = self.injector.delay_by(hub, slowness);
            hub.queue.after(delay, due);
        }
    }

    /// Has the API server answer a request, unless a fault gets in the way. `tell` makes the engine's input of that.
    pub fn serve<T>(
        &mut self,
        hub: &mut Hub,
        (process, access): (ProcessId, Access),
        answer: impl FnOnce(&mut Hub) -> Result<T, RequestError>,
        tell: impl FnOnce(Result<T, RequestError>) -> Input,
    ) {
        let fault = self.injector.for_request(hub, access != Access::Read);
        let reply = match fault {
            Some(Fault::CrashBeforeWrite) => Err(no_reply()),
            Some(Fault::Conflict) if access != Access::Create => Err(refusal(409, "the object has been modified")),
            Some(Fault::Throttled) => Err(RequestError { retry_after: Some(1), ..refusal(429, "too many requests") }),
            Some(Fault::ServerError) => Err(refusal(500, "etcdserver: leader changed")),
            Some(Fault::LostReply) => answer(hub).and(Err(no_reply())),
            _ => answer(hub),
        };
        if matches!(fault, Some(Fault::CrashBeforeWrite | Fault::CrashAfterWrite)) {
            let downtime = self.injector.delay();
            self.crash(hub, downtime);
        }
        let delay = self.injector.delay_by(hub, Fault::SlowRequest);
        hub.queue.after(delay, Scheduled::Input(process, tell(reply)));
    }

    fn call(&mut self, hub: &mut Hub, call: Call) -> Returned {
        let cgu = call.cgu.as_ref().map(|cgu| cgu.metadata.key()).unwrap_or_default();
        let (plugin, point) = (call.plugin.clone(), call.question.point());
        let returned = if self.injector.injects(hub, Fault::PluginCrash) {
            Err(Failure::Crashed("a simulated fault".into())).into()
        } else {
            hub.outside.set_time(hub.queue.now());
            self.plugins.call(call, &hub.outside)
        };
        for exchange in hub.outside.take_exchanges() {
            hub.record(TraceEvent::Requested { cgu: cgu.clone(), plugin: plugin.clone(), exchange });
        }
        if let Err(failure) = &returned.answer {
            hub.record(TraceEvent::PluginFailed { cgu, plugin, point, failure: failure.clone() });
        }
        returned
    }
}

fn no_reply() -> RequestError {
    RequestError { code: None, message: "connection reset by peer".into(), retry_after: None }
}

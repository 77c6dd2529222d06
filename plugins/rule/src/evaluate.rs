//! Evaluates compiled expressions. Each thing is read when an expression first reaches it, and once in a call.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cel::{
    Context, Env, ExecutionError, FunctionContext, Value,
    common::{
        types::CelInt,
        value::{CowVal, Val},
    },
};
use chrono::DateTime;
use serde_json::{Map, Value as Json};
use tranche_sdk::{Time, spokes::Seen};

use crate::{
    compile::Expression,
    host::Host,
    library::{self, error},
    read::{self, Read},
    value,
};

/// What the expressions of one call can read.
pub struct Inputs {
    pub env: Arc<Env>,
    pub host: Arc<dyn Host>,
    pub params: Map<String, Json>,
    pub poll_millis: u64,
    pub variables: Vec<(String, Expression)>,
    pub reads: Vec<Read>,
    pub cache: Cache,
}

type Outcome = Result<Box<dyn Val>, ExecutionError>;

/// What each read gave, by its arguments.
#[derive(Default)]
pub struct Cache(Mutex<BTreeMap<(Read, Vec<String>), Outcome>>);

impl Cache {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<(Read, Vec<String>), Outcome>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The inputs, as they are for one site or for the rollout.
#[derive(Clone)]
pub struct Scope {
    inputs: Arc<Inputs>,
    site: Option<Arc<str>>,
    /// For what differs between sites.
    cache: Arc<Cache>,
}

/// The crate has this type, but not under a public name.
type Function =
    Box<dyn for<'c, 'v> Fn(&mut FunctionContext<'c, 'v>) -> Result<CowVal<'c, 'v>, ExecutionError> + Send + Sync>;

impl Scope {
    pub fn new(inputs: &Arc<Inputs>, site: Option<&str>) -> Scope {
        Scope { inputs: inputs.clone(), site: site.map(Arc::from), cache: Arc::default() }
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Value, ExecutionError> {
        let scope = self.clone();
        let reader: Function = Box::new(move |call| Ok(CowVal::Owned(scope.read(&call.args)?)));
        let mut context = Context::with_env(self.inputs.env.clone());
        context.add_function(read::FUNCTION, reader).map_err(error)?;
        context.resolve(&expression.tree)
    }

    fn read(&self, args: &[CowVal]) -> Outcome {
        let place = args[0].downcast_ref::<CelInt>().expect("the compiler gives a read its place");
        let read = self.inputs.reads[*place.inner() as usize];
        let args = args[1..].iter().map(|arg| library::text(arg).map(String::from));
        let key = (read, args.collect::<Result<Vec<_>, _>>()?);
        let cache = if self.is_of_site(read) { &self.cache } else { &self.inputs.cache };
        if let Some(known) = cache.lock().get(&key) {
            return known.clone();
        }
        // No lock is held here, since a variable makes reads of its own.
        let outcome = self.fetch(read, &key.1).and_then(|found| value::share(&found));
        cache.lock().insert(key, outcome.clone());
        outcome
    }

    fn is_of_site(&self, read: Read) -> bool {
        match read {
            Read::Variable(place) => {
                ["site", "spoke"].iter().any(|it| self.inputs.variables[place].1.uses.contains(it))
            }
            _ => matches!(read, Read::SiteName | Read::Site | Read::SteadySince | Read::SpokeGet),
        }
    }

    fn fetch(&self, read: Read, args: &[String]) -> Result<Value, ExecutionError> {
        let host = &self.inputs.host;
        let arg = |place: usize| args.get(place).map_or("", String::as_str);
        // Nothing tells the host when a read that failed would work.
        let failed = |why: tranche_sdk::Error| {
            self.poll();
            error(format!("cannot read {}: {why}", args.join(" ")))
        };
        Ok(match read {
            Read::Now => timestamp(self.poll()),
            Read::Params => value::from_json(self.inputs.params.clone().into()),
            Read::Rollout(part) => value::from_json(host.cgu(part).map_err(error)?.unwrap_or(Map::new().into())),
            Read::Progress => self.progress(),
            Read::SiteName => self.site()?.into(),
            Read::Site => self.cluster()?,
            Read::SteadySince => host.steady_since(self.site()?).map(timestamp).into(),
            Read::Variable(place) => self.variable(place)?,
            Read::HubGet => host.hub_get(arg(0), arg(1), arg(2)).map_err(failed)?.map(value::from_json).into(),
            Read::HubList => value::from_json(host.hub_list(arg(0), arg(1), arg(2)).map_err(failed)?.into()),
            Read::SpokeGet => match host.spoke_get(self.site()?, arg(0), arg(1), arg(2)).map_err(error)? {
                Seen::Found(object) => value::from_json(object),
                Seen::Absent => Value::Null,
                Seen::Pending => return Err(error(format!("the site has yet to send its {} {}", arg(0), arg(2)))),
                Seen::Failed(why) => return Err(error(format!("cannot read the site's {} {}: {why}", arg(0), arg(2)))),
            },
            Read::HttpGet => {
                self.poll();
                value::from_json(host.http_get(arg(0), arg(1)).map_err(failed)?)
            }
        })
    }

    /// Has the question asked again, and returns the time. A whole multiple lets a rule about hours turn on the hour.
    fn poll(&self) -> Time {
        let (now, period) = (self.inputs.host.now(), self.inputs.poll_millis);
        self.inputs.host.ask_again(Time { unix_millis: (now.unix_millis / period + 1) * period });
        now
    }

    fn site(&self) -> Result<&str, ExecutionError> {
        self.site.as_deref().ok_or_else(|| error("there is no site"))
    }

    fn cluster(&self) -> Result<Value, ExecutionError> {
        let cluster = self.inputs.host.cluster(self.site()?).ok_or_else(|| error("it has no ManagedCluster"))?;
        let texts = |pairs: Vec<(String, String)>| value::map(pairs.into_iter().map(|(key, text)| (key, text.into())));
        Ok(record([
            ("labels", texts(cluster.labels)),
            ("annotations", texts(cluster.annotations)),
            ("available", (cluster.available == Some(true)).into()),
        ]))
    }

    fn progress(&self) -> Value {
        let (progress, retries) = self.inputs.host.progress();
        let count = |count: u32| Value::Int(count.into());
        record([
            ("started", progress.started.into()),
            ("paused", progress.paused.into()),
            ("planned", count(progress.planned)),
            ("inFlight", count(progress.in_flight)),
            ("complete", count(progress.complete)),
            ("timedOut", count(progress.timed_out)),
            ("failed", count(progress.failed)),
            ("batch", count(progress.batch)),
            ("batches", count(progress.batches)),
            ("retries", count(retries)),
            ("batchDeadline", progress.batch_deadline.map(timestamp).into()),
            ("deadline", progress.deadline.map(timestamp).into()),
        ])
    }

    fn variable(&self, place: usize) -> Result<Value, ExecutionError> {
        let (name, expression) = &self.inputs.variables[place];
        self.evaluate(expression).map_err(|cause| match cause {
            // In any other form, `||` could pass over it.
            ExecutionError::IterationBudgetExceeded { .. } => cause,
            _ => error(format!("variables.{name}: {}", library::describe(&cause))),
        })
    }
}

fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    value::map(fields.into_iter().map(|(name, field)| (name.into(), field)))
}

fn timestamp(time: Time) -> Value {
    let time = DateTime::from_timestamp_millis(time.unix_millis.cast_signed());
    Value::Timestamp(time.expect("the host's times end with the year 9999").fixed_offset())
}

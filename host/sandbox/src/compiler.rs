//! Where components are compiled, and how many at once.
//!
//! Children run in three lanes, so that little waits behind a slow one and their memory still has a bound. Built-in
//! components have the first. Any other that is small tries the second, under a fraction of the limits. What is large,
//! or passes those, goes to the third.

mod child;
mod process;
mod turns;

use std::{
    env, io,
    path::PathBuf,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::{sync::Semaphore, task::spawn_blocking};
use wasmtime::{Engine, component::Component};

use self::turns::Turns;
use crate::{LoadError, answer::describe_error};

const BUILTINS_AT_ONCE: usize = 2;
/// The largest component that tries the lane of the small ones, and what the limits are divided by there.
const SMALL_BYTES: usize = 4 << 20;
const SMALL_TIME_DIVISOR: u64 = 12;
const SMALL_MEMORY_DIVISOR: u64 = 8;
/// What the limit on time is divided by to give a large component's turn.
const TURN_DIVISOR: u32 = 3;

/// Whether this program has called [`Compiler::init`].
static IS_OWN_COMPILER: AtomicBool = AtomicBool::new(false);

/// Where a sandbox compiles.
///
/// The default is a child of this program if it has called [`Compiler::init`], and otherwise this process.
#[derive(Clone, Debug)]
pub enum Compiler {
    /// In this process, with no limits. It suits tests, whose programs cannot be run as the child.
    InProcess,
    /// In a child process for each component.
    Child {
        /// A program that calls [`Compiler::init`], or `None` for this one. The code that it gives is run unchecked.
        program: Option<PathBuf>,
        /// What each child may use.
        limits: CompileLimits,
    },
}

/// What compiling one component may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompileLimits {
    /// CPU time, so that a busy machine is not held against a component.
    pub seconds: u64,
    /// The child's heap and other data. Only Linux enforces it.
    pub memory_mib: u64,
}

impl Default for CompileLimits {
    /// A component with a whole JavaScript or Python engine takes some 330 MiB, or 450 MiB under `ulimit -v`.
    fn default() -> CompileLimits {
        CompileLimits { seconds: 60, memory_mib: 512 }
    }
}

impl Default for Compiler {
    fn default() -> Compiler {
        match IS_OWN_COMPILER.load(Ordering::Relaxed) {
            true => Compiler::Child { program: None, limits: CompileLimits::default() },
            false => Compiler::InProcess,
        }
    }
}

impl Compiler {
    /// Makes this program its own compiler. Call it first in `main`.
    ///
    /// If this process is such a child, it compiles, and gives the code that `main` must exit with. Otherwise every
    /// sandbox of the process compiles in children from now on, by default.
    #[must_use]
    pub fn init() -> Option<ExitCode> {
        IS_OWN_COMPILER.store(true, Ordering::Relaxed);
        let mut args = env::args_os().skip(1);
        args.next().filter(|command| command == child::SUBCOMMAND).map(|_| child::main(args))
    }
}

/// Compiles for one sandbox.
pub struct Lanes {
    compiler: Compiler,
    builtin: Semaphore,
    small: Semaphore,
    large: Turns,
}

impl Lanes {
    pub fn new(compiler: Compiler) -> Lanes {
        Lanes { compiler, builtin: Semaphore::new(BUILTINS_AT_ONCE), small: Semaphore::new(1), large: Turns::new() }
    }

    pub async fn compile(&self, engine: &Engine, bytes: &[u8], is_builtin: bool) -> Result<Component, LoadError> {
        let Compiler::Child { program, limits } = &self.compiler else {
            let (engine, bytes) = (engine.clone(), bytes.to_vec());
            let compiled = spawn_blocking(move || Component::from_binary(&engine, &bytes)).await?;
            return compiled.map_err(|error| LoadError::Malformed(describe_error(&error)));
        };
        let program = program.clone().map_or_else(this_program, Ok).map_err(process::cannot_run)?;
        let compile = |limits| process::compile(&program, limits, engine, bytes);
        if is_builtin {
            let _place = self.builtin.acquire().await;
            return compile(*limits).await;
        }
        if bytes.len() <= SMALL_BYTES {
            let _place = self.small.acquire().await;
            let seconds = limits.seconds.div_ceil(SMALL_TIME_DIVISOR);
            match compile(CompileLimits { seconds, memory_mib: limits.memory_mib / SMALL_MEMORY_DIVISOR }).await {
                Err(LoadError::CompileTime(_) | LoadError::CompileMemory(_)) => {}
                compiled => return compiled,
            }
        }
        self.large.run(Duration::from_secs(limits.seconds) / TURN_DIVISOR, || compile(*limits)).await
    }
}

/// On Linux this is the running binary even once its file is replaced or deleted. Elsewhere it may be a later release,
/// whose code wasmtime refuses unless its version and settings are the same.
fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

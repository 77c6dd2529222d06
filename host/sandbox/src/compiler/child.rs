//! The child's side: `PROGRAM compile-component BYTES SECONDS MIB`.
//!
//! It reads a component of that length from its standard input, and writes the code to its standard output. The parent
//! keeps the input open, so its end means that the parent is gone. Linux's signal for that follows the thread that
//! started the child, and macOS has none.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    process::{self, ExitCode},
    thread,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::{Engine, OutOfMemory, Result, bail};

use crate::{answer::describe_error, engine};

pub const SUBCOMMAND: &str = "compile-component";

/// The exit codes that blame the component. The first comes with its cause on the standard error.
pub const MALFORMED: u8 = 10;
pub const OUT_OF_MEMORY: u8 = 11;
pub const TOO_MUCH_CODE: u8 = 12;

/// The compiled code and initial data of one component, which stay in memory while it is loaded.
pub const MAX_CODE_BYTES: usize = 128 << 20;
const WATCHER_STACK: usize = 64 << 10;

pub fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    compile(args).unwrap_or_else(|error| fail(1, &error))
}

/// An error here is no fault of the component.
fn compile(args: impl Iterator<Item = OsString>) -> Result<ExitCode> {
    let numbers: Option<Vec<u64>> = args.map(|arg| arg.to_str()?.parse().ok()).collect();
    let Some(&[length, seconds, memory_mib]) = numbers.as_deref() else {
        bail!("{SUBCOMMAND} is only for Tranche's own use");
    };
    let engine = Engine::new(&engine::config())?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length.try_into()?)?;
    if io::stdin().take(length).read_to_end(&mut bytes)? as u64 != length {
        bail!("the input ended early");
    }
    thread::Builder::new().stack_size(WATCHER_STACK).spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1)
    })?;
    // The signals that enforce the limits would dump a core.
    lower(Resource::Core, 0)?;
    lower(Resource::Cpu, seconds)?;
    if cfg!(target_os = "linux") {
        lower(Resource::Data, memory_mib.saturating_mul(1 << 20))?;
    }

    Ok(match engine.precompile_component(&bytes) {
        Ok(code) if code.len() > MAX_CODE_BYTES => TOO_MUCH_CODE.into(),
        Ok(code) => {
            io::stdout().write_all(&code)?;
            io::stdout().flush()?;
            ExitCode::SUCCESS
        }
        Err(error) if error.is::<OutOfMemory>() => OUT_OF_MEMORY.into(),
        Err(error) => fail(MALFORMED, &error),
    })
}

/// Sets the soft limit alone. At the hard limit on CPU time comes SIGKILL, which does not tell its cause.
fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    Ok(setrlimit(resource, Rlimit { current: Some(limit), ..getrlimit(resource) })?)
}

fn fail(code: u8, error: &wasmtime::Error) -> ExitCode {
    _ = writeln!(io::stderr(), "{}", describe_error(error));
    code.into()
}

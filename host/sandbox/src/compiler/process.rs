//! The parent's side: runs one child, and loads its code or says why there is none.

use std::{
    fmt::Display,
    fs::File,
    io,
    os::{fd::AsRawFd, unix::process::ExitStatusExt},
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Resource, Signal, getrlimit};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};
use wasmtime::{Engine, component::Component};

use super::{CompileLimits, child};
use crate::{LoadError, answer::printable};

/// A child that is stopped, or gets no CPU, is given up after this many times its limit in wall time.
const PATIENCE: u64 = 10;
const MAX_STDERR_BYTES: u64 = 4 << 10;
/// What Rust says before it aborts for lack of memory, and how it exits after a panic.
const ALLOCATION_FAILED: &str = "memory allocation of ";
const PANICKED: u8 = 101;
const CRASHES: [Signal; 3] = [Signal::ABORT, Signal::SEGV, Signal::ILL];

/// Dropping this kills the child.
pub async fn compile(
    program: &Path,
    limits: CompileLimits,
    engine: &Engine,
    bytes: &[u8],
) -> Result<Component, LoadError> {
    let limits = within_inherited(limits);
    let code = unnamed_file().map_err(cannot_run)?;
    let patience = limits.seconds.saturating_mul(PATIENCE);
    let ended = timeout(Duration::from_secs(patience), run(program, limits, bytes, &code)).await;
    let ended = ended.map_err(|_| cannot_run(format_args!("it did not finish within {patience} s")))?;
    let (status, said) = ended.map_err(|error| cannot_run(format_args!("{}: {error}", program.display())))?;
    if status.success() { load(engine, &code) } else { Err(failure(status, &said, limits)) }
}

pub fn cannot_run(cause: impl Display) -> LoadError {
    LoadError::Host(format!("the compiler could not run: {cause}"))
}

/// A lower `ulimit` holds for the child too, and is then the limit that an error names.
fn within_inherited(CompileLimits { seconds, memory_mib }: CompileLimits) -> CompileLimits {
    let inherited = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
    CompileLimits {
        // The inherited limit may also be the hard one, which must not be reached.
        seconds: seconds.min(inherited(Resource::Cpu).saturating_sub(1)).max(1),
        memory_mib: memory_mib.min(inherited(Resource::Data) >> 20),
    }
}

/// It needs no writable folder, nor one from which code may be run.
#[cfg(target_os = "linux")]
fn unnamed_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("plugin", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn unnamed_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// How the child ended, and what it said.
async fn run(program: &Path, limits: CompileLimits, bytes: &[u8], code: &File) -> io::Result<(ExitStatus, String)> {
    let numbers = [bytes.len() as u64, limits.seconds, limits.memory_mib].map(|number| number.to_string());
    let mut command = Command::new(program);
    command.arg0("tranche").arg(child::SUBCOMMAND).args(numbers).env("RUST_BACKTRACE", "0").kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(code.try_clone()?).stderr(Stdio::piped()).spawn()?;
    // The input stays open until the child has ended.
    let (mut stdin, stderr) = child.stdin.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    // The write fails only if the child ends early, and then its status says why.
    _ = stdin.write_all(bytes).await;
    let mut said = vec![];
    stderr.take(MAX_STDERR_BYTES).read_to_end(&mut said).await?;
    Ok((child.wait().await?, printable(String::from_utf8_lossy(&said).trim())))
}

fn failure(status: ExitStatus, said: &str, limits: CompileLimits) -> LoadError {
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    let signal = status.signal().and_then(Signal::from_named_raw);
    let has_crashed = code == Some(PANICKED) || signal.is_some_and(|signal| CRASHES.contains(&signal));
    let ending = if said.is_empty() { status.to_string() } else { format!("{status}: {said}") };
    match code {
        Some(child::MALFORMED) => LoadError::Malformed(said.into()),
        Some(child::OUT_OF_MEMORY) => LoadError::CompileMemory(limits.memory_mib),
        Some(child::TOO_MUCH_CODE) => LoadError::TooMuchCode(child::MAX_CODE_BYTES >> 20),
        _ if signal == Some(Signal::XCPU) => LoadError::CompileTime(limits.seconds),
        _ if has_crashed && said.contains(ALLOCATION_FAILED) => LoadError::CompileMemory(limits.memory_mib),
        _ if has_crashed => LoadError::Malformed(format!("the compiler crashed with {ending}")),
        _ => cannot_run(format_args!("it ended with {ending}")),
    }
}

/// Maps the file, so that the code is never copied, and its instances share its initial data.
#[allow(unsafe_code, reason = "wasmtime cannot check compiled code")]
fn load(engine: &Engine, code: &File) -> Result<Component, LoadError> {
    // SAFETY: The file holds what `precompile_component` gave in a child that has ended with success. It has no name,
    // and nothing writes to it again.
    let loaded = unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", code.as_raw_fd())) };
    loaded.map_err(|error| LoadError::Host(printable(&format!("its compiled code was refused: {error:#}"))))
}

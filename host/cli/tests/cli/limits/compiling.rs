//! Components are compiled by a child of the binary.

#[cfg(target_os = "linux")]
mod linux;

use std::{
    io::Write,
    process::{Command, Output, Stdio},
};

use tranche_sandbox::{CompileLimits, Compiler, Options, Sandbox};

const TRANCHE: &str = env!("CARGO_BIN_EXE_tranche");

/// A valid component of half a million empty functions, which would take minutes and gigabytes to compile.
fn costly() -> Vec<u8> {
    const FUNCTIONS: usize = 500_000;
    // LEB128, padded to five bytes.
    let number = |n: usize| [0, 7, 14, 21, 28].map(|shift| ((n >> shift) as u8 & 0x7f) | (u8::from(shift < 28) << 7));
    let section = |id: u8, body: &[u8]| [&[id][..], &number(body.len()), body].concat();
    let list = |id, count, item: &[u8]| section(id, &[&number(count)[..], &item.repeat(count)].concat());
    let (types, functions, code) =
        (list(1, 1, &[0x60, 0, 0]), list(3, FUNCTIONS, &[0]), list(10, FUNCTIONS, &[2, 0, 0xb]));
    let module = [b"\0asm\x01\0\0\0".to_vec(), types, functions, code].concat();
    [b"\0asm\x0d\0\x01\0".to_vec(), section(1, &module)].concat()
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

#[tokio::test]
async fn compiling_is_stopped_at_the_limit_on_time() {
    let limits = CompileLimits { seconds: 1, memory_mib: 8192 };
    let compiler = Compiler::Child { program: Some(TRANCHE.into()), limits };
    let sandbox = Sandbox::with(Options { compiler, ..Options::default() }).unwrap();
    let refusal = sandbox.describe(costly()).await.unwrap_err().to_string();
    assert_eq!(refusal, "compiling the component was stopped at the limit of 1 s of CPU time");
}

#[test]
fn the_compiler_ends_when_its_parent_is_gone() {
    let component = costly();
    let mut compiler = Command::new(TRANCHE);
    compiler.args(["compile-component", &component.len().to_string(), "60", "1024"]);
    let mut child = compiler.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A parent's death closes this pipe.
    child.stdin.take().unwrap().write_all(&component).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), said(&output).as_str()), (Some(1), ""));
}

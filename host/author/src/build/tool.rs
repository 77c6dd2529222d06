//! Runs other people's programs.

use std::{
    io::{self, ErrorKind},
    path::Path,
    process::{Command, Stdio},
};

use super::BuildError;

/// A program that a build needs.
pub struct Tool {
    pub program: &'static str,
    /// How to install it.
    pub remedy: &'static str,
}

impl Tool {
    /// Runs it in `folder`, and gives its standard output. Its standard error is shown only if it fails.
    pub fn output(
        &self,
        folder: &Path,
        set_up: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<String, BuildError> {
        let mut command = Command::new(self.program);
        command.current_dir(folder).stdin(Stdio::null());
        let output = set_up(&mut command).output().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => self.missing(),
            _ => BuildError::Io(self.program.into(), cause),
        })?;
        if !output.status.success() {
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            return Err(BuildError::Failed { tool: self.program.into(), status: output.status });
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
    }

    /// Runs it in `folder`. All that it prints goes to standard error, since standard output may be JSON.
    pub fn run(&self, folder: &Path, set_up: impl FnOnce(&mut Command) -> &mut Command) -> Result<(), BuildError> {
        self.output(folder, |command| set_up(command).stdout(io::stderr()).stderr(io::stderr())).map(drop)
    }

    fn missing(&self) -> BuildError {
        BuildError::Missing { what: self.program, remedy: self.remedy }
    }
}

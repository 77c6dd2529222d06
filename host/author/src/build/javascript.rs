//! JavaScript: jco puts the script and an engine into one component.

use std::path::Path;

use super::{BuildError, read, tool::Tool};

const NPM: Tool = Tool { program: "npm", remedy: "install Node.js 20 or later from https://nodejs.org" };

pub fn build(folder: &Path, output: &Path) -> Result<Vec<u8>, BuildError> {
    if !folder.join("node_modules").is_dir() {
        return Err(BuildError::Missing { what: "the folder node_modules", remedy: "run `npm install`" });
    }
    // The engine and its flags are the author's to choose, so they are in `package.json`.
    NPM.run(folder, |npm| npm.args(["run", "--silent", "componentize", "--", "--out"]).arg(output))?;
    read(output)
}

//! Copies the WIT and the sandbox, and grows both as a later release would.

use std::{env, fs, io, path::Path};

const HOOK: &str = "interface rollback { roll-back: func() -> u32; }";
const IMPORT: &str = "fleet-size: func() -> u32;";
const IMPORT_IN_HOST: &str = "fn fleet_size(&mut self) -> Result<u32> { Ok(self.call.fleet.all().count() as u32) }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (here, out) = (env::var("CARGO_MANIFEST_DIR")?, env::var("OUT_DIR")?);
    let sandbox = format!("{here}/../../host/sandbox");
    for folder in ["wit", "src"] {
        println!("cargo::rerun-if-changed={sandbox}/{folder}");
        copy(&Path::new(&sandbox).join(folder), &Path::new(&out).join(folder))?;
    }
    let edit = |file: &str, from: &str, to: &str| {
        let path = Path::new(&out).join(file);
        let text = fs::read_to_string(&path)?;
        assert!(text.contains(from), "{file} no longer has {from:?}");
        fs::write(path, text.replace(from, to))
    };
    let add = |file: &str, after: &str, text: &str| edit(file, after, &format!("{after} {text}"));

    add("wit/host.wit", "interface context {", IMPORT)?;
    add("wit/hooks.wit", "package tranche:plugin@0.1.2;", HOOK)?;
    add("wit/world.wit", "include base;", "export rollback;")?;
    add("src/host.rs", "impl context::Host for Host {", IMPORT_IN_HOST)?;
    edit(
        "src/component.rs",
        "pub struct Loaded",
        &format!("#[path = {:?}] mod rollback; pub struct Loaded", format!("{here}/src/rollback.rs")),
    )?;

    // What the copy needs to compile where it is.
    edit("src/bindings.rs", "\"wit\"", &format!("{:?}", format!("{out}/wit")))?;
    edit("src/source.rs", "../components", &format!("{sandbox}/components"))?;
    Ok(edit("src/lib.rs", "//!", "//")?)
}

/// Copies a folder, with the next version of the package.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        return fs::write(to, fs::read_to_string(from)?.replace("tranche:plugin@0.1.1", "tranche:plugin@0.1.2"));
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}

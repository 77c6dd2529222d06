//! Wraps the core module that rustc builds for a plugin as a component.

use std::{env, error::Error, fs, process::ExitCode};

use wit_component::ComponentEncoder;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [module, component] = arguments.as_slice() else {
        eprintln!("usage: tranche-componentize MODULE.wasm COMPONENT.wasm");
        return ExitCode::from(2);
    };
    if let Err(error) = wrap(module, component) {
        eprintln!("cannot make {component} from {module}: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn wrap(module: &str, component: &str) -> Result<(), Box<dyn Error>> {
    let bytes = ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()?;
    Ok(fs::write(component, bytes)?)
}

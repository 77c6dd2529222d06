//! Today's WIT holds all of the frozen one, and asks no more of a component.

use std::{collections::BTreeSet, fs, path::Path};

use wit_parser::{Resolve, Type, TypeDefKind, WorldKey};

use super::*;

/// All that a package offers to components, and all that it asks of them, each as a line with its types written out.
#[derive(Default)]
struct Contract {
    offers: BTreeSet<String>,
    /// Each with the world or interface that asks it.
    asks: BTreeSet<(String, String)>,
}

impl Contract {
    fn read(folder: impl AsRef<Path>) -> Contract {
        let (mut wit, mut contract) = (Resolve::default(), Contract::default());
        let (id, _) = wit.push_dir(folder).unwrap();
        let package = &wit.packages[id];
        let version = package.name.version.as_ref().unwrap();
        let series = format!("{}:{}@{}.{}", package.name.namespace, package.name.name, version.major, version.minor);
        contract.offers.insert(series);

        let unversioned = |key: &WorldKey| wit.name_world_key(key).split('@').next().unwrap().to_owned();
        let base = &wit.worlds[package.worlds["base"]];
        contract.offers.extend(base.imports.keys().map(|key| format!("base imports {}", unversioned(key))));
        contract.asks.extend(base.exports.keys().map(|key| ("base".into(), unversioned(key))));
        for (name, id) in &package.interfaces {
            let interface = &wit.interfaces[*id];
            let types =
                interface.types.iter().map(|(own, id)| format!("{name}.{own} = {}", spell(&wit, Type::Id(*id))));
            contract.offers.extend(types);
            for (own, function) in &interface.functions {
                let params = list(&wit, function.params.iter().map(|param| (param.name.as_str(), Some(param.ty))));
                let line =
                    format!("{name}.{own}: {:?}{params} -> {}", function.kind, list(&wit, [("", function.result)]));
                match base.imports.contains_key(&WorldKey::Interface(*id)) {
                    true => contract.offers.insert(line),
                    false => contract.asks.insert((name.clone(), line)),
                };
            }
        }
        contract
    }

    /// What would break a component that was built against this one.
    fn breaks(&self, later: &Contract) -> Vec<String> {
        let is_known = |asker: &String| self.asks.iter().any(|(known, _)| known == asker);
        let asks = self.asks.symmetric_difference(&later.asks).filter(|(asker, _)| is_known(asker));
        self.offers.difference(&later.offers).chain(asks.map(|(_, line)| line)).cloned().collect()
    }
}

fn spell(wit: &Resolve, type_: Type) -> String {
    let Type::Id(id) = type_ else { return format!("{type_:?}") };
    let kind = &wit.types[id].kind;
    let parts = match kind {
        TypeDefKind::Type(same) => return spell(wit, *same),
        TypeDefKind::Record(it) => list(wit, it.fields.iter().map(|field| (field.name.as_str(), Some(field.ty)))),
        TypeDefKind::Variant(it) => list(wit, it.cases.iter().map(|case| (case.name.as_str(), case.ty))),
        TypeDefKind::Enum(it) => list(wit, it.cases.iter().map(|case| (case.name.as_str(), None))),
        TypeDefKind::Tuple(it) => list(wit, it.types.iter().map(|part| ("", Some(*part)))),
        TypeDefKind::Result(it) => list(wit, [("ok", it.ok), ("err", it.err)]),
        TypeDefKind::List(part) | TypeDefKind::Option(part) => list(wit, [("", Some(*part))]),
        // The frozen package has no other kind, so its name alone tells it apart.
        _ => String::new(),
    };
    format!("{}{parts}", kind.as_str())
}

fn list<'a>(wit: &Resolve, parts: impl IntoIterator<Item = (&'a str, Option<Type>)>) -> String {
    let part =
        |(name, type_): (&str, Option<Type>)| format!("{name} {}", type_.map_or("_".into(), |it| spell(wit, it)));
    format!("({})", parts.into_iter().map(part).collect::<Vec<_>>().join(", "))
}

fn frozen() -> Contract {
    Contract::read(format!("{FROZEN}/wit"))
}

/// Whether the frozen WIT, with this edit, would break a component.
fn is_breaking(from: &str, to: &str) -> bool {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir_all(copy.path().join("deps/inspect")).unwrap();
    let mut is_edited = false;
    for file in ["hooks.wit", "host.wit", "reach.wit", "world.wit", "deps/inspect/inspect.wit"] {
        let text = fs::read_to_string(format!("{FROZEN}/wit/{file}")).unwrap();
        is_edited |= text.contains(from);
        fs::write(copy.path().join(file), text.replace(from, to)).unwrap();
    }
    assert!(is_edited, "no file has {from:?}");
    !frozen().breaks(&Contract::read(copy.path())).is_empty()
}

#[test]
fn todays_wit_breaks_no_component_of_the_frozen_one() {
    assert_eq!(frozen().breaks(&Contract::read(format!("{REPOSITORY}/wit"))), [""; 0]);
}

#[test]
fn a_change_to_what_is_published_is_caught() {
    for (from, to) in [
        ("record claim {", "record claim { weight: u32,"),
        ("limit: u32", "limit: u64"),
        ("debug, info", "info, debug"),
        ("absent,", "absent, stale,"),
        ("retries: func() -> u32;", ""),
        ("ask-again: func(at: time)", "ask-again: func(when: time)"),
        ("interface gate {", "interface gate { open: func();"),
        ("import log;", ""),
        ("export metadata;", "export metadata; export report;"),
        ("plugin@0.1.0", "plugin@0.2.0"),
    ] {
        assert!(is_breaking(from, to), "{from:?} to {to:?}");
    }
}

#[test]
fn growth_is_not_caught() {
    for (from, to) in [
        ("interface context {", "interface context { record size { sites: u32 } fleet-size: func() -> size;"),
        ("world base {", "interface rollback { roll-back: func(); } world base {"),
        ("world base {", "interface dice { roll: func(); } world base { import dice;"),
        ("plugin@0.1.0", "plugin@0.1.1"),
        ("record finding {", "record finding { weight: u32,"),
    ] {
        assert!(!is_breaking(from, to), "{from:?} to {to:?}");
    }
}

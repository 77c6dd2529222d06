//! The structure of `host/core` and `host/engine`: imports point one way, and a type's methods stay together.
//!
//! An import counts towards the file that defines the item. `mod` and `pub use` lines are no imports.

mod modules;

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
};

use itertools::Itertools;

use modules::Crate;

const MAX_FILES_PER_TYPE: usize = 3;

/// The shortest import cycle through each file that lies on one.
fn cycles(source: &Crate) -> Vec<String> {
    let imports = source.imports();
    let shortest_through = |start| {
        let (mut queue, mut seen) = (VecDeque::from([vec![start]]), vec![]);
        while let Some(route) = queue.pop_front() {
            for &next in imports[route[route.len() - 1]].keys() {
                if next == start {
                    return Some(route);
                } else if !seen.contains(&next) {
                    seen.push(next);
                    queue.push_back([route.as_slice(), &[next]].concat());
                }
            }
        }
        None
    };
    let cycles = imports.keys().copied().filter_map(shortest_through);
    let describe = |cycle: Vec<&str>| {
        let edges = cycle.iter().circular_tuple_windows();
        let edges = edges.map(|(from, to)| format!(" -> {to} ({})", imports[from][to].iter().join(", ")));
        format!("{}{}", cycle[0], edges.format(""))
    };
    cycles.unique_by(|cycle| cycle.iter().copied().sorted().collect_vec()).map(describe).collect()
}

/// The types that have inherent methods in too many files.
fn scattered_types(source: &Crate) -> Vec<String> {
    let scattered = source.impls().into_iter().filter(|(_, files)| files.len() > MAX_FILES_PER_TYPE);
    scattered.map(|((file, name), files)| format!("{name} of {file}: {}", files.iter().join(", "))).collect()
}

fn assert_none(what: &str, find: fn(&Crate) -> Vec<String>) {
    let found = ["core", "engine"].into_iter().flat_map(|name| {
        let read = |file: &str| fs::read_to_string(format!("{}/../{name}/src/{file}", env!("CARGO_MANIFEST_DIR"))).ok();
        find(&Crate::parse(&read)).into_iter().map(move |it| format!("host/{name}: {it}"))
    });
    let found = found.collect_vec();
    assert!(found.is_empty(), "{what}:\n{}", found.join("\n"));
}

#[test]
fn no_files_of_the_core_or_the_engine_import_each_other_in_a_cycle() {
    assert_none("import cycles", cycles);
}

#[test]
fn no_type_of_the_core_or_the_engine_has_methods_in_more_than_three_files() {
    assert_none("types with methods in too many files", scattered_types);
}

fn sample(files: &[(&str, &str)]) -> Crate {
    let files = BTreeMap::from_iter(files.iter().copied());
    Crate::parse(&|file| files.get(file).map(|text| text.to_string()))
}

/// The cycles of a crate in which `a.rs` imports `B`, and `b.rs` holds `code`.
fn cycles_with(code: &str) -> Vec<String> {
    cycles(&sample(&[
        ("lib.rs", "mod a; mod b; mod c; pub use a::A as Renamed;"),
        ("a.rs", "use crate::b::B; pub struct A(B);"),
        ("b.rs", &format!("pub struct B; {code}")),
        ("c.rs", "pub use crate::a::*; pub struct C;"),
    ]))
}

#[test]
fn every_way_to_name_an_item_is_an_import() {
    for code in [
        "use crate::a::A;",
        "use crate::{a::{A as Other}};",
        "use super::a::{self}; fn f(_: Vec<a::A>) {}",
        "use crate::a::*; fn f(_: A) {}",
        "fn f() { use crate::a::A; }",
        "fn f() { crate::a::A::new(); }",
        "fn f() { assert!(matches!(x, Some(&super::a::A(_)))); }",
        "fn f() { vec![Other { field: crate::a::A::new() }]; }",
        "mod inline { fn f(_: super::super::a::A) {} }",
        "use crate::Renamed;",
        "use crate::c::A;",
        "pub use crate::a::A; fn f(_: A) {}",
    ] {
        assert_eq!(cycles_with(code), ["a.rs -> b.rs (B) -> a.rs (A)"], "{code}");
    }
}

#[test]
fn tests_reexports_and_namesakes_are_no_imports() {
    for code in [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "#[cfg(test)] mod tests;",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) {} }",
        "pub use crate::a::A;",
        "pub use crate::a::A; fn f() { assert!(x.A); }",
        "use crate::c::C;",
        "use other::a::A;",
        "use crate::a::*; use other::A; fn f(_: A) {}",
    ] {
        assert_eq!(cycles_with(code), [""; 0], "{code}");
    }
}

#[test]
fn a_cycle_may_be_long_and_pass_through_a_parent() {
    let source = sample(&[
        ("lib.rs", "mod a; mod b;"),
        ("a.rs", "mod run; pub use run::run; pub struct A; fn f() { run() }"),
        ("a/run.rs", "pub fn run() { crate::b::g() }"),
        ("b/mod.rs", "pub fn g(_: crate::a::A) {}"),
    ]);
    assert_eq!(cycles(&source), ["a.rs -> a/run.rs (run) -> b/mod.rs (g) -> a.rs (A)"]);
}

#[test]
fn only_inherent_methods_of_the_same_type_count_towards_its_files() {
    let scattered_with = |code| {
        scattered_types(&sample(&[
            ("lib.rs", "mod a; mod b; mod c; struct T<'a>(&'a u8); impl T<'_> { fn f() {} }"),
            ("a.rs", "use crate::T; impl T<'_> { fn g() {} } impl T<'_> { fn h() {} }"),
            ("b.rs", "impl<'a> super::T<'a> { fn i() {} }"),
            ("c.rs", code),
        ]))
    };
    assert_eq!(
        scattered_with("use crate::T as U; impl U<'_> { fn j() {} }"),
        ["T of lib.rs: a.rs, b.rs, c.rs, lib.rs"]
    );
    for code in [
        "struct T; impl T { fn j() {} }",
        "impl Drop for crate::T<'_> { fn drop(&mut self) {} }",
        "#[cfg(test)] impl crate::T<'_> { fn j() {} }",
    ] {
        assert_eq!(scattered_with(code), [""; 0], "{code}");
    }
}

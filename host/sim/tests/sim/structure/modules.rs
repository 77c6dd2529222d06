//! Reads a crate's modules, and resolves each path in them to the file that defines the item.
//!
//! Code under `#[cfg(test)]` is left out. A `use` inside a function counts for its whole module. Types are not
//! inferred, so a method call is no import.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::{Attribute, ImplItem, Item, UseTree, Visibility, visit, visit::Visit};

/// The segments of a path. That of a module starts at the crate's root, which has none.
type Path = Vec<String>;

/// Gives the text of a file by its path below `src`.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
struct Module {
    file: String,
    /// The items that it defines, modules aside.
    items: BTreeSet<String>,
    /// What each `use` brings into scope: the name, or `*`, and the path.
    uses: Vec<(String, Path)>,
    /// The paths in its code, and in each `use` that is no re-export.
    paths: BTreeSet<Path>,
    /// The types to which it gives inherent methods.
    impls: Vec<Path>,
}

/// What a path leads to: a module, or an item in it.
#[derive(Clone)]
struct Target {
    module: Path,
    item: Option<String>,
}

#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Path, Module>,
}

impl Crate {
    pub fn parse(read: ReadFile) -> Crate {
        let mut parser = Parser { read, parsed: Crate::default(), current: vec![] };
        parser.parse_file();
        parser.parsed
    }

    /// For each file, the other files from which it imports, and the items that it takes from each.
    pub fn imports(&self) -> BTreeMap<&str, BTreeMap<&str, BTreeSet<String>>> {
        let mut imports = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (from, module) in &self.modules {
            let sources = imports.entry(module.file.as_str()).or_default();
            for (file, item) in module.paths.iter().flat_map(|path| self.definitions(from, path)) {
                if file != module.file {
                    sources.entry(file).or_default().insert(item);
                }
            }
        }
        imports
    }

    /// For each type, as its file and its name, the files that give it inherent methods.
    pub fn impls(&self) -> BTreeMap<(&str, String), BTreeSet<&str>> {
        let mut impls = BTreeMap::<_, BTreeSet<_>>::new();
        for (from, module) in &self.modules {
            for definition in module.impls.iter().flat_map(|path| self.definitions(from, path)) {
                impls.entry(definition).or_default().insert(module.file.as_str());
            }
        }
        impls
    }

    fn definitions(&self, from: &Path, path: &[String]) -> impl Iterator<Item = (&str, String)> {
        let targets = self.resolve(from, path, &mut vec![]).into_iter();
        targets.filter_map(|target| Some((self.modules[&target.module].file.as_str(), target.item?)))
    }

    /// A module and a function may share a name, so there may be several targets. A path into another crate has none.
    fn resolve(&self, from: &Path, path: &[String], pending: &mut Vec<(Path, String)>) -> Vec<Target> {
        let mut targets = vec![Target { module: from.clone(), item: None }];
        for segment in path {
            // What follows an item, such as a variant, belongs to that item.
            let Some(parent) = targets.iter().find(|target| target.item.is_none()) else { break };
            targets = self.look_up(&parent.module.clone(), segment, pending);
        }
        targets
    }

    /// `pending` holds the look-ups under way, since globs may lead back to them.
    fn look_up(&self, scope: &Path, name: &str, pending: &mut Vec<(Path, String)>) -> Vec<Target> {
        let module = |module: &[String]| Target { module: module.to_vec(), item: None };
        match name {
            "crate" => return vec![module(&[])],
            "self" => return vec![module(scope)],
            "super" => return vec![module(&scope[..scope.len() - 1])],
            _ => {}
        }
        let Module { items, uses, .. } = &self.modules[scope];
        let child = [scope.as_slice(), &[name.to_owned()]].concat();
        let mut targets = Vec::from_iter(self.modules.contains_key(&child).then(|| module(&child)));
        targets.extend(items.get(name).map(|item| Target { module: scope.clone(), item: Some(item.clone()) }));
        if pending.contains(&(scope.clone(), name.to_owned())) {
            return targets;
        }
        pending.push((scope.clone(), name.to_owned()));
        let used_as = |name| uses.iter().filter(move |(used, _)| used == name).map(|(_, path)| path);
        targets.extend(used_as(name).flat_map(|path| self.resolve(scope, path, pending)));
        if targets.is_empty() && used_as(name).next().is_none() {
            for glob in used_as("*") {
                for source in self.resolve(scope, glob, pending).iter().filter(|source| source.item.is_none()) {
                    targets.extend(self.look_up(&source.module, name, pending));
                }
            }
        }
        pending.pop();
        targets
    }
}

struct Parser<'a> {
    read: ReadFile<'a>,
    parsed: Crate,
    current: Path,
}

impl Parser<'_> {
    fn module(&mut self) -> &mut Module {
        self.parsed.modules.entry(self.current.clone()).or_default()
    }

    fn parse_file(&mut self) {
        let stem = if self.current.is_empty() { "lib".into() } else { self.current.join("/") };
        let mut files = [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter();
        let found = files.find_map(|file| Some(((self.read)(&file)?, file)));
        let (text, file) = found.unwrap_or_else(|| panic!("the module {stem} has no file"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.module().file = file;
        self.visit_file(&syntax);
    }

    fn add_use(&mut self, mut path: Path, tree: &UseTree, is_reexport: bool) {
        let (last, name) = match tree {
            UseTree::Path(it) => {
                return self.add_use([path, vec![it.ident.to_string()]].concat(), &it.tree, is_reexport);
            }
            UseTree::Group(it) => return it.items.iter().for_each(|it| self.add_use(path.clone(), it, is_reexport)),
            UseTree::Name(it) => (Some(&it.ident), None),
            UseTree::Rename(it) => (Some(&it.ident), Some(it.rename.to_string())),
            UseTree::Glob(_) => (None, Some("*".into())),
        };
        path.extend(last.filter(|last| *last != "self").map(ToString::to_string));
        if !is_reexport {
            self.module().paths.insert(path.clone());
        }
        self.module().uses.push((name.or(path.last().cloned()).unwrap(), path));
    }

    /// A macro's arguments have no grammar, so every run of names joined by `::` counts, unless it follows a dot.
    fn add_paths_in(&mut self, tokens: TokenStream) {
        let (mut path, mut punctuation) = (Path::new(), String::new());
        for token in tokens {
            match &token {
                TokenTree::Group(group) => self.add_paths_in(group.stream()),
                TokenTree::Ident(name) if punctuation != "." => {
                    if punctuation != "::" {
                        self.module().paths.insert(std::mem::take(&mut path));
                    }
                    path.push(name.to_string());
                }
                _ => {}
            }
            match token {
                TokenTree::Punct(it) if it.spacing() == Spacing::Joint => punctuation = it.to_string(),
                TokenTree::Punct(it) if it.as_char() == '.' || punctuation == ":" => punctuation.push(it.as_char()),
                _ => punctuation.clear(),
            }
        }
        self.module().paths.insert(path);
    }
}

impl Visit<'_> for Parser<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Mod(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            _ => panic!("{} has a kind of item that this test does not read", self.module().file),
        };
        if !is_test(attributes) {
            self.module().items.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let file = self.module().file.clone();
        self.current.push(module.ident.to_string());
        self.module().file = file;
        match &module.content {
            Some((_, items)) => items.iter().for_each(|item| self.visit_item(item)),
            None => self.parse_file(),
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(vec![], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let has_methods = item.items.iter().any(|it| matches!(it, ImplItem::Fn(it) if !is_test(&it.attrs)));
        if let (None, syn::Type::Path(type_), true) = (&item.trait_, &*item.self_ty, has_methods) {
            self.module().impls.push(segments(&type_.path));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module().paths.insert(segments(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_in(call.tokens.clone());
    }

    // The paths in these name no item.
    fn visit_attribute(&mut self, _: &Attribute) {}
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn segments(path: &syn::Path) -> Path {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

fn is_test(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|it| it.path().is_ident("cfg") && it.parse_args::<syn::Ident>().is_ok_and(|it| it == "test"))
}

//! Imports go one way: down the list of layers, and never in a circle among a folder's files.
//!
//! A path counts as a use of the file that defines its item, whatever re-exports lie between.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// The top-level modules. Each may use those in the rows below it, and none in its own row.
const LAYERS: &[&[&str]] = &[
    &["released"],
    &["cli"],
    &["shell", "export", "remote", "doctor", "cluster"],
    &["profile"],
    &["import"],
    &["resolve"],
    &["build"],
    &["realise"],
    &["store", "fetch", "catalog"],
    &["plan"],
    &["lock"],
    &["manifest"],
    &["recipes"],
    &["python"],
    &["archive"],
    &["binary"],
    &["os"],
    &["text"],
    &["names"],
    &["error"],
    &["report"],
    &["secret", "mutex"],
];

#[test]
fn a_module_uses_only_the_layers_below_it() {
    let source = Source::read();
    let row = |top: &str| LAYERS.iter().position(|row| row.contains(&top));
    let mut breaches = BTreeSet::new();
    for (place, module) in &source.0 {
        // The crate's root stands just below `released`.
        let own_row = place.first().map_or(Some(0), |top| row(top));
        if own_row.is_none() {
            breaches.insert(format!("`{}` is not in the list of layers", place[0]));
        }
        // The modules that a path passes through count too.
        let starts = module.paths.iter().flat_map(|path| (1..=path.len()).map(|end| &path[..end]));
        for target in starts.filter_map(|path| source.resolve(place, path, 0)) {
            let (Target::Module(used) | Target::ItemIn(used)) = target;
            let Some(top) = used.first().filter(|&top| Some(top) != place.first()) else {
                continue;
            };
            if row(top) <= own_row {
                breaches.insert(format!("{} uses `{top}`", module.file));
            }
        }
    }
    assert!(breaches.is_empty(), "\n{}", Vec::from_iter(breaches).join("\n"));
}

#[test]
fn the_files_of_a_folder_form_no_cycle() {
    let source = Source::read();
    let mut uses = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (place, module) in source.0.iter().filter(|(_, module)| module.has_code) {
        for path in &module.paths {
            if let Some(Target::ItemIn(used)) = source.resolve(place, path, 0)
                && used.first() == place.first()
                && source.0[&used].file != module.file
            {
                uses.entry(&module.file).or_default().insert(&source.0[&used].file);
            }
        }
    }
    let cycles: BTreeSet<_> = uses.keys().filter_map(|file| shortest_cycle(file, &uses)).collect();
    assert!(cycles.is_empty(), "\n{}", Vec::from_iter(cycles).join("\n"));
}

/// Describes the shortest way from `start` back to itself, in words that do not depend on `start`.
fn shortest_cycle(start: &str, uses: &BTreeMap<&str, BTreeSet<&str>>) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut routes = std::collections::VecDeque::from([vec![start]]);
    while let Some(mut route) = routes.pop_front() {
        for &next in uses.get(route.last()?).into_iter().flatten() {
            if next == start {
                let first = (0..route.len()).min_by_key(|&at| route[at])?;
                route.rotate_left(first);
                return Some(format!("{} -> {}", route.join(" -> "), route[0]));
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

type Segments = Vec<String>;

/// Every module that is not only for tests, by its path from the crate's root.
struct Source(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    file: String,
    /// Whether it does more than declare modules and re-export.
    has_code: bool,
    items: BTreeSet<String>,
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path that it writes, in a `use` or in code.
    paths: BTreeSet<Segments>,
}

enum Target {
    Module(Segments),
    ItemIn(Segments),
}

impl Source {
    fn read() -> Self {
        let mut source = Self(BTreeMap::new());
        source.add(Vec::new(), "lib.rs", &parse("lib.rs"));
        source
    }

    fn add(&mut self, place: Segments, file: &str, items: &[Item]) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items.iter().filter(|item| !is_for_tests(item)) {
            let Item::Mod(child) = item else {
                module.has_code |= !matches!(item, Item::Use(_));
                module.items.extend(name_of(item));
                module.visit_item(item);
                continue;
            };
            let place = [&place[..], &[child.ident.to_string()]].concat();
            if let Some((_, items)) = &child.content {
                self.add(place, file, items);
            } else {
                let files = [".rs", "/mod.rs"].map(|ending| place.join("/") + ending);
                let file = files.iter().find(|file| in_src(file).exists()).unwrap();
                self.add(place, file, &parse(file));
            }
        }
        self.0.insert(place, module);
    }

    /// What `path` means in the module at `place`. It is `None` for what this crate does not define.
    fn resolve(&self, place: &[String], path: &[String], depth: usize) -> Option<Target> {
        let mut place = place.to_vec();
        for (at, name) in path.iter().enumerate() {
            let child = [&place[..], std::slice::from_ref(name)].concat();
            place = match name.as_str() {
                "crate" => Vec::new(),
                "super" => place.split_last()?.1.to_vec(),
                "self" => place,
                // A function may have its module's name, but nothing follows a function.
                _ if at + 1 < path.len() && self.0.contains_key(&child) => child,
                _ => match self.find(&place, name, depth) {
                    Some(Target::Module(found)) => found,
                    Some(item) => return Some(item),
                    None if at == 0 || self.0[&place].imports.contains_key(name) => return None,
                    // A macro has defined it.
                    None => return Some(Target::ItemIn(place)),
                },
            };
        }
        Some(Target::Module(place))
    }

    fn find(&self, place: &[String], name: &str, depth: usize) -> Option<Target> {
        // This ends the search for a name that leads to itself, as in `use anyhow::anyhow`.
        const MAX_DEPTH: usize = 6;
        let module = self.0.get(place).filter(|_| depth < MAX_DEPTH)?;
        if module.items.contains(name) {
            return Some(Target::ItemIn(place.to_vec()));
        }
        if let Some(path) = module.imports.get(name) {
            return self.resolve(place, path, depth + 1);
        }
        let child = [place, &[name.into()]].concat();
        if self.0.contains_key(&child) {
            return Some(Target::Module(child));
        }
        module.globs.iter().find_map(|glob| match self.resolve(place, glob, depth + 1)? {
            Target::Module(other) => self.find(&other, name, depth + 1),
            Target::ItemIn(_) => None,
        })
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_public: bool) {
        let (name, alias) = match tree {
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_public);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.import(path.clone(), tree, is_public));
            }
            UseTree::Glob(_) => {
                // The one way up: `pub use crate::released::…::*` puts old items at their old paths.
                let is_front = self.file == "lib.rs" || self.file.ends_with("/mod.rs");
                let is_released = path.starts_with(&["crate".into(), "released".into()]);
                if !(is_public && is_front && is_released) {
                    self.paths.insert(path.clone());
                }
                return self.globs.push(path);
            }
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.imports.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree, matches!(item.vis, syn::Visibility::Public(_)));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|step| step.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// `pub(super)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// Finds the paths in the arguments of macros and attributes, which are not parsed.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        for token in tokens.clone() {
            match &token {
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    self.paths.insert(path.clone());
                }
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
            colons = if token.to_string() == ":" { colons + 1 } else { 0 };
        }
    }
}

fn in_src(file: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file)
}

fn parse(file: &str) -> Vec<Item> {
    syn::parse_file(&fs_err::read_to_string(in_src(file)).unwrap()).unwrap().items
}

fn is_for_tests(item: &Item) -> bool {
    let (Item::Mod(syn::ItemMod { attrs, .. })
    | Item::Use(syn::ItemUse { attrs, .. })
    | Item::Impl(syn::ItemImpl { attrs, .. })
    | Item::Fn(syn::ItemFn { attrs, .. })) = item
    else {
        return false;
    };
    let mut lists = attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

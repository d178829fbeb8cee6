//! The rules of the code's layout, which CONTRIBUTING.md explains.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{UseTree, visit::Visit};

/// Each crate under `shared/`, and the others that it may use.
const LAYERS: [(&str, &[&str]); 7] = [
    ("domain", &[]),
    ("catalog", &["domain"]),
    ("store", &["domain"]),
    ("channels", &["domain"]),
    ("core", &["domain", "catalog", "store"]),
    ("api", &["domain", "catalog", "core"]),
    ("lambda", &["domain", "catalog", "store", "channels", "core"]),
];

const MAX_FILES_OF_TYPE: usize = 4;

/// Stands for what `lib.rs` defines itself.
const ROOT: &str = "lib";

#[test]
fn crates_use_only_the_layers_below_them() {
    assert_eq!(fs::read_dir("../shared").unwrap().count(), LAYERS.len(), "a crate has no layer");
    for (name, allowed) in LAYERS {
        let manifest = fs::read_to_string(format!("../shared/{name}/Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let dependencies = manifest["dependencies"].as_table().unwrap().keys();
        for used in dependencies.filter_map(|it| it.strip_prefix("tocsin-")) {
            assert!(allowed.contains(&used), "`{name}` may not use `{used}`");
        }
    }
}

#[test]
fn no_crate_has_a_cycle_between_its_modules() {
    for root in crate_roots() {
        let mut uses = module_uses(&sources(&root));
        assert!(uses.values().any(|used| !used.is_empty()), "{root:?} was not understood");
        // What uses nothing that is left, or is used by nothing that is left, is on no cycle.
        let is_off_cycle = |uses: &Uses, module: &String| {
            uses[module].iter().all(|used| !uses.contains_key(used))
                || uses.values().all(|used| !used.contains(module))
        };
        while let Some(module) = uses.keys().find(|it| is_off_cycle(&uses, it)).cloned() {
            uses.remove(&module);
        }
        assert!(uses.is_empty(), "{root:?} has a cycle: {uses:?}");
    }
}

#[test]
fn no_type_has_its_methods_spread_over_many_files() {
    for root in crate_roots() {
        let sources = sources(&root);
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for source in &sources {
            for name in &source.implements {
                files.entry(name).or_default().push(source.module.join("/"));
            }
        }
        assert!(!files.is_empty(), "{root:?} was not understood");
        files.retain(|_, files| files.len() > MAX_FILES_OF_TYPE);
        assert!(files.is_empty(), "{root:?}: {files:?}");
    }
}

fn crate_roots() -> impl Iterator<Item = PathBuf> {
    let shared = LAYERS.into_iter().map(|(name, _)| format!("../shared/{name}/src"));
    shared.chain(["../cli/src".to_owned()]).map(PathBuf::from)
}

/// For each top-level module, the others that it names.
type Uses = BTreeMap<String, BTreeSet<String>>;

fn module_uses(sources: &[Source]) -> Uses {
    let top = |source: &Source| source.module.first().map_or(ROOT, |it| it).to_owned();
    let modules: BTreeSet<_> = sources.iter().map(top).collect();
    let root = sources.iter().find(|source| source.module.is_empty()).unwrap();
    // A name at the root is a module, something that `lib.rs` takes from one, or its own.
    let home = |name: &String| {
        let taken = root.paths.iter().chain(&root.exports).filter(|path| path.last() == Some(name));
        let mut candidates = [name].into_iter().chain(taken.flatten());
        candidates.find(|it| modules.contains(*it)).map_or(ROOT, |it| it).to_owned()
    };
    let mut uses = Uses::new();
    for source in sources {
        let exports = source.exports.iter().filter(|_| !source.module.is_empty());
        let named = source.paths.iter().chain(exports).filter_map(|path| {
            let ups = path.iter().take_while(|part| *part == "super").count();
            match path[0].as_str() {
                "crate" => path.get(1),
                "super" if ups == source.module.len() => path.get(ups),
                _ => Some(&path[0]).filter(|it| source.module.is_empty() && modules.contains(*it)),
            }
        });
        uses.entry(top(source))
            .or_default()
            .extend(named.map(home).filter(|it| *it != top(source)));
    }
    uses
}

/// What one file names and implements, outside its tests.
#[derive(Default)]
struct Source {
    module: Vec<String>,
    paths: Vec<Vec<String>>,
    /// The paths of its `pub use` lines.
    exports: Vec<Vec<String>>,
    /// The types that it has inherent methods for.
    implements: BTreeSet<String>,
}

fn sources(root: &Path) -> Vec<Source> {
    let mut folders = vec![root.to_owned()];
    let mut sources = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            if path.is_dir() {
                folders.push(path);
            } else if let Some(name) = name.strip_suffix(".rs").filter(|it| !it.ends_with("tests"))
            {
                let module = name.split('/').filter(|part| !["mod", "lib"].contains(part));
                let mut source =
                    Source { module: module.map(str::to_owned).collect(), ..Source::default() };
                source.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
                sources.push(source);
            }
        }
    }
    sources
}

impl Visit<'_> for Source {
    /// Only tests are written as modules within a file.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_private = matches!(item.vis, syn::Visibility::Inherited);
        let list = if is_private { &mut self.paths } else { &mut self.exports };
        list.extend(paths_of(&item.tree));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let parts: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
        self.paths.extend((parts.len() > 1).then_some(parts));
        syn::visit::visit_path(self, path);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(name)) = (&item.trait_, &*item.self_ty) {
            self.implements.insert(name.path.segments.last().unwrap().ident.to_string());
        }
        syn::visit::visit_item_impl(self, item);
    }
}

fn paths_of(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => {
            let below = paths_of(&path.tree).into_iter();
            below.map(|rest| [vec![path.ident.to_string()], rest].concat()).collect()
        }
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Glob(_) => vec![vec![]],
        UseTree::Group(group) => group.items.iter().flat_map(paths_of).collect(),
    }
}

//! Imports run one way: no file, and no top-level folder, depends on one that depends on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::PROJECT;

/// A module's path inside its crate. The crate's root has an empty path.
type Module = Vec<String>;
/// The modules that each module imports from.
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The folder `src` of every crate in the workspace.
fn source_folders() -> Vec<PathBuf> {
    let project = Path::new(PROJECT);
    let mut folders = vec![project.join("src")];
    for entry in fs::read_dir(project.join("crates")).unwrap() {
        folders.push(entry.unwrap().path().join("src"));
    }
    folders
}

/// Adds each module's source, without its tests, to `sources`.
fn read_modules(folder: &Path, parent: &[String], sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        if stem == "tests" {
            continue;
        }
        let mut module = parent.to_vec();
        if !["mod", "lib"].contains(&stem) {
            module.push(stem.into());
        }
        if path.is_dir() {
            read_modules(&path, &module, sources);
        } else {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            sources.insert(module, code.into());
        }
    }
}

/// Every path that the `use` statements at the top level of a file name.
fn imported_paths(source: &str) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    let mut offset = 0;
    for line in source.split_inclusive('\n') {
        let starts = ["use ", "pub use ", "pub(crate) use ", "pub(super) use "];
        if let Some(start) = starts.iter().find(|start| line.starts_with(*start)) {
            let (tree, _) = source[offset + start.len()..].split_once(';').unwrap();
            paths.extend(flatten(tree));
        }
        offset += line.len();
    }
    paths
}

/// The paths in a tree such as `a::{b, c::{d as e}}`, which may span lines.
fn flatten(tree: &str) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    // The path that leads to each open brace.
    let mut prefixes = vec![Vec::new()];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let text = piece.trim_end_matches(['{', '}', ',']);
        let mut path = prefixes.last().unwrap().clone();
        let without_alias = text.split_whitespace().next().unwrap_or_default();
        path.extend(without_alias.split_terminator("::"));
        if piece.ends_with('{') {
            prefixes.push(path);
        } else if !without_alias.is_empty() {
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// The module that `path` leads to from `importer`, or `None` if it leads to another crate.
fn resolve(path: &[&str], importer: &Module, sources: &BTreeMap<Module, String>) -> Option<Module> {
    let mut module = importer.clone();
    for (index, step) in path.iter().enumerate() {
        match *step {
            "crate" => module.clear(),
            "self" => {}
            "super" => module.truncate(module.len() - 1),
            name => {
                module.push(name.into());
                if !sources.contains_key(&module) {
                    module.pop();
                    return (index > 0).then_some(module);
                }
            }
        }
    }
    Some(module)
}

fn graph_of_files(folder: &Path) -> Graph {
    let mut sources = BTreeMap::new();
    read_modules(folder, &[], &mut sources);
    let mut graph = Graph::new();
    for (module, source) in &sources {
        for path in imported_paths(source) {
            if let Some(imported) = resolve(&path, module, &sources) {
                graph.entry(module.clone()).or_default().insert(imported);
            }
        }
    }
    graph
}

fn top_level(module: &Module) -> Module {
    module.iter().take(1).cloned().collect()
}

fn graph_of_folders(files: &Graph) -> Graph {
    let mut folders = Graph::new();
    for (module, imports) in files {
        if !module.is_empty() {
            let imported_folders = folders.entry(top_level(module)).or_default();
            imported_folders.extend(imports.iter().map(top_level));
        }
    }
    folders
}

/// A module that imports from no other module of the graph.
fn find_leaf(graph: &Graph) -> Option<Module> {
    for (module, imports) in graph {
        if !imports
            .iter()
            .any(|other| other != module && graph.contains_key(other))
        {
            return Some(module.clone());
        }
    }
    None
}

/// The modules that are in a circle, or that import from a module in a circle.
fn in_circles(mut graph: Graph) -> Vec<String> {
    while let Some(leaf) = find_leaf(&graph) {
        graph.remove(&leaf);
    }
    graph.keys().map(|module| module.join("::")).collect()
}

#[test]
fn there_is_no_import_circle() {
    let folders = source_folders();
    assert!(folders.contains(&Path::new(PROJECT).join("crates/core/src")));
    let mut circles = BTreeMap::new();
    for folder in folders {
        let files = graph_of_files(&folder);
        assert!(!files.is_empty(), "{}", folder.display());
        let modules = [in_circles(graph_of_folders(&files)), in_circles(files)].concat();
        if !modules.is_empty() {
            circles.insert(folder, modules);
        }
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_would_be_found() {
    let mut files = graph_of_files(&Path::new(PROJECT).join("crates/core/src"));
    files
        .entry(vec!["message".into()])
        .or_default()
        .insert(vec!["decide".into()]);
    assert!(in_circles(graph_of_folders(&files)).contains(&"message".into()));
    assert!(in_circles(files).contains(&"message".into()));
}

#[test]
fn imports_are_read_in_every_form_that_rustfmt_writes() {
    let source = "use a::b;\npub(crate) use crate::{\n    c::{self, D as E},\n    f,\n};\n";
    let paths: Vec<String> = imported_paths(source)
        .iter()
        .map(|path| path.join("::"))
        .collect();
    assert_eq!(paths, ["a::b", "crate::c::self", "crate::c::D", "crate::f"]);
}

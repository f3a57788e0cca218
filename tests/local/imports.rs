//! Imports run one way: no file, and no top-level folder, depends on one that depends on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::PROJECT;

type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// Each module's source, without its tests.
fn read_modules(folder: &Path, module: &[String], sources: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let own = if ["mod", "lib"].contains(&stem) {
            module.to_vec()
        } else {
            [module, &[stem.into()]].concat()
        };
        if path.is_dir() {
            read_modules(&path, &own, sources);
        } else if stem != "tests" {
            let text = fs::read_to_string(&path).unwrap();
            sources.insert(
                own,
                text.split("#[cfg(test)]\nmod tests").next().unwrap().into(),
            );
        }
    }
}

/// The paths in one `use`, of which rustfmt leaves at most one level in braces here.
fn paths(statement: &str) -> Vec<Vec<&str>> {
    let (stem, group) = statement.split_once('{').unwrap_or((statement, ""));
    let items = group.trim_end_matches('}').split(',');
    items
        .map(|item| {
            stem.split("::")
                .chain(item.split("::"))
                .map(str::trim)
                .filter(|part| !part.is_empty())
                .collect()
        })
        .collect()
}

fn graph(root: &str) -> Graph {
    let mut sources = BTreeMap::new();
    read_modules(&Path::new(PROJECT).join(root), &[], &mut sources);
    let mut graph = Graph::new();
    for (module, source) in &sources {
        let statements = source
            .split("\nuse ")
            .skip(1)
            .chain(source.split("\npub use ").skip(1));
        for path in statements.flat_map(|rest| paths(rest.split(';').next().unwrap())) {
            let mut target = match path[0] {
                "crate" => Vec::new(),
                "super" => module[..module.len() - 1].to_vec(),
                child => [&module[..], &[child.into()]].concat(),
            };
            if !sources.contains_key(&target) {
                continue;
            }
            target.extend(path[1..].iter().map(|part| (*part).to_owned()));
            while !sources.contains_key(&target) {
                target.pop();
            }
            graph.entry(module.clone()).or_default().insert(target);
        }
    }
    graph
}

/// What is left after taking away, again and again, the modules that import none of the rest.
fn in_circles(mut graph: Graph) -> Vec<String> {
    while let Some(leaf) = graph.iter().find(|(own, all)| {
        all.iter()
            .all(|other| other == *own || !graph.contains_key(other))
    }) {
        let leaf = leaf.0.clone();
        graph.remove(&leaf);
    }
    graph.keys().map(|module| module.join("::")).collect()
}

#[test]
fn there_is_no_import_circle() {
    for root in [
        "src",
        "crates/contract/src",
        "crates/core/src",
        "crates/launch/src",
        "crates/onepassword/src",
        "crates/restarter/src",
        "crates/runtime/src",
        "crates/webhook/src",
    ] {
        let files = graph(root);
        assert!(!files.is_empty(), "{root}");
        let mut folders = Graph::new();
        for (module, imports) in files.iter().filter(|(module, _)| !module.is_empty()) {
            let top = |module: &Module| module.iter().take(1).cloned().collect::<Module>();
            folders
                .entry(top(module))
                .or_default()
                .extend(imports.iter().map(top));
        }
        assert_eq!(
            [in_circles(files), in_circles(folders)],
            [[""; 0]; 2],
            "{root}"
        );
    }
}

#[test]
fn a_circle_would_be_found() {
    let mut files = graph("crates/core/src");
    files
        .entry(vec!["message".into()])
        .or_default()
        .insert(vec!["decide".into()]);
    assert!(in_circles(files).contains(&"message".into()));
}

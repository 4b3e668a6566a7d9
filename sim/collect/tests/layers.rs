//! The modules of this crate form layers, and none use each other in a circle.
//!
//! A module may name only its own children and the modules beside itself or beside one of its ancestors, never an item
//! of an ancestor. It is then enough that the modules within each folder have no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each may use only those before it.
const LAYERS: [&str; 9] = ["simd", "options", "output", "scope", "columns", "code", "models", "costs", "process"];

/// The names from the crate's root to a module.
type Module = Vec<String>;
/// From a module to those beside it that it, or anything within it, uses.
type Uses = BTreeMap<Module, BTreeSet<Module>>;

/// The code of each module, without its comments and the tests at its end.
fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = if name == "mod" || name == "lib" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else {
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|&line| line != "#[cfg(test)]");
            modules.insert(module, lines.flat_map(|line| line.split("//").take(1).chain([" "])).collect());
        }
    }
}

/// The paths in `code` that begin with `crate` or `super`. Of a group in braces, each member counts by its first name.
fn paths(code: &str) -> Vec<Vec<&str>> {
    let starts = ["crate::", "super::"].into_iter().flat_map(|root| code.match_indices(root));
    let starts = starts.map(|(start, _)| start).filter(|&start| !code[..start].ends_with("::"));
    let paths = starts.flat_map(|start| {
        let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
        let rest = code[start..].trim_start_matches(is_in_path);
        let names: Vec<_> = code[start..code.len() - rest.len()].split_terminator("::").collect();
        let Some(group) = rest.strip_prefix('{') else { return vec![names] };
        let members = group.split(';').next().unwrap().split(',').map(|it| it.split([':', '}']).next().unwrap().trim());
        members.filter(|member| !member.is_empty()).map(|member| [&names[..], &[member]].concat()).collect()
    });
    paths.collect()
}

fn uses(modules: &BTreeMap<Module, String>) -> Result<Uses, String> {
    let mut uses = Uses::new();
    for (module, code) in modules {
        for path in paths(code) {
            let mut target = module.clone();
            for &name in &path {
                match name {
                    "crate" => target.clear(),
                    "super" => _ = target.pop(),
                    name => target.push(name.to_owned()),
                }
            }
            let shared = module.iter().zip(&target).take_while(|(ours, theirs)| ours == theirs).count();
            if shared < module.len() {
                let beside = target.get(..=shared).filter(|beside| modules.contains_key(*beside));
                let beside = beside.ok_or_else(|| format!("{module:?} uses {}, of an ancestor", path.join("::")))?;
                uses.entry(module[..=shared].to_vec()).or_default().insert(beside.to_vec());
            }
        }
    }
    Ok(uses)
}

/// The modules that are in a circle, or that use one.
fn in_circles(mut uses: Uses) -> Vec<Module> {
    while let Some(free) = uses.iter().find(|(_, used)| used.iter().all(|it| !uses.contains_key(it))).map(|it| it.0) {
        uses.remove(&free.clone());
    }
    uses.into_keys().collect()
}

#[test]
fn modules_form_layers_with_no_circle() {
    let mut modules = BTreeMap::new();
    read_modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut modules);
    let uses = uses(&modules).unwrap();
    assert!(uses[&vec!["process".to_owned()]].contains(&vec!["costs".to_owned()]));

    let rank = |module: &Module| LAYERS.iter().position(|&layer| layer == module[0]).expect("a known layer");
    for (module, used) in uses.iter().filter(|(module, _)| module.len() == 1) {
        assert!(used.iter().all(|used| rank(used) < rank(module)), "{module:?} uses {used:?}");
    }
    assert_eq!(in_circles(uses), [] as [Module; 0]);
}

#[test]
fn a_circle_is_noticed() {
    let check = |last: &str| {
        let files = [("a", ""), ("a/b", "use super::{c, d};"), ("a/c", "fn f() { crate::a::d::g() }"), ("a/d", last)];
        let modules = files.map(|(path, code)| (path.split('/').map(String::from).collect(), code.to_owned()));
        uses(&modules.into()).map(|uses| in_circles(uses).len())
    };
    assert_eq!(check(""), Ok(0));
    assert_eq!(check("use super::b::Item;"), Ok(3));
    assert!(check("use super::Item;").is_err());
}

//! Joins the page's modules into one script, so that building rgrind needs no JavaScript tools.

macro_rules! page_files {
    ($($path:literal)*) => { &[$(include_str!(concat!("page/", $path))),*] };
}

pub const STYLES: &[&str] = page_files!("style/frame.css" "style/table.css" "style/drawings.css");

/// Each comes after those that it imports.
const MODULES: &[&str] = page_files!(
    "core/dom.js" "core/state.js" "core/format.js" "core/names.js" "core/embedded.js"
    "model/costs.js" "model/graph.js" "model/stacks.js" "model/estimate.js" "model/selection.js" "model/layers.js"
    "widgets/table.js" "widgets/columns.js" "widgets/controls.js" "widgets/keyboard.js" "widgets/shell.js"
    "widgets/groups.js" "widgets/listing.js" "widgets/plot.js"
    "views/about.js" "views/assembly.js" "views/callgraph.js" "views/calls.js" "views/cycles.js" "views/data.js"
    "views/events.js" "views/flame.js" "views/flat.js" "views/heap.js" "views/parts.js" "views/processes.js" "views/reach.js" "views/source.js"
    "views/sharing.js" "views/stack.js" "views/timeline.js" "views/treemap.js"
    "comparison/changes.js" "comparison/calls.js" "comparison/events.js" "comparison/functions.js"
    "comparison/lines.js" "comparison/page.js"
    "profile.js" "main.js"
);

/// Each module becomes a block that takes its imports from, and adds its exports to, one shared object.
///
/// This understands what the formatter writes: `import { .. } from ".."` and `export` before a declaration.
pub fn bundle() -> String {
    let mut script = String::from("\"use strict\";\nconst exported = {};\n");
    for module in MODULES {
        script.push_str("{\n");
        for line in module.lines().filter(|line| !is_comment(line)) {
            script.push_str(&translate(line));
            script.push('\n');
        }
        script += &format!("Object.assign(exported, {{ {} }});\n}}\n", exports(module).collect::<Vec<_>>().join(", "));
    }
    script
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with("//")
}

fn translate(line: &str) -> String {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let line = line.strip_prefix("import {").map_or_else(|| line.to_owned(), |names| format!("const {{{names}"));
    match line.split_once("} from \"") {
        Some((names, _)) if line.ends_with(';') => format!("{names}}} = exported;"),
        _ => line,
    }
}

fn exports(module: &str) -> impl Iterator<Item = &str> {
    let declarations = module.lines().filter_map(|line| line.strip_prefix("export "));
    declarations.filter_map(|declaration| declaration.trim_start_matches("async ").split([' ', '(']).nth(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn every_import_is_exported_once_by_an_earlier_module() {
        let mut known = HashSet::new();
        for module in MODULES {
            for import in module.split("\nimport {").skip(1) {
                let names = import.split('}').next().unwrap().split(',').map(str::trim);
                names.filter(|name| !name.is_empty()).for_each(|name| assert!(known.contains(name), "{name}"));
            }
            exports(module).for_each(|name| assert!(known.insert(name), "{name} is exported twice"));
        }
    }

    #[test]
    fn the_script_cannot_end_its_element_or_load_anything() {
        let script = bundle();
        assert!(!script.contains("</script") && !script.contains("<!--"));
        assert!(!script.lines().any(|line| line.starts_with("import") || line.starts_with("export")));
    }
}

//! Which programs are followed through `exec`.

use crate::options::ChildArgs;
use callgraph::Pattern;
use std::ffi::{OsStr, OsString};
use std::path::Path;

pub fn follows(options: &ChildArgs, program: &Path, arguments: &[OsString]) -> bool {
    let listed = |patterns: &Option<String>, text: &OsStr| {
        let mut patterns = patterns.iter().flat_map(|list| list.split(',')).filter(|pattern| !pattern.is_empty());
        patterns.any(|pattern| Pattern::new(pattern).fits(&text.to_string_lossy()))
    };
    options.trace_children
        && !listed(&options.trace_children_skip, program.as_os_str())
        && !arguments.iter().skip(1).any(|argument| listed(&options.trace_children_skip_by_arg, argument))
}

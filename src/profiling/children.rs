//! Which programs are followed through `exec`.

use crate::options::ChildArgs;
use std::ffi::{OsStr, OsString};
use std::path::Path;

pub fn follows(options: &ChildArgs, program: &Path, arguments: &[OsString]) -> bool {
    let listed = |patterns: &Option<String>, text: &OsStr| {
        let mut patterns = patterns.iter().flat_map(|list| list.split(',')).filter(|pattern| !pattern.is_empty());
        patterns.any(|pattern| wildcard_match(pattern, &text.to_string_lossy()))
    };
    options.trace_children
        && !listed(&options.trace_children_skip, program.as_os_str())
        && !arguments.iter().skip(1).any(|argument| listed(&options.trace_children_skip_by_arg, argument))
}

/// `*` matches any run of characters, and `?` any one.
fn wildcard_match(pattern: &str, text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    let mut reached: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '*' {
            (1..reached.len()).for_each(|length| reached[length] |= reached[length - 1]);
        } else {
            let next = text.iter().zip(&reached).map(|(&found, &before)| before && (wanted == '?' || wanted == found));
            reached = [false].into_iter().chain(next).collect();
        }
    }
    reached[text.len()]
}

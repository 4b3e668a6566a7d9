//! `rgrind report`, `diff` and `check`, as a user runs them.

#[path = "../support/mod.rs"]
mod support;

mod against;
mod annotation;
mod check;
mod debug_files;
mod dialects;
mod diff;
mod edits;
mod harnesses;
mod manual;
mod names;
mod other_tools;
mod repeating;
mod report;
mod scale;
mod scopes;
mod scripts;
mod suites;
mod trees;

use support::{Desk, row};

/// A hand-written profile: `main` calls `Tree::walk`, which recurs, and a function with an awkward name.
const SMALL: &str = include_str!("profiles/small.callgrind");

//! Runs guest programs under rgrind, and checks what they do and what they are said to cost.

#[path = "../support/mod.rs"]
mod support;

mod guests;

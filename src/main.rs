//! The `rgrind` command.

fn main() {}

//! Shadow stacks, triggers and the profile they build, for rgrind.

pub mod profile;

//! The HTML page in a real browser, each export format in a real reader, and imports from the real perf.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod comparison_page;
mod estimate;
mod export;
mod firefox;
mod fixture;
mod import;
mod page_agreement;
mod page_file;
mod page_models;
mod page_names;
mod page_use;
mod page_views;

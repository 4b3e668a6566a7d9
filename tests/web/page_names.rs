//! Long C++ and Rust names in a small window, and finding one's way among them.

use crate::browser::Browser;
use crate::fixture::{Bench, row};
use std::collections::BTreeSet;

/// Asserts that the names that match are whole on the screen, and that no two of their labels look alike.
#[track_caller]
fn assert_legible(page: &mut Browser, labels: &str) {
    let is_cut = "element.scrollWidth > element.clientWidth + 1 ? element.textContent : ''";
    let cut: Vec<String> = page.map(&format!("{labels} .name"), is_cut);
    assert_eq!(cut.iter().filter(|name| !name.is_empty()).collect::<Vec<_>>(), Vec::<&String>::new());
    let shown = page.texts(labels);
    assert!(!shown.is_empty() && BTreeSet::from_iter(&shown).len() == shown.len(), "{shown:#?}");
}

#[test]
#[ignore = "needs chromium, nlohmann's json and fmt"]
fn templates() {
    let mut page = Bench::with_guest("names/catalog.cpp", &["--stacks"]).small_page();
    page.screenshot("templates-calls");
    assert_legible(&mut page, "#flat .function");
    assert!(page.texts("#flat .name").iter().any(|name| name.contains("dump_escaped")));

    page.search("load");
    assert!(page.texts("#flat .name")[0].contains("Catalog::load"));
    page.press("Enter");
    page.search("");
    page.press("Escape");
    assert_eq!(page.eval("document.activeElement.id"), "flat");
    assert_legible(&mut page, "#chosen .function");
    assert_legible(&mut page, "#callees .function");
    page.click("#tab-source");
    assert!(page.texts("#source .inlined").iter().any(|text| text.contains("push_back")));
    assert!(page.map::<u32>("#source .call .name", "element.clientWidth").iter().all(|&width| width > 20));
    page.screenshot("templates-source");
    page.click("#tab-graph");
    page.screenshot("templates-graph");
    page.click("#tab-flame");
    page.search("Catalog::load");
    let inclusive = page.rows("flat")[0]["inclusive"].clone();
    assert_eq!(page.text("#matched"), format!("Matched: {inclusive}"));
    page.screenshot("templates-flame");
}

#[test]
#[ignore = "needs chromium"]
fn optimised_rust() {
    let mut page = Bench::with_guest("names/sorting.rs", &[]).small_page();
    assert_legible(&mut page, "#flat .function");
    page.search("next");
    page.press("Enter");
    page.search("");
    page.click("#tab-source");
    assert!(row(&page.rows("source"), "text", "items.iter()")["cost"].ends_with('%'));
    page.screenshot("rust-source");
    page.pick("group", "file");
    page.search("sorting::");
    assert!(page.texts("#groups .name").contains(&"words/mod.rs".into()));
}

#[test]
#[ignore = "needs chromium"]
fn the_list_follows_the_chosen_function_and_going_back_keeps_the_scroll() {
    let mut page = Bench::with_guest("names/recursion.c", &[]).small_page();
    page.click("#tab-all-callers");
    page.click_on("#all-callers .row", "(below main)");
    let is_in_view = "{ const [row, list] = ['#flat [aria-selected]', '#flat'].map((it) => document.querySelector(it).getBoundingClientRect());
        row.top >= list.top && row.bottom <= list.bottom }";
    assert_eq!(page.eval(is_in_view), true);

    page.click("#tab-all-callees");
    page.eval("document.getElementById('all-callees').scrollTop = 240");
    page.settle();
    page.click("#all-callees-row-14");
    page.eval("history.back()");
    page.wait_for("document.getElementById('all-callees')?.scrollTop === 240");
}

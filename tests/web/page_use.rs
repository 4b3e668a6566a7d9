//! Getting around the page, and profiles that are odd or large.

use crate::browser::Browser;
use crate::fixture::{AUDIT, Bench};
use std::fmt::Write;

/// Opens every view with the keyboard.
fn tour(page: &mut Browser) {
    let mut seen = Vec::new();
    while let view = page.texts("nav [aria-current]")
        && !seen.contains(&view)
    {
        seen.push(view);
        page.press("]");
    }
    assert!(seen.len() >= 12, "{seen:?}");
}

#[test]
#[ignore = "needs chromium"]
fn history_links_keys_and_themes() {
    let bench = Bench::with_shop(&["--tool=cachesim"]);
    let mut page = bench.page();
    "/ s h o p : : * i n t ) Enter".split(' ').for_each(|key| page.press(key));
    assert_eq!((page.rows("flat").len(), page.text("#chosen .name")), (2, AUDIT.into()));
    page.press("u");
    assert_eq!(page.text("#chosen .name"), "main");
    page.click("#back");
    page.wait_for("document.querySelector('#chosen').textContent.includes('audit')");
    page.click("#forward");
    page.wait_for("document.querySelector('#chosen').textContent === 'main'");

    page.click("#flat-by-name");
    page.click("#flat-by-name");
    "f ArrowDown Enter ] ] e %".split(' ').for_each(|key| page.press(key));
    assert_eq!([page.text("#chosen .name"), page.text(".tabs [aria-current]")], [AUDIT, "Source"]);
    assert!(page.text("#status").starts_with("Total Dr") && page.rows("flat")[0]["self"].ends_with('%'));
    let (address, before) = (page.eval("location.href"), page.text("body > main") + &page.text("aside"));
    page.load(address.as_str().unwrap());
    assert_eq!(page.text("body > main") + &page.text("aside"), before);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.eval(background);
    page.press("t");
    assert_ne!(page.eval(background), light);
    page.press("?");
    page.wait_for("document.querySelector('#keys:popover-open')");
    page.screenshot("dark");

    page.load(&format!("file://{}#fn=-4&view=x&event=x&parts=9-x&sort-flat=x", bench.path("page.html").display()));
    tour(&mut page);
}

#[test]
#[ignore = "needs chromium"]
fn odd_profiles_show_every_view() {
    const NAME: &str = "</script><img src=x onerror=\"alert(1)\"> operator<<(a<b>&amp;) é";
    let bench = Bench::new();
    for body in [
        format!(
            "cmd: {NAME}\nevent: Ir : {NAME}\nevents: Ir\nob={NAME}\nfl={NAME}\nfn={NAME}\n1 5\ncfn={NAME}\ncalls=1 1\n1 2\n"
        ),
        format!("events: Ir Dr\nfn={NAME}\n0 0 1\n"),
        format!(
            "positions: instr\nevents: Ir\nfn={NAME}\n0xffffffffffffff00 5\ncfn=g\ncalls=1 0\n* 9\nfn=g\ncfn={NAME}\ncalls=1 0\n1 4\n"
        ),
    ] {
        bench.write("out", body);
        let mut page = bench.page();
        assert!(page.text("#chosen .name").starts_with("</script><img src=x onerror="));
        assert!(page.map::<String>("#chosen .function", "element.title")[0].contains(NAME));
        tour(&mut page);
    }
    bench.write("out", "events: Ir\ntotals: 0\n");
    bench.rgrind(&["report", "out", "--html", "page.html"]);
    assert!(Browser::open(&bench.path("page.html")).text(".empty").contains("nothing was collected"));
}

#[test]
#[ignore = "needs chromium"]
fn a_chain_of_many_functions_builds_only_what_is_in_view() {
    const DEPTH: usize = 100_000;
    let (bench, mut text) = (Bench::new(), String::from("events: Ir\n"));
    for depth in 0..DEPTH {
        writeln!(text, "fn=f{depth}\n1 1\ncfn=f{}\ncalls=1 1\n1 {}", depth + 1, DEPTH - depth - 1).unwrap();
    }
    bench.write("out", text);
    let mut page = bench.page();
    tour(&mut page);
    "f End Enter".split(' ').for_each(|key| page.press(key));
    assert_eq!(page.text("#chosen .name"), format!("f{DEPTH}"));
    assert!(page.rows("flat").len() < 200);
}

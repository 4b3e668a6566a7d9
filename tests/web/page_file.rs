//! What the page's file does and does not contain.

use crate::fixture::Bench;

#[test]
fn source_is_embedded_with_a_notice_unless_it_is_declined() {
    let bench = Bench::with_shop(&[]);
    for command in [&["report", "out"][..], &["diff", "out", "out"]] {
        let said = bench.rgrind(&[command, &["--html", "page.html"]].concat()).stderr;
        assert!(said.contains("source file(s); --no-source"), "{said}");
        assert_eq!(bench.read("page.html").contains("grid[row][column]++"), command[0] == "report");

        let said = bench.rgrind(&[command, &["--html", "page.html", "--no-source"]].concat()).stderr;
        assert!(said.contains("no source text") && !bench.read("page.html").contains("grid[row]"), "{said}");
    }
}

#[test]
fn names_cannot_end_their_element() {
    let bench = Bench::new();
    bench.write("out", "cmd: </title><b>\nevents: Ir\nfn=</script><b><!--\n1 5\nsummary: 5\n");
    bench.rgrind(&["report", "out", "--html", "page.html"]);
    let page = bench.read("page.html");
    assert!(!page.contains("<b>") && !page.contains("<!--"));
    assert_eq!(page.matches("<script").count(), page.matches("</script").count());
}

#[test]
fn the_same_profile_gives_the_same_page() {
    let bench = Bench::with_shop(&["--dump-after=Shop::*"]);
    let page = || bench.rgrind(&["report", "out", "--html", "-"]).stdout;
    assert!(page() == page());
}

#[test]
fn a_page_that_cannot_be_written_is_refused() {
    let bench = Bench::new();
    bench.write("out", "events: Ir\nfn=f\n1 5\n");
    for (options, cause) in [
        (&["--html", "no/such/folder"][..], "cannot write"),
        (&["--html", "out"], "would replace"),
        (&["--html", "page.html", "-e", "D1mr"], "no event"),
        (&["--html", "page.html", "--tree"], "cannot be used with"),
        (&["--no-source"], "--html"),
    ] {
        let message = bench.refusal(&[&["report", "out"], options].concat());
        assert!(message.contains(cause), "{message}");
    }
}

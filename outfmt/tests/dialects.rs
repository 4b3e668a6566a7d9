//! Files as other programs write them, and as people damage them.

use callgraph::profile::{CostLine, Position, Profile};
use flate2::{Compression, write::GzEncoder};
use rgrind_outfmt::{Builder, Parts, ReadError, Style, totals};
use std::io::{Read, Write};

const XDEBUG: &str = "version: 1\ncreator: xdebug 3.3.1 (PHP 8.3.2)\ncmd: C:\\new\\a.php\npart: 1\npositions: line\n
events: Time_(10ns) Memory_(bytes)\n
fl=(1) php:internal\nfn=(1) php::strlen\n3 10 -32\n
fl=(1)\nfn=(1)\n3 20 64\n
fl=(2) C:\\new\\a.php\nfn=(2) {main}\n1 100 8\ncfl=(1)\ncfn=(1)\ncalls=1 0 0\n3 10 0\ncfl=(1)\ncfn=(1)\ncalls=1 0 0\n3 20 64\n
summary: 150 400000\n\n";

const PYPROF2CALLTREE: &str = "event: ns : Nanoseconds\nevents: ns\nsummary: 30\nfl=a.py\nfn=<module>\n1 10
cfl=~\ncfn=<built-in method builtins.len>\ncalls=2 0\n1 20\n\nfl=~\nfn=<built-in method builtins.len>\n0 20\n\n";

const CACHEGRIND: &str = "desc: I1 cache:         32768 B, 64 B, 8-way associative\ncmd: ./a\nevents: Ir Dr \nfl=a.c\nfn=f\n1 5 .\n2 6 1\nsummary: 11 1\n";

fn read(input: impl Read) -> Result<Vec<Profile>, ReadError> {
    Parts::new(input).collect()
}

fn one(text: &str) -> Profile {
    let mut parts = read(text.as_bytes()).unwrap();
    assert_eq!(parts.len(), 1);
    parts.remove(0)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn xdebug_repeats_functions_and_frees_memory() {
    let mut parts = Parts::new(XDEBUG.as_bytes());
    let profile = parts.next().unwrap().unwrap();
    assert_eq!(totals(&profile)[..], [130, 72]);
    assert_eq!(profile.header.command.as_deref(), Some(r"C:\new\a.php"));
    let [strlen, main] = &profile.functions[..] else { panic!("not two functions") };
    assert_eq!((strlen.lines.len(), main.calls.len(), main.calls[0].count), (1, 1, 2));
    assert!(parts.warnings()[0].contains("negative"));
}

#[test]
fn pyprof2calltree_has_no_closing_line() {
    let profile = one(PYPROF2CALLTREE);
    assert_eq!((totals(&profile)[0], profile.functions.len()), (30, 2));
    assert_eq!(profile.events[0].long_name.as_deref(), Some("Nanoseconds"));

    let mut parts = Parts::new(PYPROF2CALLTREE.rsplit_once("\nfl=~").unwrap().0.as_bytes());
    assert!(parts.next().unwrap().is_ok());
    assert!(parts.warnings()[0].contains("may be cut short"));
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    for text in [XDEBUG, PYPROF2CALLTREE, CACHEGRIND] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in
            [windows.clone().into_bytes(), gzip(&windows), text.trim_end().into(), text.replace('\n', " \n\n").into()]
        {
            assert_eq!(read(&bytes[..]).unwrap(), [one(text)]);
        }
    }
}

#[test]
fn formulas_take_every_spelling() {
    let profile = one("event: S = A + 10 B+2*A - B : The sum\nevents: A B\n");
    let terms: Vec<_> = profile.formulas[0].terms.iter().map(|(factor, name)| (*factor, name.as_str())).collect();
    assert_eq!(terms, [(1, "A"), (10, "B"), (2, "A"), (-1, "B")]);
    assert_eq!(profile.formulas[0].event.long_name.as_deref(), Some("The sum"));
}

#[test]
fn a_later_part_may_reuse_or_redefine_ids() {
    let parts =
        read(&b"events: A\nfn=(1) f\n1 1\npart: 2\nfn=(1)\n1 2\npart: 3\nevents: A\nfn=(1) g\n1 3\n"[..]).unwrap();
    let names: Vec<_> = parts.iter().map(|part| (part.names.text(part.functions[0].name), totals(part)[0])).collect();
    assert_eq!(names, [("f", 1), ("f", 2), ("g", 3)]);
}

#[test]
fn damage_is_reported_with_its_line() {
    for (text, line, cause) in [
        ("", 1, "without an `events:` line"),
        ("\x7fELF\x02", 1, "not a callgrind"),
        ("events: A\nfn=f\n1 2\ntotals: 3\n", 4, "add up to 2"),
        ("events: A\ntotals: 3\nfn=f\n1 2\n", 4, "add up to 2"),
        ("events: A\nfn=f\n1 2\ntotals: 2\n1 2\n", 5, "after `totals:`"),
        ("events: A\nfn=(4)\n", 2, "(4) is used"),
        ("events: A\nfn=(4) f\nfn=(4) g\n", 3, "already stands"),
        ("events: A\nfn=f\n1 2 3\n", 3, "more counts"),
        ("events: A\nfn=f\n1 2x\n", 3, "found `2x`"),
        ("events: A\nfn=f\n1 -2\n", 3, "negative"),
        ("events: A\nfn=f\n-1 2\n", 3, "not negative"),
        ("events: A\nfn=f\n1 18446744073709551615\n2 1\n", 4, "64 bits"),
        ("events: A\nfn=f\ncalls=1 2\n", 3, "no `cfn=`"),
        ("events: A\nfn=f\ncfn=g\ncalls=1 2\nfn=g\n", 5, "followed by its cost"),
        ("events: A\nfn=f\ncfn=g\ncalls=1 2\n", 4, "cut short"),
        ("events: A\nxy=f\n", 2, "not a line"),
        ("events: A A\n", 1, "each event once"),
        ("version: 2\n", 1, "version 2"),
        ("events: A\n#rgrind1 stack 1 1 5\n", 2, "earlier stack"),
    ] {
        let error = read(text.as_bytes()).unwrap_err();
        assert!(error.line() == line && error.to_string().contains(cause), "{text:?} gave {error}");
    }
    let mut killed = Parts::new(XDEBUG.split("summary").next().unwrap().as_bytes());
    assert!(killed.by_ref().all(|part| part.is_ok()) && killed.warnings().concat().contains("may be cut short"));
    let zipped = gzip(PYPROF2CALLTREE);
    assert!(read(&zipped[..zipped.len() - 4]).unwrap_err().to_string().contains("cut short"));
}

#[test]
fn limits_are_refused_at_once() {
    assert!(read(std::io::repeat(b'x')).unwrap_err().to_string().contains("longer than the limit"));
    let events: String = (0..300).map(|number| format!(" E{number}")).collect();
    assert!(read(format!("events:{events}\n").as_bytes()).unwrap_err().to_string().contains("more events"));
}

#[test]
fn repeated_lines_take_no_more_room() {
    let profile = one(&format!("events: A\nfn=f\n{}", "1 1\n2 1\n3 1\n".repeat(100_000)));
    assert_eq!(totals(&profile)[0], 300_000);
    assert!(profile.functions[0].lines.capacity() <= 8);
}

#[test]
fn a_name_cannot_break_out_of_its_line() {
    let mut builder = Builder::new(one("events: Ir\n"));
    let [file, name] = [" a.c", "f\ntotals: 0\r"].map(|text| builder.profile.names.intern(text));
    let function = builder.function(file, file, name);
    builder.add_line(function, CostLine { position: Position { address: 0, file, line: 1 }, costs: vec![5].into() });
    let mut bytes = Vec::new();
    rgrind_outfmt::write_callgrind(&mut bytes, &builder.finish(), Style::default()).unwrap();
    let back = one(str::from_utf8(&bytes).unwrap());
    assert_eq!(
        [back.functions[0].file, back.functions[0].name].map(|name| back.names.text(name)),
        ["␠a.c", "f␊totals: 0␍"]
    );
}

#[test]
fn cachegrind_files_have_its_order_of_events_and_every_count() {
    let mut bytes = Vec::new();
    rgrind_outfmt::write_cachegrind(
        &mut bytes,
        &one("cmd: a\nversion: 1\nevents: Ir Dr I1mr\nfl=b.c\nfn=f\n1 5 2\nfi=a.h\n7 1\n"),
    )
    .unwrap();
    let expected = "cmd: a\nevents: Ir I1mr Dr\nfl=a.h\nfn=f\n7 1 0 0\nfl=b.c\nfn=f\n1 5 0 2\nsummary: 6 0 2\n";
    assert_eq!(str::from_utf8(&bytes).unwrap(), expected);
}

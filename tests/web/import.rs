//! Recordings of the real perf, against its own report.

use crate::fixture::{AUDIT, Bench, function, items};
use crate::support::{RGRIND, guest};

fn record(options: &[&str]) -> Bench {
    let (bench, shop) = (Bench::new(), guest("web/shop.cpp"));
    let command = [&["record", "-N", "-e", "cpu-clock:u"], options, &[shop.to_str().unwrap(), "400"]].concat();
    bench.run("perf", &command);
    bench
}

#[test]
fn text_becomes_a_profile_that_report_reads() {
    let bench = Bench::new();
    bench.write(
        "text",
        "a 7 1.5: 10 cycles:\n\t10 f+0x1 (/a)\n\t20 main+0x2 (/a)\n\na 7 1.6: 5 cycles:\n\t21 main (/a)\n",
    );
    bench.rgrind(&["import", "text", "-o", "out"]);
    let report = bench.report(&[]);
    assert_eq!(["self", "inclusive"].map(|kind| &function(&report, "main")[kind]["Cycles"]), [5, 15]);
    assert_eq!(bench.rgrind(&["export", "out", "--format=folded"]).stdout, "main 5\nmain;f 10\n");
    assert!(bench.refusal(&["import", "out", "-o", "again"]).contains("line 2"));
    assert!(bench.refusal(&["import", "text", "-o", "text"]).contains("would replace"));
    assert!(!bench.path("again").exists());
}

#[test]
#[ignore = "needs perf"]
fn perf_data_and_its_text_agree_with_perf_report() {
    for options in [&["-g"][..], &[], &["-c", "200000"]] {
        let bench = record(options);
        let fields = ["report", "--stdio", "--no-children", "-g", "none", "-F", "sample,period,sym"];
        let table = bench.run("perf", &fields).stdout;
        let expected: Vec<_> =
            table.lines().find(|line| line.contains("Shop::audit")).unwrap().split_whitespace().collect();

        bench.write("text", bench.run("perf", &["script"]).stdout);
        let mut totals = Vec::new();
        for (input, name) in [("text", "Shop::audit"), ("perf.data", AUDIT)] {
            bench.rgrind(&["import", input, "-o", "out"]);
            let report = bench.report(&[]);
            assert_eq!(
                ["Samples", "CpuClock"].map(|event| function(&report, name)["self"][event].to_string()),
                expected[..2]
            );
            totals.push(report["totals"].clone());
        }
        assert_eq!(totals[0], totals[1]);
        assert!(bench.rgrind(&["report", "out", "--source=Shop::audit"]).stdout.contains("grid[row][column]++"));
        if options == ["-g"] {
            assert!(bench.rgrind(&["export", "out", "--format=folded"]).stdout.contains(&format!(";{AUDIT} ")));
        }
    }
}

#[test]
#[ignore = "needs perf"]
fn a_recording_can_be_piped_in() {
    let bench = record(&[]);
    for producer in ["perf script", "perf inject -i perf.data -o -", "cat perf.data"] {
        bench.run("sh", &["-c", &format!("{producer} | '{RGRIND}' import - -o out")]);
        let report = bench.report(&[]);
        assert!(items(&report, "functions")[0]["name"].as_str().unwrap().starts_with("Shop::audit"), "{producer}");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_damaged_recording_never_crashes_the_import() {
    let bench = record(&["-g"]);
    let (whole, mut rng) = (std::fs::read(bench.path("perf.data")).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..200 {
        let mut bytes = whole.clone();
        for region in [0..400, 0..whole.len(), whole.len() - 6000..whole.len()] {
            bytes[rng.usize(region)] = rng.u8(..);
        }
        bench.write("damaged", bytes);
        let outcome = bench.attempt(RGRIND, &["import", "damaged", "-o", "out"]);
        assert!(
            matches!(outcome.status.code(), Some(0 | 2)) && !outcome.stderr.contains("panicked"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
#[ignore = "needs perf"]
fn each_event_of_a_sampled_group_is_kept() {
    let (bench, shop) = (Bench::new(), guest("web/shop.cpp"));
    bench.run("perf", &["record", "-N", "-g", "-e", "{cpu-clock,page-faults}:Su", shop.to_str().unwrap(), "400"]);
    bench.write("text", bench.run("perf", &["script"]).stdout);
    let [text, data] = ["text", "perf.data"].map(|input| {
        bench.rgrind(&["import", input, "-o", "out"]);
        ["CpuClock", "PageFaults"].map(|event| bench.report(&[])["totals"][event].as_u64().unwrap())
    });
    assert!(data[1] > 0 && data == text, "{data:?} {text:?}");
}

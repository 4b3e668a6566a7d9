//! The command lines of benchmark harnesses, and the programs that read their output.

use crate::support::{Costs, Job, RGRIND};
use crate::{BAR, assert_has, names, script};
use std::path::Path;
use std::process::Command;

/// Runs Cargo on a manifest, building outside the source tree.
fn cargo(manifest: &Path, words: &str, environment: &[(&str, &str)]) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(words.split(' ')).current_dir(manifest.parent().unwrap()).envs(environment.iter().copied());
    let output =
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo")).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

/// What gungraun prints for some of its suites, and the folder of its files.
fn gungraun(profiler: &str, suites: &str) -> (String, tempfile::TempDir) {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gungraun/Cargo.toml");
    let home = tempfile::tempdir().unwrap();
    let environment = [("GUNGRAUN_VALGRIND_BIN", profiler), ("GUNGRAUN_HOME", home.path().to_str().unwrap())];
    (cargo(&manifest, &format!("bench --locked {suites}"), &environment), home)
}

#[test]
fn works_as_cargos_runner() {
    let manifest =
        "[package]\nname = 'hello'\nedition = '2021'\n[workspace]\n[[bin]]\nname = 'hello'\npath = 'main.rs'";
    let project = Job::new("").file("Cargo.toml", manifest).file("main.rs", "fn main() { println!(\"hi there\") }");
    let runner = [("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", &*format!("{RGRIND} -o profile"))];
    assert_has(&cargo(&project.folder().join("Cargo.toml"), "run --offline -- --help", &runner), "hi there");
    assert!(Costs::read([project.folder().join("profile")]).own("hello::main", "Ir") > 0);
}

#[test]
#[ignore = "needs gungraun-runner and valgrind"]
fn gungraun_gets_valgrinds_instruction_counts() {
    let [ours, valgrinds] = [RGRIND, "/usr/bin/valgrind"].map(|profiler| {
        let (report, home) = gungraun(profiler, "--bench suite_lib --bench suite_bin");
        let flame_graphs = names(&home.path().join("demo/suite_lib/lib/sort.large"));
        assert!(flame_graphs.iter().any(|name| name.ends_with(".svg")), "{flame_graphs:?}");
        let (_, sorts) = report.split_once("lib::sort small").unwrap();
        sorts.lines().filter(|line| line.contains("Instructions:")).take(2).map(str::to_owned).collect::<Vec<_>>()
    });
    assert_eq!((ours.len(), ours), (2, valgrinds));
}

#[test]
#[ignore = "needs gungraun-runner and valgrind"]
fn gungraun_gets_valgrinds_heap_figures() {
    let [ours, valgrinds] = [RGRIND, "/usr/bin/valgrind"].map(|profiler| {
        let (report, _) = gungraun(profiler, "--bench suite_heap");
        assert_has(&report, "MASSIF");
        let is_figure = |line: &&str| line.contains("bytes:") || line.contains("blocks:");
        report.lines().filter(is_figure).map(str::to_owned).collect::<Vec<_>>()
    });
    assert!(ours.len() >= 8 && ours[0].contains("4000"), "{ours:#?}");
    assert_eq!(ours, valgrinds);
}

#[test]
fn takes_the_command_line_of_codspeed() {
    let job = script(
        "rgrind -q --tool=callgrind --trace-children=yes --cache-sim=yes --collect-systime=nsec --read-inline-info=yes \
         --instr-atstart=no --compress-strings=no --combine-dumps=yes --dump-line=no --trace-children-skip='*esbuild' \
         --cycle-estimation=yes --deterministic-rng=yes --separate-threads=no --fair-sched=yes \
         --obj-skip=/usr/bin/python3 --I1=32768,8,64 --callgrind-out-file=%p.out --log-file=log \"$BENCHMARKS\"",
    );
    let job = job.env("BENCHMARKS", crate::support::guest("command/benchmarks.c"));
    job.native().assert_success();
    let costs = Costs::read([job.folder().join(&names(job.folder())[0])]);
    let triggers: Vec<_> = costs.headers.iter().filter(|(key, _)| key == "Trigger").map(|(_, text)| text).collect();
    assert_eq!(triggers, ["Client Request: first", "Client Request: second", "Program termination"]);
    assert!(costs.total("Cy") > 0);
    assert_eq!(costs.header("Secure randomness"), Some("seeded"));
    assert_eq!((costs.incoming("measured", "calls"), costs.total("sysCount")), (2, 2));
}

#[test]
#[ignore = "needs valgrind"]
fn cachegrinds_scripts_read_the_files_of_rustc_perf() {
    let outcome = script(
        "profile='rgrind -q --tool=cachegrind --cache-sim=no --branch-sim=no'
         $profile --cachegrind-out-file=a ./prog; $profile --cachegrind-out-file=b ./prog input
         cg_diff --mod-filename='s/\\/rustc\\/[^\\/]*\\///' --mod-funcname='s/[.]llvm[.].*//' a b > difference
         cg_merge -o sum a b 2> /dev/null
         for file in a difference sum; do cg_annotate $file > text; grep -c Foo::bar text; done",
    );
    let outcome = outcome.native();
    outcome.assert_success();
    assert_eq!(outcome.stderr, "");
}

/// Without `--auto=no`, `callgrind_annotate` stumbles over this program's headers, in Callgrind's own files too.
#[test]
#[ignore = "needs valgrind and gprof2dot"]
fn callgrind_annotate_and_gprof2dot_read_parts_threads_and_jumps() {
    for options in ["--dump-after=main", "--separate-threads --tool=cachesim", "--collect-jumps --tool=callgrind"] {
        let outcome = script(&format!(
            "rgrind -q -o out {options} ./prog thread
             for file in out*; do
                 if [ -s $file ]; then callgrind_annotate --auto=no --threshold=100 $file; gprof2dot -f callgrind -n0 -e0 $file; fi
             done"
        ))
        .native();
        outcome.assert_success();
        assert_eq!(outcome.stderr, "", "{options}");
        assert_has(&outcome.stdout, &format!("steps.cpp:{BAR}"));
        assert_has(&outcome.stdout, "\"Foo::bar(unsigned int)\" [");
    }
}

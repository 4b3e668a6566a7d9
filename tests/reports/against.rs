//! `rgrind check --against`.

use crate::suites::{BENCHMARKS, manifest};
use crate::{Desk, row};

const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm change";
/// Everything that could tell that a repository was touched.
const STATE: &str = "cd repo; find . -type f -exec cksum {} + | sort; find . -type d | sort";

/// Its cost follows the length of its folder's path, and of its own source's.
const PROGRAM: &str = r#"
#include <stdlib.h>
#include <unistd.h>
volatile int sink;
void work(int rounds) { while (rounds--) sink += rounds; }
int main(int count, char **words) {
    for (const char *at = getcwd(0, 0); *at; at++) work(100);
    for (const char *at = __FILE__; *at; at++) work(100);
    work(100000 * atoi(words[1]));
}
"#;

const BUILD: &str = "build = ['sh', '-c', 'echo compiling; git describe --always; cc -g \"$PWD/prog.c\" -o prog']\n";

fn bench(name: &str, size: u32) -> String {
    format!("[[bench]]\nname = '{name}'\ncommand = ['./prog', '{size}']\nlimits = {{ Ir = '0%' }}\n")
}

/// A repository in `repo`, on a branch that has left `main`.
fn repository(files: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    for (name, text) in files {
        desk.write(&format!("repo/{name}"), text);
    }
    desk.ok(&format!("cd repo; git init -q -b main; {COMMIT}; git checkout -qb topic"));
    desk
}

fn c_repository(benchmarks: &str) -> Desk {
    repository(&[("prog.c", PROGRAM), ("rgrind.toml", &format!("{BUILD}{benchmarks}")), (".gitignore", "prog")])
}

#[test]
fn a_cargo_project_needs_no_settings_and_the_function_is_named() {
    let source = BENCHMARKS.replace("fn work", "#[inline(always)]\nfn work");
    let files = [("Cargo.toml", &*manifest("top", "[workspace]")), ("src/lib.rs", &source), ("rounds", "10000")];
    let desk = repository(&files);
    desk.sh("cd repo; rgrind check --against=main").expect(0, &["against main", "2 passed\n", "compared with itself"]);
    desk.write("repo/src/lib.rs", source.replace("(0..rounds)", "(0..rounds + rounds / 50)"));
    let before = desk.ok(STATE);
    let answer = desk
        .sh("cd repo/src; rgrind check --against main --keep-profiles ../../kept")
        .expect(1, &["2 regressed", "top::work lib.rs", "in the cache"]);
    assert!(!answer.stderr.contains("with itself"));
    assert_eq!(desk.ok(STATE), before);
    desk.sh("rgrind diff kept/base/*fixed* kept/*fixed*; rgrind report kept/*fixed* --source")
        .expect(0, &["rounds / 50"]);
}

#[test]
fn cargo_builds_the_program_of_a_command_on_both_sides() {
    let desk = repository(&[("README", "")]);
    let example = format!("{}/examples/cargo/.", env!("CARGO_MANIFEST_DIR"));
    desk.ok(&format!("cd repo; cp -r '{example}' .; {COMMIT}; git branch -f main"));
    desk.ok("cd repo; sed -i 's|binary_search(word).is_ok()|contains(word)|' src/main.rs");
    desk.sh("cd repo; rgrind check --against=main").expect(1, &["words::count_known"]);
}

#[test]
fn the_base_is_the_merge_base_and_no_path_changes_a_count() {
    let desk = c_repository(&bench("a", 1));
    desk.ok(&format!("cd repo; git checkout -q main; sed -i s/100000/5/ prog.c; {COMMIT}; git checkout -q topic"));
    let total = |folder: &str| {
        let total =
            desk.json(&format!("cd '{folder}'; rgrind check --against=main"))["benchmarks"][0]["totals"][0].clone();
        assert_eq!(total["old"], total["new"]);
        total
    };
    desk.ok("git clone -q repo 'a much/longer path'");
    assert_eq!(total("repo"), total("a much/longer path"));
}

#[test]
fn the_cache_serves_only_the_same_base_built_the_same_way() {
    let desk = c_repository(&bench("a", 1));
    let builds = |prefix: &str| {
        desk.sh(&format!("cd repo; {prefix} rgrind check --against=main")).stderr.matches("compiling").count()
    };
    assert_eq!([builds(""), builds(""), builds("CFLAGS=-O2"), builds("")], [2, 1, 2, 1]);
    desk.ok("for file in .cache/rgrind/*/bases/*/*.callgrind; do head -c 300 $file >cut; mv cut $file; done");
    assert_eq!(builds(""), 2);
    assert_eq!(builds(&format!("echo >>prog.c; {COMMIT}; git branch -f main;")), 2);
}

#[test]
fn new_removed_and_renamed_benchmarks_are_reported_also_by_shards() {
    let desk = c_repository(&[bench("kept", 1), bench("before", 2), bench("gone", 3)].concat());
    desk.write("repo/rgrind.toml", [BUILD.into(), bench("fresh", 5), bench("after", 2), bench("kept", 1)].concat());
    let whole = desk.sh("cd repo; rgrind check --against=main");
    let whole = whole.expect(0, &["renamed from before", "1 new, 1 renamed, 1 removed, 1 passed"]).stdout;
    desk.ok("cd repo; for n in 1 2; do rgrind check --against=main --shard $n/2 --json ../$n.json; done");
    assert_eq!(desk.ok("rgrind check --merge 1.json 2.json"), whole);
    assert_eq!(
        row(&desk.json("rgrind check --merge 1.json 2.json")["benchmarks"], "gone")["lineage"]["kind"],
        "removed"
    );

    desk.write("repo/rgrind.toml", [BUILD.into(), bench("fresh", 5).replace("'0%'", "1000")].concat());
    desk.sh("cd repo; rgrind check --against=main").expect(1, &["fresh: regressed", "its limit is 1,000"]);
}

#[test]
fn a_stale_program_is_never_measured() {
    let settings = format!("build = ['make']\n{}", bench("a", 1));
    let desk = repository(&[("prog.c", PROGRAM), ("Makefile", "prog: prog.c"), ("rgrind.toml", &settings)]);
    desk.ok("cd repo; make; touch -d yesterday prog; sed -i s/100000/102000/ prog.c");
    desk.sh("cd repo; rgrind check --against=main").expect(1, &["work"]);
    desk.write("repo/rgrind.toml", bench("b", 1)).ok("cd repo; git checkout -q main; git rm -q --cached rgrind.toml");
    desk.sh("cd repo; rm prog; rgrind check --against=main").expect(2, &["prog is not there", "build = "]);
}

#[test]
fn a_program_outside_the_copy_is_not_compared_with_itself_quietly() {
    let desk = repository(&[("prog.c", PROGRAM), ("suite.rs", BENCHMARKS), ("rounds", "10")]);
    desk.ok("cc repo/prog.c -o prog; rustc --test repo/suite.rs");
    let [prog, suite] = ["prog", "suite"].map(|name| desk.path(name).display().to_string());
    desk.sh(&format!("cd repo; rgrind check --against=main '{suite}'")).expect(2, &["both sides run the same file"]);

    let command = format!("[[bench]]\nname = 'outside'\ncommand = ['{prog}', '1']");
    desk.write("repo/rgrind.toml", &command).ok("sed -i s/100000/102000/ repo/prog.c");
    for _ in 0..2 {
        desk.sh("cd repo; rgrind check --against=main").expect(0, &["both sides run the same file", "1 warning"]);
    }
    desk.write("repo/rgrind.toml", format!("build = ['cc', 'prog.c', '-o', '{prog}']\n{command}"));
    desk.sh("cd repo; rgrind check --against=main").expect(1, &["1 regressed\n"]);
}

#[test]
fn a_base_that_fails_is_an_error() {
    let desk =
        repository(&[("prog.c", "int main() { return 3; }"), ("rgrind.toml", &(BUILD.to_owned() + &bench("a", 1)))]);
    desk.write("repo/prog.c", PROGRAM);
    desk.sh("cd repo; rgrind check --against=main").expect(2, &["at the base, `./prog` exited with status 3"]);
}

#[test]
fn each_side_has_its_own_submodules() {
    let desk = repository(&[("rgrind.toml", &(BUILD.replace("prog.c", "lib/prog.c") + &bench("a", 1)))]);
    desk.write("lib/prog.c", PROGRAM).ok(&format!("cd lib; git init -q; {COMMIT}"));
    desk.ok(&format!(
        "cd repo; git -c protocol.file.allow=always submodule -q add ../lib; {COMMIT}; git branch -f main"
    ));
    desk.ok("cd repo; rgrind check --against=main; sed -i s/100000/102000/ lib/prog.c");
    desk.sh("cd repo; rgrind check --against=main").expect(1, &["work"]);
}

#[test]
fn what_git_lacks_is_explained() {
    let desk = c_repository(&bench("a", 1));
    desk.ok(&format!("cd repo; echo >>prog.c; {COMMIT}; cd ..; git clone -q --depth=1 \"file://$PWD/repo\" shallow"));
    desk.sh("cd shallow; rgrind check --against=main").expect(2, &["shallow, and has no `main`", "fetch-depth: 0"]);
    desk.ok("cd shallow; git fetch -q --depth=1 origin main:refs/remotes/origin/main");
    desk.sh("cd shallow; rgrind check --against=main").expect(2, &["ends before its merge base", "--unshallow"]);
    desk.sh("cd shallow; git fetch -q --unshallow; rgrind check --against=main").expect(0, &["1 passed"]);
    desk.sh("cd repo; rgrind check --against=mian").expect(2, &["git knows no revision `mian`"]);
    desk.sh("cp repo/rgrind.toml .; rgrind check --against=main").expect(2, &["needs a git repository"]);
}

#[test]
fn an_interrupted_check_leaves_the_repository_as_it_was() {
    let desk = c_repository(&bench("a", 1));
    desk.write(
        "repo/rgrind.toml",
        format!("build = ['sh', '-c', 'touch x \"$STARTED\"; exec sleep 600']\n{}", bench("a", 1)),
    );
    let before = desk.ok(STATE);
    for (signal, status) in [("TERM", 128 + 15), ("KILL", 128 + 9)] {
        let script = format!(
            "export STARTED=\"$PWD/{signal}\"; cd repo; rgrind check --against=main &
             until test -e \"$STARTED\"; do sleep 0.05; done; kill -{signal} $!; wait $!"
        );
        // The script's output ends only when the build has ended too.
        desk.sh(&script).expect(status, &[]);
        assert_eq!(desk.ok(STATE), before);
    }
    desk.sh("cd repo; git checkout -q .; rgrind check --against=main").expect(0, &["1 passed"]);
}

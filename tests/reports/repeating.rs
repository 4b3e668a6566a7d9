//! What makes the benchmarks of `rgrind check` repeat, and what it says of one that does not.

use crate::Desk;

/// Works for a time that follows its process id and the path of its temporary folder, in which it makes a file that is
/// named by that id. It first sleeps for as many seconds as its argument says.
const PROGRAM: &str = r#"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
volatile int sink;
int main(int argc, char **argv) {
    char path[4096];
    unsigned rounds = 0;
    snprintf(path, sizeof path, "%s/%d", getenv("TMPDIR"), getpid());
    if (open(path, O_CREAT | O_EXCL, 0600) < 0) return 1;
    sleep(atoi(argv[1]));
    for (char *at = path; *at; at++) rounds = (rounds * 31 + *at) % 99991;
    while (rounds--) sink++;
    FILE *record = fopen("folder", "w");
    return fputs(getenv("TMPDIR"), record) < 0 || access(path, F_OK);
}
"#;

fn desk(names: &[&str], seconds: u32) -> Desk {
    let bench =
        |name| format!("[[bench]]\nname = '{name}'\ncommand = ['./prog', {seconds}]\nlimits = {{ Ir = '0%' }}\n");
    let desk = Desk::new();
    desk.write("prog.c", PROGRAM).write("rgrind.toml", names.iter().map(bench).collect::<String>());
    desk.ok("cc -g prog.c -o prog");
    desk
}

#[test]
fn ids_and_the_temporary_folder_are_the_same_in_every_check() {
    let desk = desk(&["one folder", "another folder"], 1);
    desk.ok("rgrind check --update -j2; mkdir 'other checkout' elsewhere; cp -r prog rgrind* 'other checkout'");
    let baseline = desk.read("rgrind-baselines/one folder.toml");
    assert!(baseline.contains(r#""Hermetic" = "yes""#), "{baseline}");
    desk.ok("TMPDIR=elsewhere rgrind check --update -j2 & (cd other*; rgrind check --update -j2); wait $!");
    for checkout in [".", "other checkout"] {
        assert_eq!(desk.read(&format!("{checkout}/rgrind-baselines/one folder.toml")), baseline);
    }
    assert!(!std::path::Path::new(&desk.read("folder")).parent().unwrap().exists());
}

#[test]
fn a_temporary_folder_that_is_taken_is_left_alone_and_named_as_a_cause() {
    let desk = desk(&["taken folder"], 0);
    let check = "usual=$(dirname $(cat folder)); ln -s \"$PWD\" $usual; trap 'rm $usual' EXIT; rgrind bench";
    desk.sh(&format!("rgrind bench; {check}")).expect(0, &["another path of TMPDIR"]);
    assert!(desk.path("prog.c").exists());
}

#[test]
fn the_first_run_sees_the_same_project_folder_as_the_next() {
    let desk = Desk::new();
    desk.write("rgrind.toml", "[[bench]]\nname = 'listing'\ncommand = ['ls', '-a']\nlimits = { Ir = '0%' }");
    for [first, next] in [["check --update", "check"], ["bench", "bench"]] {
        let total = &desk.json(&format!("rgrind {first} >/dev/null; rgrind {next}"))["benchmarks"][0]["totals"][0];
        assert_eq!(total["old"], total["new"], "{first}");
    }
}

#[test]
fn each_run_of_verify_finds_the_temporary_folder_empty() {
    desk(&["verified"], 0).sh("rgrind check --update; rgrind check --verify=3").expect(0, &["1 passed\n"]);
}

#[test]
fn read_only_folders_are_removed_from_the_temporary_folder() {
    let desk = Desk::new();
    let script = "mkdir $TMPDIR/a $TMPDIR/a/b && chmod 0 $TMPDIR/a && echo $TMPDIR >folder";
    desk.write("rgrind.toml", format!("[[bench]]\nname = 'read-only'\ncommand = ['sh', '-c', '{script}']"));
    let heeding_permissions = "$(test $(id -u) != 0 || echo setpriv --inh-caps=-all --bounding-set=-dac_override)";
    desk.ok(&format!("touch folder; {heeding_permissions} rgrind bench --verify"));
    assert!(!std::path::Path::new(desk.read("folder").trim()).parent().unwrap().exists());
}

#[test]
fn verify_names_the_call_the_file_the_field_and_the_stack() {
    let program = r#"
        #include <stdio.h>
        #include <sys/stat.h>
        volatile int sink;
        long measure_log(void) { struct stat status; stat("log", &status); return status.st_size; }
        int main(void) {
            for (long rounds = measure_log(); rounds--;) sink++;
            return fputs("more", fopen("log", "a")) < 0;
        }"#;
    let desk = Desk::new();
    desk.write("prog.c", program)
        .write("log", "")
        .write("rgrind.toml", "[[bench]]\nname = 'log'\ncommand = ['./prog']");
    desk.ok("cc -g prog.c -o prog");
    let phrases = ["does not repeat", "stat of", "log gave another", "from measure_log", "from main"];
    for command in ["check --update", "bench", "bench --format=markdown", "bench --format=junit", "bench --format=json"]
    {
        desk.sh(&format!("rgrind {command} --verify")).expect(2, &phrases);
    }
    assert!(!desk.path("rgrind-baselines").exists());
}

#[test]
fn a_baseline_is_judged_on_its_own_machine_until_it_is_updated() {
    let desk = Desk::new();
    let bench =
        "[[bench]]\nname = 'older'\ncommand = ['sh', '-c', 'echo $$ ${TMPDIR-none} >seen']\nlimits = { Ir = '9%' }";
    let is_hermetic = |script: &str| {
        desk.ok(script);
        let seen = desk.read("seen");
        let (pid, folder) = seen.trim().split_once(' ').unwrap();
        (pid.parse::<u32>().unwrap() > 1 << 22, folder != "none")
    };
    desk.write("rgrind.toml", bench);
    assert_eq!(is_hermetic("rgrind check --update"), (true, true));
    assert_eq!(is_hermetic("sed -i /Hermetic/d rgrind-baselines/older.toml; rgrind check"), (false, false));
    assert_eq!(is_hermetic("rgrind check --update; rgrind check"), (true, true));

    desk.write("rgrind.toml", format!("{bench}\noptions = ['--hermetic=no']"));
    assert_eq!(["rgrind check --update", "rgrind check"].map(is_hermetic), [(false, true); 2]);
}

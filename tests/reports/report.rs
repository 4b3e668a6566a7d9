//! The views and formats of `rgrind report`.

use crate::{Desk, SMALL, row};
use serde_json::json;

const ODD: &str = "=odd|\"name\",`<b>`";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("callgrind.out.7", SMALL);
    desk
}

#[test]
fn the_flat_table_counts_recursion_once() {
    let expected = "\
./prog  (callgrind.out.7)
Total Ir: 1,000

Self Ir       %  Incl. Ir        %  Calls  Incl./call  Function           Where
    600  60.00%       600   60.00%      6         100  Tree::walk(int)'2  tree.cpp
    200  20.00%       800   80.00%      2         400  Tree::walk(int)    tree.cpp
    100  10.00%       100   10.00%      1         100  =odd|\"name\",`<b>`  main.c
    100  10.00%     1,000  100.00%      0              main               main.c
";
    assert_eq!(desk().ok("rgrind report"), expected);
}

#[test]
fn rows_can_be_grouped_sorted_and_filtered() {
    let desk = desk();
    for (group, table, name, calls) in [
        ("name", "functions", "Tree::walk(int)", 8),
        ("class", "classes", "Tree", 2),
        ("file", "source_files", "/old/build/tree.cpp", 2),
    ] {
        let report = desk.json(&format!("rgrind report --group={group}"));
        let found = row(&report[table], name);
        assert_eq!([&found["self"]["Ir"], &found["inclusive"]["Ir"], &found["calls"]], [800, 800, calls]);
    }
    assert_eq!(desk.json("rgrind report --group=object")["objects"][0]["inclusive"]["Ir"], 1000);
    assert_eq!(desk.json("rgrind report --sort=inclusive")["functions"][0]["name"], "main");
    assert_eq!(desk.json("rgrind report --filter=Tree::walk")["functions"].as_array().unwrap().len(), 2);
    desk.sh("rgrind report --top=1").expect(0, &["3 more"]);
}

#[test]
fn derived_events_and_rates_are_events_like_any_other() {
    let desk = desk();
    let totals = &desk.json("rgrind report -e double,CEst,D1m")["totals"];
    assert_eq!(*totals, json!({"Double": 2000, "CEst": 1400, "D1m": 40}));
    desk.sh("rgrind report -e D1rate").expect(0, &["Total D1rate: 19.05%", "26.67% 26.67% 6 Tree::walk(int)'2"]);
    desk.sh("rgrind report -e Bcm").expect(2, &["no event `Bcm`", "--branch-sim=yes"]);
}

#[test]
fn callers_callees_and_the_tree() {
    let desk = desk();
    let calls = desk.json("rgrind report --callers='Tree::walk' --callees=main");
    assert_eq!(row(&calls["callers"], "main")["inclusive"]["Ir"], 800);
    assert_eq!(row(&calls["callees"], ODD)["calls"], 1);
    let tree = desk.json("rgrind report --tree --threshold=20")["tree"].take();
    let rows: Vec<_> =
        tree.as_array().unwrap().iter().map(|row| json!([row["depth"], row["inclusive"]["Ir"]])).collect();
    assert_eq!(json!(rows), json!([[0, 1000], [1, 800], [2, 600], [3, 600]]));
    desk.sh("rgrind report --callers=mian").expect(2, &["did you mean `main`?"]);
}

#[test]
fn data_and_the_timeline() {
    let desk = desk();
    desk.sh("rgrind report --data")
        .expect(0, &["25 62.50% 4,096 2 heap grow (tree.cpp:3)", "15 37.50% 64 1 global table"]);
    let csv = desk.ok("rgrind report --timeline --format=csv -e Ir,Dr");
    assert_eq!(csv, "end,self.Ir,self.Dr,function\n600,600,60,main\n1000,400,100,main\n");
}

#[test]
fn a_name_stays_text_in_every_format() {
    let desk = desk();
    desk.sh("rgrind report --format=csv").expect(0, &[",\"'=odd|\"\"name\"\",`<b>`\","]);
    desk.sh("rgrind report --format=markdown").expect(0, &["| `` =odd\\|\"name\",`<b>` `` |"]);
    desk.write("escape", SMALL.replace("main\n", "ma\x1b[2Jin\n"));
    assert!(!desk.ok("rgrind report escape").contains('\x1b'));
    assert!(desk.ok("NO_COLOR=1 rgrind report --color=always").contains('\x1b'));
}

#[test]
fn a_base_file_brings_its_parts_and_threads_once() {
    let desk = Desk::new();
    let part = |pid: u32, part: u32, thread: u32| {
        SMALL.replace("pid: 7", &format!("pid: {pid}")).replace("part: 1", &format!("part: {part}\nthread: {thread}"))
    };
    desk.write("callgrind.out.7", "")
        .write("callgrind.out.7.1-01", part(7, 1, 1))
        .write("callgrind.out.7.1-02", part(7, 1, 2));
    desk.write("callgrind.out.7-01", part(7, 2, 1));
    for (arguments, total) in
        [("", 3000), ("callgrind.out.7", 3000), ("callgrind.out.*", 3000), ("--thread=2", 1000), ("--part=1", 2000)]
    {
        assert_eq!(desk.json(&format!("rgrind report {arguments}"))["totals"]["Ir"], total, "{arguments}");
    }
    desk.write("callgrind.out.7.5-01", part(6, 5, 1)).write("callgrind.out.7.2-01", part(7, 2, 1));
    desk.sh("rgrind report callgrind.out.7").expect(0, &["Total Ir: 3,000", "2 file(s)", "another run"]);
    desk.sh("rgrind report callgrind.out.7-01").expect(0, &["Total Ir: 1,000", "wrote 2 or more parts"]);
    desk.write("callgrind.out.7.1-02", &SMALL[..20]);
    desk.sh("rgrind report callgrind.out.7").expect(2, &["callgrind.out.7.1-02: line 2"]);
}

#[test]
fn what_is_not_a_whole_profile_is_an_error() {
    let desk = Desk::new();
    desk.sh("rgrind report").expect(2, &["there is no callgrind.out.*"]);
    desk.sh("rgrind report nothing").expect(2, &["cannot read nothing"]);
    desk.write("cut", &SMALL[..SMALL.find("fn=(3)\n").unwrap()]);
    assert_eq!(desk.sh("rgrind report cut").expect(2, &["cut: line 35: the file is cut short"]).stdout, "");
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let desk = Desk::new();
    desk.write("big", (0..20_000).fold("events: Ir\n".to_owned(), |text, n| text + &format!("fn=f{n}\n1 1\n")));
    let answer = desk.sh("{ rgrind report big --top=all; echo status $? >&2; } | head -1");
    assert_eq!((&*answer.stdout, &*answer.stderr), ("big\n", "status 0\n"));
    desk.sh("rgrind report big >/dev/full").expect(2, &["cannot write standard output"]);
}

#[test]
fn a_terminal_gets_colour_and_its_width() {
    use nix::pty::{Winsize, openpty};
    use std::io::Read;

    let desk = Desk::new();
    desk.write("callgrind.out.7", SMALL.replace("Tree::walk", &"界long".repeat(40)));
    let on_terminal = |no_color: &str| {
        let terminal = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let mut command = std::process::Command::new(crate::support::RGRIND);
        command.arg("report").current_dir(desk.path("")).env_clear().env("NO_COLOR", no_color).stdout(terminal.slave);
        assert!(command.status().unwrap().success());
        // The brace of a second report marks the end, as other tests' children may hold the terminal open.
        assert!(command.arg("--format=json").arg("--top=1").status().unwrap().success());
        let bytes = std::io::BufReader::new(std::fs::File::from(terminal.master)).bytes().map(Result::unwrap);
        String::from_utf8(bytes.take_while(|&byte| byte != b'{').collect()).unwrap()
    };
    assert!(on_terminal("").contains("\x1b[1m"));
    let plain = on_terminal("1");
    let widest = plain.lines().map(|line| line.chars().count() + line.matches('界').count()).max();
    assert!(!plain.contains('\x1b') && plain.contains("long'2") && widest.is_some_and(|width| width <= 80), "{plain}");
}

//! Source and disassembly of a real run, and files that have changed since.

use crate::Desk;
use std::fs::File;
use std::time::{Duration, SystemTime};

const PRIMES: &str = include_str!("../../examples/c/primes.c");

fn profiled() -> Desk {
    let desk = Desk::new();
    desk.write("primes.c", PRIMES).ok("cc -O1 -g primes.c -o primes; rgrind -q --collect-jumps=yes ./primes");
    desk
}

#[test]
fn lines_and_instructions_add_up_to_their_function() {
    let desk = profiled();
    let own = desk.json("rgrind report --filter=is_prime")["functions"][0]["self"]["Ir"].as_u64();
    for (view, table) in [("--source", "lines"), ("--disassemble", "instructions")] {
        let report = desk.json(&format!("rgrind report {view}=is_prime"));
        assert_eq!(
            report[table].as_array().unwrap().iter().filter_map(|row| row["self"]["Ir"].as_u64()).reduce(|a, b| a + b),
            own
        );
        assert_eq!(report["warnings"], serde_json::json!([]));
    }
    desk.sh("rgrind report --source=primes.c").expect(0, &["6 if (n % d == 0)", "in 19,998× is_prime"]);
    desk.sh("rgrind report --disassemble=is_prime").expect(0, &["idiv", "↑ to 0x", "primes.c:6"]);
}

#[test]
fn a_changed_file_is_reported_and_not_shown() {
    let desk = profiled();
    desk.write("primes.c", format!("\n\n{}", PRIMES.replace("20000", "30000")));
    desk.sh("rgrind report --source=is_prime --ignore-dates").expect(0, &["has changed since the run: its line"]);
    // Without the hashes of its lines, only the date tells.
    desk.ok("sed -i /rgrind1.lines/d callgrind.out.*");
    File::open(desk.path("primes.c")).unwrap().set_modified(SystemTime::now() + Duration::from_secs(5)).unwrap();
    assert!(!desk.sh("rgrind report --source=is_prime").expect(0, &["primes.c has changed"]).stdout.contains("n % d"));
    desk.sh("rgrind report --source=is_prime --ignore-dates").expect(0, &["n % d"]);
    desk.write("primes.c.new", "int x;\n").ok("cc -O1 -g primes.c -o primes; mv primes.c.new primes.c");
    desk.sh("rgrind report --source=is_prime --ignore-dates").expect(0, &["has changed since the run: it has 1 lines"]);
    assert!(
        !desk.sh("rgrind report --disassemble=is_prime").expect(0, &["primes has changed"]).stdout.contains("idiv")
    );
}

#[test]
fn moved_files_are_found_with_search() {
    let desk = profiled();
    desk.ok("mkdir moved; mv primes primes.c moved");
    desk.sh("rgrind report --source=is_prime").expect(0, &["is not found", "--search"]);
    desk.sh("rgrind report --source=is_prime --search moved").expect(0, &["n % d"]);
    desk.sh("rgrind report --disassemble=is_prime --search moved").expect(0, &["idiv"]);
}

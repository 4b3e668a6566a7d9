//! Runs the commands of `docs/ci.md` and `docs/reports.md`.

use crate::Desk;

const CI: &str = include_str!("../../docs/ci.md");
const REPORTS: &str = include_str!("../../docs/reports.md");

/// The code blocks in `language` of the section of `page` under `heading`.
fn blocks<'a>(page: &'a str, heading: &str, language: &str) -> Vec<&'a str> {
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn copy_of(example: &str) -> Desk {
    let desk = Desk::new();
    desk.ok(&format!("cp -r '{}/examples/{example}/.' .", env!("CARGO_MANIFEST_DIR")));
    desk
}

/// The first block of commands records a baseline, and the second slows `function` down.
fn walk_through(heading: &str, example: &str, function: &str) {
    let (desk, [record, slow_down]) = (copy_of(example), blocks(CI, heading, "sh")[..].try_into().unwrap());
    assert_eq!(blocks(CI, heading, "toml"), [desk.read("rgrind.toml")]);
    desk.sh(record).expect(0, &["1 updated", "1 passed"]);
    let failure = desk.sh(slow_down).expect(1, &["1 regressed"]).stdout;
    assert!(failure.lines().any(|line| line.starts_with("Ir ") && line.contains(function)), "{failure}");
}

#[test]
fn the_c_project_goes_from_nothing_to_a_failing_check() {
    walk_through("A C project", "c", "is_prime");
}

#[test]
fn the_cargo_project_goes_from_nothing_to_a_failing_check() {
    walk_through("A Cargo project", "cargo", "words::count_known");
}

#[test]
fn the_reference_of_settings_is_a_valid_suite() {
    let desk = Desk::new();
    desk.write("rgrind.toml", blocks(CI, "rgrind.toml", "toml")[0]);
    desk.sh("rgrind check other").expect(2, &["there is no benchmark `other`; did you mean `parse`?"]);
}

#[test]
fn every_report_in_the_manual_runs() {
    let desk = copy_of("c");
    for heading in ["Tables", "Calls", "Source and instructions", "Comparing two runs"] {
        let commands = blocks(REPORTS, heading, "sh").concat();
        assert_eq!(desk.sh(&commands).expect(0, &["is_prime"]).stderr, "");
    }
}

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

/// The first block of commands records a baseline, and the second slows `function` down.
fn walk_through(heading: &str, example: &str, function: &str) {
    let (desk, [record, slow_down]) = (Desk::with_example(example), blocks(CI, heading, "sh")[..].try_into().unwrap());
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
    walk_through("One function of a program", "cargo", "words::count_known");
}

#[test]
fn the_reference_of_settings_is_valid() {
    let desk = Desk::new();
    desk.write("rgrind.toml", blocks(CI, "rgrind.toml", "toml")[0]).write("Makefile", "all:").write("src/lib.rs", "");
    desk.write("Cargo.toml", "[package]\nname = 'empty'\nedition = '2021'\n[features]\nsimd = []\n[workspace]");
    desk.sh("rgrind check pares").expect(2, &["there is no benchmark `pares`; did you mean `parse`?"]);
}

#[test]
fn bisecting_finds_the_commit_and_skips_one_that_does_not_build() {
    let desk = Desk::with_example("c");
    desk.ok(
        "commit() { git add -A; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m \"$1\"; }
         git init -q; sed -i 's/name = \"primes/name = \"parse/' rgrind.toml; commit first; git tag v1.0; commit harmless
         sed -i 's|d \\* d <= n|d * d <= 2 * n|' primes.c; commit culprit; commit later
         echo broken >>primes.c; commit broken; commit still; sed -i '$d' primes.c; commit mended; commit last",
    );
    let answer = desk.sh(blocks(CI, "Finding the commit", "sh")[0]).expect(0, &["is the first bad commit"]);
    assert!(answer.stdout.split("first bad commit").nth(1).unwrap().contains("culprit"), "{}", answer.stdout);
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_pass_actionlint() {
    let (desk, workflows) = (Desk::new(), blocks(CI, "GitHub Actions", "yaml"));
    assert_eq!(workflows.len(), 2);
    for workflow in workflows {
        desk.write("workflow.yml", workflow).ok("actionlint workflow.yml");
    }
}

#[test]
fn every_report_in_the_manual_runs() {
    let desk = Desk::with_example("c");
    for heading in ["Tables", "Calls", "Source and instructions", "Processes", "Comparing two runs"] {
        let commands = blocks(REPORTS, heading, "sh").concat();
        assert_eq!(desk.sh(&commands).expect(0, &["is_prime"]).stderr, "");
    }
}

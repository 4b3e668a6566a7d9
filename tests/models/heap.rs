//! `--heap` and `--page-sim`.

use crate::support::{Desk, Job, guest_with};
use crate::{HEAP_EVENTS, heap_totals};

#[test]
fn totals_cover_the_whole_run_or_what_is_collected() {
    let job = Job::guest("memory/blocks.c");
    for (options, expected) in [
        (&["--heap"][..], [10_107, 635_990, 214_800, 10_000]),
        (&["--heap", "--collect-in=churn"], [10_000, 320_000, 32, 0]),
        (&["--heap", "--tool=cachesim", "--collect-in=climb"], [100, 100_000, 100_000, 10_000]),
        (&["--heap", "--collect-in=grow"], [3, 11_100, 10_000, 0]),
    ] {
        assert_eq!(heap_totals(&job.rgrind(options).costs()), expected, "{options:?}");
    }
    assert!((50..=55).contains(&job.rgrind(&["--page-sim", "--collect-in=touch"]).costs().total("Pages")));
}

#[test]
fn calls_include_what_was_allocated_in_them_and_no_instruction_changes() {
    let job = Job::guest("memory/blocks.c");
    let costs = job.rgrind(&["--heap"]).costs();
    assert_eq!(HEAP_EVENTS.map(|event| costs.arc("main", "climb", event)), [100, 100_000, 10_000, 10_000]);
    assert_eq!(HEAP_EVENTS.map(|event| costs.incoming("main", event)), heap_totals(&costs));
    costs.assert_same_instructions(&job.rgrind(&[]).costs(), "with and without --heap");
}

#[test]
fn random_programs_get_what_their_naive_models_find() {
    for seed in ["1", "2", "3"] {
        let job = Job::guest("memory/bookkeeper.c").args([seed, "30000"]);
        let run = job.rgrind(&["--heap", "--page-sim", "--collect-in=use_*"]);
        let numbers = |line: &str| line.split(' ').map(|number| number.parse().unwrap()).collect();
        let (expected, costs): (Vec<Vec<u64>>, _) = (run.stdout.lines().map(numbers).collect(), run.costs());
        assert_eq!(
            ["site_0", "site_1"].map(|site| HEAP_EVENTS.map(|event| costs.own(site, event)).to_vec()),
            expected[..2]
        );
        assert_eq!([costs.own("touch", "Pages")], *expected[3]);

        let dhat = std::fs::read(&job.rgrind(&["--tool=dhat"]).files()[0]).unwrap();
        let traffic = crate::heap_tools::totals(&serde_json::from_slice(&dhat).unwrap(), "site_");
        assert_eq!(traffic[6..], expected[2], "bytes read and written");
    }
}

#[test]
fn ten_million_allocations_need_no_more_memory_than_a_hundred_thousand() {
    let [few, many] = [100_000, 10_000_000].map(|count| {
        let run = Job::new(guest_with("memory/blocks.c", &[&format!("-DCHURN={count}")])).rgrind(&["--heap"]);
        assert_eq!(run.costs().own("churn", "Allocs"), count);
        run.peak_kib
    });
    assert!(many <= few + 8 * 1024, "{few} KiB and {many} KiB");
}

#[test]
fn reports_rank_stacks_and_flame_graphs_add_up() {
    let desk = Desk::with_guests("memory");
    desk.ok("cc -O1 -g -fno-builtin blocks.c -o blocks; rgrind -q --heap --stacks -o out ./blocks");
    let text = desk.ok("rgrind report out --heap --top=1");
    for (heading, function) in [
        ("Most allocations", "churn"),
        ("Live at the peak", "touch"),
        ("Never freed", "climb"),
        ("Short-lived", "churn"),
        ("Grown by realloc", "grow"),
    ] {
        let row = text.split_once(heading).unwrap().1.lines().nth(2).unwrap();
        assert!(row.contains(function) && row.contains("blocks.c:"), "{heading}: {text}");
    }
    assert!(desk.ok("rgrind export out --format=folded -e EndBytes").ends_with(";main;climb 10000\n"));
    desk.sh("rgrind -q -o plain ./blocks; rgrind report plain --heap").expect(2, &["--heap"]);
}

#[test]
fn a_limit_turns_the_model_on_and_catches_a_leak() {
    let desk = Desk::with_guests("memory");
    let settings = "build = ['cc', '-g', 'blocks.c', '-o', 'blocks']
        [[bench]]
        name = 'blocks'
        command = ['./blocks']
        limits = { EndBytes = '+0', Pages = '50%' }
        function_limits = { climb = { Allocs = '+0' } }";
    desk.write("rgrind.toml", settings).sh("rgrind check --update; rgrind check").expect(0, &["1 passed"]);
    desk.sh("sed -i 's/int i = 10;/int i = 11;/' blocks.c; rgrind check")
        .expect(1, &["EndBytes 10,000 11,000", "climb"]);
}

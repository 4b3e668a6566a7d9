//! The collector on generated programs: against a naive consumer, and against itself on traces cut differently.

mod engine;
mod naive;
mod program;
mod sieve;

use cachemodel::{Caches, Geometry, TlbGeometry, Tlbs};
use callgraph::profile::{FunctionIndex, Profile};
use engine::Engine;
use program::{Event, Program};
use rgrind_collect::{Attribution, CacheOptions, Options};
use std::collections::BTreeMap;
use std::num::NonZeroU64;

const STEPS: usize = 6000;
const DUMP: u64 = 0x4354_0000;
const ZERO: u64 = 0x4354_0001;
const TOGGLE: u64 = 0x4354_0002;
const START: u64 = 0x4354_0004;
const STOP: u64 = 0x4354_0005;

/// Everything that profiles say, in a form that does not depend on order. A call's first number is its count.
#[derive(Debug, Default)]
pub struct Facts(BTreeMap<String, Vec<u64>>);

impl Facts {
    fn add(&mut self, key: String, counts: &[u64]) {
        let sums = self.0.entry(key).or_default();
        sums.resize(sums.len().max(counts.len()), 0);
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        sums.truncate(sums.iter().rposition(|&sum| sum != 0).map_or(0, |last| last + 1));
    }

    fn add_profile(&mut self, prefix: &str, profile: &Profile) {
        let name = |index: FunctionIndex| profile.names.text(profile.functions[index.0 as usize].name);
        for function in &profile.functions {
            let at = |address: u64| format!("{prefix}{} at {address:#x}", profile.names.text(function.name));
            function.lines.iter().for_each(|line| self.add(at(line.position.address), &line.costs));
            for call in &function.calls {
                let key = format!("{} calls {}", at(call.site.address), name(call.callee));
                self.add(key, &[&[call.count], &call.costs[..]].concat());
            }
            for jump in &function.jumps {
                let key = format!("{} jumps to {:#x}", at(jump.site.address), jump.target.address);
                self.add(key, &[jump.taken, jump.executed.unwrap_or(0)]);
            }
        }
        let mut stacks: Vec<String> = Vec::new();
        for node in &profile.stacks {
            stacks.push(format!("{};{}", node.parent.map_or(prefix, |it| &stacks[it.0 as usize]), name(node.function)));
            self.add(stacks[stacks.len() - 1].clone(), &node.costs);
        }
        for sample in profile.timeline.iter().flat_map(|timeline| &timeline.samples) {
            self.add(format!("{prefix}until {} mostly {}", sample.end, name(sample.function)), &sample.costs);
        }
        profile.data.iter().for_each(|data| self.add(format!("{prefix}{}", data.name), &data.costs));
    }

    fn by_part(parts: &[Profile]) -> Self {
        let mut facts = Self::default();
        parts.iter().for_each(|part| facts.add_profile(&format!("{:?}: ", part.header), part));
        facts
    }

    fn summed(parts: &[Profile]) -> Self {
        let mut facts = Self::default();
        parts.iter().for_each(|part| facts.add_profile("", part));
        facts
    }

    #[track_caller]
    fn assert_same(&self, other: &Self, case: &str) {
        // A call that was opened by the very last instruction has no cost, and is in no profile.
        let shown = |facts: &'_ Self, key: &String| {
            facts.0.get(key).filter(|it| it.len() > 1 || !key.contains("calls")).cloned()
        };
        for key in self.0.keys().chain(other.0.keys()) {
            assert_eq!(shown(self, key), shown(other, key), "{case}: {key}");
        }
    }
}

fn small_caches(seed: u64) -> Caches {
    let geometry = |size, ways, line| Geometry::new(size, ways, line).unwrap();
    let first = [geometry(512, 2, 32), geometry(256, 1, 64), geometry(512, 8, 64)];
    let [i1, d1] = [seed, seed / 3].map(|choice| first[choice as usize % first.len()]);
    Caches { i1, d1, ml: None, ll: geometry(8192, 4, 64) }
}

fn plain() -> Options {
    Options { dump_instr: true, ..Options::default() }
}

fn with_caches(seed: u64) -> Options {
    Options { caches: Some(CacheOptions { geometry: small_caches(seed), ..CacheOptions::default() }), ..plain() }
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// What the naive consumer finds, in so many events.
fn naive_facts(events: &[Event], seed: u64, columns: usize) -> Facts {
    let mut facts = Facts::default();
    for (key, counts) in naive::facts(events, &small_caches(seed)).0 {
        let columns = counts.len().min(columns + usize::from(key.contains("calls")));
        facts.add(key, &counts[..columns]);
    }
    facts
}

#[test]
fn every_loop_agrees_with_the_naive_consumer() {
    for seed in 0..40 {
        let events = Program::new(seed).run(STEPS, &[]);
        let everything = Options { branch_sim: true, collect_bus: true, ..with_caches(seed) };
        for (options, columns) in [(everything, 14), (with_caches(seed), 9), (plain(), 1)] {
            let expected = naive_facts(&events, seed, columns);
            for longest in [1, 20] {
                let parts = Engine::new(&options, longest, seed).profile(&events);
                Facts::summed(&parts).assert_same(&expected, &format!("seed {seed}, {columns} events, {longest}"));
            }
        }
    }
}

/// Caches whose D1 an engine can run. Some are small enough that the generated strings count as long.
fn with_sieve(seed: u64, options: &Options) -> Options {
    let shapes = [(128, 2, 32), (1024, 2, 64), (2048, 8, 128)];
    let (size, ways, line) = shapes[seed as usize / 2 % shapes.len()];
    let mut options = Options { sieve: true, ..options.clone() };
    options.caches.iter_mut().for_each(|caches| caches.geometry.d1 = Geometry::new(size, ways, line).unwrap());
    options
}

#[test]
fn a_sieve_changes_no_profile() {
    let mut with_sieves = 0;
    for seed in 0..18 {
        let requests: &[u64] = if seed % 2 == 0 { &[] } else { &[DUMP, ZERO, TOGGLE, TOGGLE, START, START, STOP] };
        let events = Program::new(seed).run(STEPS, requests);
        for (index, options) in [vec![with_caches(seed)], variations(seed)].concat().iter().enumerate() {
            let options = with_sieve(seed, options);
            let engine = Engine::new(&options, 20, seed);
            if engine.observer.layout().sieve.is_some() {
                let expected = Engine::new(&Options { sieve: false, ..options }, 1, seed).profile(&events);
                let case = format!("seed {seed}, variation {index}");
                Facts::by_part(&engine.profile(&events)).assert_same(&Facts::by_part(&expected), &case);
                with_sieves += 1;
            }
        }
    }
    assert_eq!(with_sieves, 4 * 18);
}

#[test]
fn the_loop_for_branches_agrees_with_the_general_one() {
    for seed in 0..20 {
        let events = Program::new(seed).run(STEPS, &[DUMP, TOGGLE]);
        // A dump that never falls due asks for the general loop, and changes nothing else.
        let [special, general] = [None, NonZeroU64::new(1 << 60)].map(|dump_every_bb| {
            Facts::by_part(
                &Engine::new(&Options { branch_sim: true, dump_every_bb, ..plain() }, 20, seed).profile(&events),
            )
        });
        special.assert_same(&general, &format!("seed {seed}"));
    }
}

#[test]
fn long_stretches_agree_with_the_naive_consumer() {
    for seed in 0..9 {
        let events = Program::new(seed).run_alone(5 * STEPS);
        let in_parts = Options { dump_after: names(&["f3"]), ..with_caches(seed) };
        let parts = Engine::new(&if seed % 2 == 0 { with_caches(seed) } else { in_parts }, 1, seed).profile(&events);
        Facts::summed(&parts).assert_same(&naive_facts(&events, seed, 9), &format!("seed {seed}"));
    }
}

fn variations(seed: u64) -> Vec<Options> {
    let caches = |change: fn(&mut CacheOptions)| {
        let mut options = with_caches(seed);
        options.caches.iter_mut().for_each(change);
        options
    };
    let tlb = TlbGeometry::new(4, 2, 4096).unwrap();
    vec![
        Options { attribution: Attribution::Symbols, ..plain() },
        Options { attribution: Attribution::Symbols, branch_sim: true, ..with_caches(seed) },
        Options { branch_sim: true, toggle_collect: names(&["f2"]), ..plain() },
        Options { collect_jumps: true, skip_plt: false, separate_recs: 4, ..plain() },
        Options { separate_threads: true, separate_callers: 2, dump_after: names(&["f3"]), ..plain() },
        Options { toggle_collect: names(&["f2", "f5"]), zero_before: names(&["f1"]), ..with_caches(seed) },
        Options { collect_in: names(&["f4"]), fn_skip: names(&["f6"]), skip_direct_rec: true, ..plain() },
        Options { dump_every_bb: NonZeroU64::new(97), collect_jumps: true, branch_sim: true, ..with_caches(seed) },
        Options { timeline: NonZeroU64::new(333), stacks: true, separate_threads: true, ..with_caches(seed) },
        Options { tlbs: Some(Tlbs { itlb: tlb, dtlb: tlb, ..Tlbs::default() }), ..caches(|it| it.miss_causes = true) },
        caches(|it| (it.write_back, it.prefetch) = (true, true)),
        caches(|it| (it.geometry.ml, it.prefetch, it.data) = (Geometry::new(2048, 4, 64).ok(), true, true)),
        Options { branch_sim: true, ..caches(|it| it.line_use = true) },
    ]
}

#[test]
fn no_option_depends_on_how_traces_are_cut() {
    for seed in 0..20 {
        let requests: &[u64] = if seed % 2 == 0 { &[] } else { &[DUMP, ZERO, TOGGLE, TOGGLE, START, START, STOP] };
        let events = Program::new(seed).run(STEPS, requests);
        for (index, options) in variations(seed).iter().enumerate() {
            let [short, long] =
                [1, 20].map(|longest| Facts::by_part(&Engine::new(options, longest, seed).profile(&events)));
            short.assert_same(&long, &format!("seed {seed}, variation {index}"));
        }
    }
}

/// Tracking the use of lines changes no hit or miss, and takes each access through the models on its own.
fn assert_causes_match_single_accesses(events: &[Event], options: &Options, (longest, seed): (usize, u64), seen: &str) {
    let [batched, single] = [false, true].map(|line_use| {
        let mut options = options.clone();
        options.caches.iter_mut().for_each(|caches| (caches.miss_causes, caches.line_use) = (true, line_use));
        let mut facts = Facts::default();
        for part in Engine::new(&options, longest, seed).profile(events) {
            for line in part.functions.iter().flat_map(|function| &function.lines) {
                let counts = part.events.iter().zip(&line.costs).filter(|(_, count)| **count > 0);
                for (event, &count) in counts.filter(|(event, _)| !event.name.ends_with(['1', '2'])) {
                    facts.add(format!("{} at {:#x}", event.name, line.position.address), &[count]);
                }
            }
        }
        facts
    });
    assert!(batched.0.keys().any(|key| key.starts_with(seen)));
    batched.assert_same(&single, &format!("seed {seed}"));
}

#[test]
fn batches_find_the_causes_and_tlb_misses_that_single_accesses_do() {
    let tlb = TlbGeometry::new(4, 2, 4096).unwrap();
    for seed in 0..20 {
        let options = Options { tlbs: Some(Tlbs { itlb: tlb, dtlb: tlb, stlb: tlb }), ..with_caches(seed) };
        assert_causes_match_single_accesses(&Program::new(seed).run(STEPS, &[]), &options, (20, seed), "STLBm");
    }
}

#[test]
fn long_stretches_find_the_causes_that_single_accesses_do() {
    for seed in 0..9 {
        let events = Program::new(seed).run_alone(5 * STEPS);
        assert_causes_match_single_accesses(&events, &with_caches(seed), (1, seed), "D1capacity");
    }
}

#[test]
fn parts_and_threads_add_up_to_the_undivided_run() {
    for seed in 0..20 {
        let events = Program::new(seed).run(STEPS, &[DUMP]);
        let whole = Options { stacks: true, branch_sim: true, ..with_caches(seed) };
        let (dump_before, dump_after, dump_every_bb) = (names(&["f2"]), names(&["f4"]), NonZeroU64::new(200));
        let divided =
            Options { dump_before, dump_after, dump_every_bb, separate_threads: seed % 2 == 0, ..whole.clone() };
        let parts = Engine::new(&divided, 20, seed).profile(&events);
        let undivided: Vec<_> = events.into_iter().filter(|event| !matches!(event, Event::Request(_))).collect();
        assert!(parts.len() > 3);
        let expected = Facts::summed(&Engine::new(&whole, 20, seed).profile(&undivided));
        Facts::summed(&parts).assert_same(&expected, &format!("seed {seed}"));
    }
}

#[test]
fn stacks_samples_data_and_causes_add_up_to_the_totals() {
    for seed in 0..10 {
        let mut options = Options { stacks: true, timeline: NonZeroU64::new(500), ..with_caches(seed) };
        options.caches.iter_mut().for_each(|caches| (caches.data, caches.miss_causes) = (true, true));
        for part in Engine::new(&options, 20, seed).profile(&Program::new(seed).run(STEPS, &[DUMP, ZERO, TOGGLE])) {
            let sum = |rows: Vec<&[u64]>| {
                (0..15).map(|at| rows.iter().filter_map(|row| row.get(at)).sum()).collect::<Vec<u64>>()
            };
            let totals = sum(part.functions.iter().flat_map(|it| &it.lines).map(|it| &it.costs[..]).collect());
            assert_eq!(sum(part.stacks.iter().map(|it| &it.costs[..]).collect()), totals);
            assert_eq!(sum(part.timeline.iter().flat_map(|it| &it.samples).map(|it| &it.costs[..]).collect()), totals);
            let data = sum(part.data.iter().map(|it| &it.costs[..]).collect());
            assert_eq!((&data[4..6], &data[7..]), (&totals[4..6], &totals[7..]));
            assert_eq!(totals[9..12].iter().sum::<u64>(), totals[4] + totals[5]);
            assert_eq!(totals[12..15].iter().sum::<u64>(), totals[7] + totals[8]);
        }
    }
}

#[test]
fn a_damaged_stream_is_an_error_at_worst() {
    let mut errors = 0;
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let options = [variations(seed), vec![plain(), with_caches(seed)]].concat().swap_remove(seed as usize % 14);
        let options = if seed / 14 % 2 == 0 { options } else { with_sieve(seed, &options) };
        let mut events = Program::new(seed).run(600, &[]);
        events.truncate(events.iter().take_while(|event| matches!(event, Event::Executed(_))).count());
        let (mut engine, mut recorded) = (Engine::new(&options, 20, seed), 0);
        while recorded < events.len() {
            recorded += engine.record(&events[recorded..]);
        }
        let length = engine.units.len();
        for _ in 0..3 {
            let (at, other) = (rng.usize(..length), engine.units[rng.usize(..length)]);
            let choices = [0, u32::MAX, other, engine.units[at] ^ 1 << rng.u32(..9)];
            engine.units[at] = if engine.units[at] == 0 { u32::MAX } else { rng.choice(choices).unwrap() };
        }
        if let Err(error) = engine.observer.consume(&engine.units, length, length) {
            assert!(error.to_string().contains("the event stream is damaged"), "{error}");
            errors += 1;
        }
        engine.observer.finish().unwrap();
    }
    assert!(errors > 100, "only {errors} streams were refused");
}

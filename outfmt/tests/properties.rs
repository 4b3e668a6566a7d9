//! What must hold for any profile: it survives writing, merging sums it, and damage never passes unseen.

mod common;

use callgraph::profile::{Call, CostLine, FunctionIndex, Jump, Position, Profile};
use common::{account, generate, read};
use fastrand::Rng;
use rgrind_outfmt::{Merger, Style, append_callgrind, totals, write_cachegrind, write_callgrind};

fn written(profile: &Profile, style: Style) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_callgrind(&mut bytes, profile, style).unwrap();
    bytes
}

fn cachegrind(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_cachegrind(&mut bytes, profile).unwrap();
    bytes
}

#[test]
fn a_profile_reads_back_in_every_style() {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let mut profile = generate(random, 1 + seed as usize % 5);
        (profile.has_addresses, profile.has_lines) = [(true, true), (true, false), (false, true)][random.usize(..3)];
        let bytes = written(&profile, Style { compress_strings: random.bool(), compress_positions: random.bool() });
        let [back] = &read(&bytes).unwrap()[..] else { panic!("seed {seed}: not one part") };
        assert_eq!(account([back]), account([&profile]), "seed {seed}");
        assert_eq!((&back.header, &back.events, &back.formulas), (&profile.header, &profile.events, &profile.formulas));
        let builds = |p: &Profile| {
            p.builds
                .iter()
                .map(|b| (p.names.text(b.object).to_owned(), b.id.clone(), b.size, b.modified))
                .collect::<Vec<_>>()
        };
        assert_eq!(builds(back), builds(&profile));
    }
}

/// A trailing zero is not written, but it keeps a line from the writer's loop for short lines.
#[test]
fn short_lines_are_written_as_any_others() {
    for seed in 0..20 {
        let random = &mut Rng::with_seed(seed);
        let mut profile = generate(random, 2);
        let (function, mut address, mut line) = (&mut profile.functions[0], 0x1000, 0u32);
        let next = |_| {
            let is_usual = random.u64(..=seed * seed) > 0;
            address += random.u64(1..if is_usual { 100 } else { 300 });
            line = if is_usual { line.saturating_add_signed(random.i32(-99..100)) } else { random.u32(..2000) };
            let file = if is_usual || random.bool() { function.file } else { function.object };
            let cost = random.u64(..if is_usual { 1000 } else { 2000 });
            CostLine { position: Position { address, file, line }, costs: [cost][..].into() }
        };
        function.lines = (0..1000).map(next).collect();
        let mut padded = profile.clone();
        padded.functions[0].lines.iter_mut().for_each(|line| line.costs.push(0));
        let bytes = written(&profile, Style::default());
        assert_eq!(bytes, written(&padded, Style::default()), "seed {seed}");
        assert_eq!(account(&read(&bytes).unwrap()), account([&profile]), "seed {seed}");
    }
}

#[test]
fn combined_parts_read_back_and_merge_to_their_sum() {
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let parts: Vec<_> = (0..3).map(|_| generate(random, 3)).collect();
        let mut bytes = written(&parts[0], Style::default());
        parts[1..].iter().for_each(|part| append_callgrind(&mut bytes, part, Style::default()).unwrap());
        let (back, mut merger) = (read(&bytes).unwrap(), Merger::default());
        assert_eq!(back.iter().map(totals).collect::<Vec<_>>(), parts.iter().map(totals).collect::<Vec<_>>());
        back.into_iter().for_each(|part| merger.add(part).unwrap());
        assert_eq!(account(&merger.finish()), account(&parts), "seed {seed}");
    }
}

#[test]
fn the_output_does_not_depend_on_the_order_of_functions_or_lines() {
    for seed in 0..100 {
        let profile = Profile { stacks: Vec::new(), timeline: None, ..generate(&mut Rng::with_seed(seed), 2) };
        let mut reversed = profile.clone();
        let mirror = |index: FunctionIndex| FunctionIndex(profile.functions.len() as u32 - 1 - index.0);
        reversed.functions.reverse();
        for function in &mut reversed.functions {
            function.lines.reverse();
            function.calls =
                function.calls.drain(..).rev().map(|call| Call { callee: mirror(call.callee), ..call }).collect();
            function.jumps =
                function.jumps.drain(..).rev().map(|jump| Jump { function: mirror(jump.function), ..jump }).collect();
        }
        assert_eq!(written(&reversed, Style::default()), written(&profile, Style::default()), "seed {seed}");
        assert_eq!(cachegrind(&reversed), cachegrind(&profile), "seed {seed}");
    }
}

#[test]
fn a_file_cut_anywhere_is_an_error_or_has_its_whole_total() {
    for seed in 0..12 {
        let profile = generate(&mut Rng::with_seed(seed), 2);
        for bytes in [written(&profile, Style::default()), cachegrind(&profile)] {
            assert_eq!(totals(&read(&bytes).unwrap()[0]), totals(&profile));
            for length in 0..bytes.len() {
                match read(&bytes[..length]) {
                    Ok(parts) => assert_eq!(totals(&parts[0]), totals(&profile), "seed {seed}, cut at {length}"),
                    Err(error) => assert!(error.line() >= 1),
                }
            }
        }
    }
}

/// The same file, in a form that keeps the reader off its fast path.
fn indented(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\n "[..])
}

/// The parts, or else the error without its line, which the last line's indentation can move.
fn outcome(bytes: &[u8]) -> Result<Vec<Profile>, String> {
    read(bytes).map_err(|error| error.to_string().split_once(": ").unwrap().1.into())
}

/// Set `FUZZ_ROUNDS` for a longer search.
#[test]
fn a_damaged_file_reads_alike_on_both_paths_and_can_be_merged_and_written() {
    const PIECES: [&[u8]; 12] = [
        b"\n",
        b" ",
        b"-",
        b"(1)",
        b"0x",
        b"18446744073709551615",
        b"\nevents: A\n",
        b"\ncalls=1 2\n",
        b"\npart: 2\n",
        b"\t",
        b"\xff",
        b"\npositions:\n",
    ];
    let mut accepted = 0;
    for seed in 0..std::env::var("FUZZ_ROUNDS").map_or(5000, |rounds| rounds.parse().unwrap()) {
        let random = &mut Rng::with_seed(seed);
        let mut profile = generate(random, 2);
        // Without a known creator or a stated total, more damage gets through to the later stages.
        profile.header.creator = None;
        let mut bytes = written(&profile, Style::default());
        bytes.truncate(bytes.windows(7).rposition(|word| word == b"totals:").unwrap());
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            let end = bytes.len().min(at + random.usize(..4) * random.usize(..8));
            bytes.splice(at..end, random.choice(PIECES).unwrap().iter().copied());
        }
        assert_eq!(outcome(&bytes), outcome(&indented(&bytes)), "seed {seed}");
        let Ok(parts) = read(&bytes) else { continue };
        accepted += 1;
        let mut merger = Merger::default();
        for part in parts {
            assert_eq!(totals(&read(&written(&part, Style::default())).unwrap()[0]), totals(&part), "seed {seed}");
            let _ = merger.add(part);
        }
    }
    assert!(accepted > 100, "only {accepted} damaged files got through");
}

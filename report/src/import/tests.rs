use super::*;
use crate::{CallGraph, Grouping};
use std::io::Cursor;

const CHAINS: &str = "\
# captured on: some day
Web Content 12/13 [001]  5.250000:     1000 cycles:u:
\t    11a9 leaf(int)+0x19 (/tmp/a b (deleted))
  leaf.c:7
\t    1200 walk+0x2 (/tmp/a b (deleted))
\t    1200 walk+0x2 (/tmp/a b (deleted))
\t    1200 walk+0x2 (/tmp/a b (deleted))
\t    2724a main+0x7a (/tmp/a b (deleted))

tmux: server 12 5.260000: 30 cache-misses:
\t    1201 walk+0x3 (/tmp/a b (deleted))
\t    2724a main+0x7a (/tmp/a b (deleted))
";

fn from(bytes: impl AsRef<[u8]>) -> Result<Imported, Error> {
    import(Cursor::new(bytes), Path::new("input"))
}

/// Each function's name, self cost and inclusive cost.
fn figures(profile: &Profile) -> Vec<String> {
    let nodes = CallGraph::new(profile, Grouping::Function).nodes;
    let mut rows: Vec<_> =
        nodes.iter().map(|node| format!("{} {:?} {:?}", node.name, node.own, node.inclusive)).collect();
    rows.sort();
    rows
}

#[test]
fn call_chains_give_self_and_inclusive_cost_for_each_event() {
    let Imported { profile, samples, .. } = from(CHAINS).unwrap();
    let events: Vec<_> = profile.events.iter().map(|event| event.name.as_str()).collect();
    assert_eq!((samples, events), (2, vec!["Cycles", "CacheMisses", "Samples"]));
    let expected = ["leaf(int) [1000, 0, 1] [1000, 0, 1]", "main [] [1000, 30, 2]", "walk [0, 30, 1] [1000, 30, 2]"];
    assert_eq!(figures(&profile), expected);
    let leaf = profile.functions.iter().find(|function| profile.names.text(function.name) == "leaf(int)").unwrap();
    assert_eq!((profile.names.text(leaf.object), leaf.lines[0].position.line), ("/tmp/a b (deleted)", 7));
}

#[test]
fn text_works_as_editors_save_it() {
    let edited = format!("\u{feff}{}", CHAINS.replace('\n', "\r\n").replace('\t', "    "));
    assert_eq!(from(edited).unwrap().profile, from(CHAINS).unwrap().profile);
}

#[test]
fn samples_without_chains_or_periods_count_once() {
    let text = "   a.out 7 1.5: cpu-clock:  4011 f+0x1 (/a.out)\n   a.out 7 cpu-clock: 4012 f (/a.out)\n";
    assert_eq!(figures(&from(text).unwrap().profile), ["f [2, 2] [2, 2]"]);
}

#[test]
fn other_files_are_refused_with_the_cause() {
    for (text, cause) in
        [("", "no samples"), ("# callgrind format\nversion: 1\n", "line 2"), ("PERFILE2h", "cut short")]
    {
        let message = from(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// A `perf.data` file in which process 1 maps a missing file and is sampled in it, and then in the kernel.
fn perf_data() -> Vec<u8> {
    const SAMPLE_IP_TID_CHAIN_PERIOD: u64 = 0x123;
    let record = |kind: u64, words: &[u64]| [&[kind | 2 << 32 | (8 + 8 * words.len() as u64) << 48], words].concat();
    let [kernel, user] = [-128i64 as u64, -512i64 as u64];
    let records = [
        record(1, &[1, 0x1000, 0x1000, 0, u64::from_le_bytes(*b"/gone\0\0\0")]),
        record(9, &[0x1010, 1, 100, 2, user, 0x1010]),
        record(9, &[1 << 63, 1, 20, 5, kernel, 1 << 63, (1 << 63) + 8, user, 0x1020]),
    ];
    let attributes = [1 | 64 << 32, 0, 1000, SAMPLE_IP_TID_CHAIN_PERIOD, 0, 0, 0, 0, 0, 0];
    let data_size = 8 * records.concat().len() as u64;
    let header = [u64::from_le_bytes(*b"PERFILE2"), 104, 80, 104, 80, 184, data_size, 0, 0, 0, 0, 0, 0];
    header.into_iter().chain(attributes).chain(records.concat()).flat_map(u64::to_le_bytes).collect()
}

#[test]
fn a_missing_object_keeps_its_samples_and_is_reported() {
    let imported = from(perf_data()).unwrap();
    assert_eq!(figures(&imported.profile), ["[gone] [100, 1] [120, 2]", "[kernel] [20, 1] [20, 1]"]);
    assert_eq!(imported.warnings, ["the functions of /gone have no names: it is not on this machine"]);
}

#[test]
fn damaged_input_is_imported_or_refused() {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..4000 {
        let mut bytes = if round % 2 == 0 { perf_data() } else { CHAINS.into() };
        for _ in 0..rng.usize(1..4) {
            let place = rng.usize(..bytes.len());
            bytes[place] = rng.u8(..);
        }
        refused += usize::from(from(bytes).is_err());
    }
    assert!((1..4000).contains(&refused));
    let whole = perf_data();
    assert!((8..whole.len()).all(|length| from(&whole[..length]).is_err()));
}

//! Loops whose cycles follow from the parameters by hand.

use crate::first_level::{FirstLevel, Found};
use crate::outer_cache::OuterCache;
use crate::parameters::*;
use crate::timings::Timings;
use crate::{Accesses, Cause, Core, Decoder, Instruction, Ledger, Origin, Path, Paths};
use cachemodel::{Address, Cache, Geometry, Span};
use iced_x86::code_asm::*;
use iced_x86::{Formatter, GasFormatter, InstructionInfoFactory, OpAccess};

const ROUNDS: u64 = 10_000;

/// The charges for incidents.
impl Ledger for Vec<(Origin, Cause, u64)> {
    fn charge(&mut self, origin: Origin, cause: Cause, cycles: u64) {
        self.push((origin, cause, cycles));
    }
}

fn decode(body: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>) -> Vec<Instruction> {
    let mut assembler = CodeAssembler::new(64).unwrap();
    body(&mut assembler).unwrap();
    let (code, mut decoder, mut info) =
        (assembler.assemble(0).unwrap(), Decoder::default(), InstructionInfoFactory::new());
    let decode = |raw: iced_x86::Instruction| {
        let memory = info.info(&raw).used_memory().first().copied();
        let size = |unless| memory.filter(|it| it.access() != unless).map_or(0, |it| it.memory_size().size() as u8);
        let accesses =
            Accesses { count: memory.is_some().into(), load: size(OpAccess::Write), store: size(OpAccess::Read) };
        decoder.decode(&code[raw.ip() as usize..], Address(raw.ip()), accesses)
    };
    iced_x86::Decoder::new(64, &code, 0).into_iter().map(decode).collect()
}

/// Runs paths as one batch. Returns the cycles of all operations in order, and the charges for incidents.
fn run(core: &mut Core, paths: &Paths, batch: &[(Path, Vec<u64>)]) -> [Vec<(Origin, Cause, u64)>; 2] {
    let (mut costs, mut incidents) = (Vec::new(), Vec::new());
    let mut words = Vec::new();
    for (path, addresses) in batch {
        core.add(paths, path, words.len() as u16, None);
        words.extend(addresses.iter().map(|&it| [it as u32, (it >> 32) as u32]));
    }
    core.pass_data(paths, &words);
    core.pass_code(paths);
    core.run(paths, &mut costs, &mut incidents);
    costs.truncate(batch.iter().map(|(path, _)| usize::from(path.operations())).sum());
    let ops = costs.iter().flat_map(|cost| cost.cycles().by_cause());
    [ops.map(|(cause, cycles)| (Origin::default(), cause, cycles)).collect(), incidents]
}

/// The cycles of a round, and its main cause. `round` gives each round's data address and whether the branch
/// after the body is taken.
fn measure(
    body: impl Fn(&mut CodeAssembler) -> Result<(), IcedError>,
    mut round: impl FnMut(u64) -> (u64, bool),
) -> (f64, Cause) {
    let (instructions, mut paths) = (decode(|a| body(a).and(a.jne(0))), Paths::default());
    let ways = [false, true].map(|taken| paths.add(instructions.iter().map(|&it| (it, taken)), |_| {}));
    let (mut core, mut cycles) = (Box::<Core>::default(), [0; 5]);
    let rounds = (0..2 * ROUNDS).map(&mut round).map(|(address, taken)| (ways[usize::from(taken)], vec![address; 4]));
    for batch in rounds.collect::<Vec<_>>().chunks(ROUNDS as usize) {
        cycles = [0; 5];
        run(&mut core, &paths, batch).concat().into_iter().for_each(|(_, cause, it)| cycles[cause as usize] += it);
    }
    let causes = [Cause::Issue, Cause::Chain, Cause::Memory, Cause::Branch, Cause::Fetch];
    let main = causes.into_iter().max_by_key(|&cause| cycles[cause as usize]).unwrap();
    (cycles.iter().sum::<u64>() as f64 / ROUNDS as f64, main)
}

#[track_caller]
fn expect((cycles, cause): (f64, Cause), wanted: std::ops::RangeInclusive<u64>, wanted_cause: Cause) {
    let is_near = (*wanted.start() as f64 - 0.05..=*wanted.end() as f64 + 0.05).contains(&cycles);
    assert!(is_near && cause == wanted_cause, "{cycles} for {cause:?}");
}

fn in_place(_: u64) -> (u64, bool) {
    (0x10_0000, true)
}

#[test]
fn independent_instructions_fill_the_width_and_a_chain_takes_its_latencies() {
    let adds =
        |a: &mut CodeAssembler| [rax, rbx, rcx, rdx, rsi, rdi, r8, r9].into_iter().try_for_each(|it| a.add(it, 1));
    expect(measure(adds, in_place), 2..=2, Cause::Issue);
    expect(measure(|a| a.imul_2(rax, rax).and(a.mov(rbx, rax)).and(a.add(rax, rbx)), in_place), 4..=4, Cause::Chain);
    expect(measure(|a| a.xor(eax, eax).and(a.imul_2(rax, rax)), in_place), 1..=1, Cause::Issue);
    expect(measure(|a| a.vdivsd(xmm0, xmm1, xmm2), in_place), 4..=4, Cause::Issue);
    expect(measure(|a| a.vdivsd(xmm0, xmm0, xmm2), in_place), 14..=14, Cause::Chain);
}

#[test]
fn a_unit_that_there_are_few_of_bounds_the_rate() {
    let four =
        |each: fn(&mut CodeAssembler) -> Result<(), IcedError>| measure(|a| (0..4).try_for_each(|_| each(a)), in_place);
    expect(four(|a| a.imul_3(rax, rbx, 3)), 4..=4, Cause::Issue);
    expect(four(|a| a.mov(qword_ptr(rdi), rax)), 4..=4, Cause::Issue);
    expect(four(|a| a.mov(rax, qword_ptr(rdi))), 2..=2, Cause::Issue);
    expect(four(|a| a.vmulpd(ymm0, ymm1, ymm2)), 2..=2, Cause::Issue);
}

#[test]
fn long_paths_in_one_batch_cost_what_single_instructions_do() {
    let mut rng = fastrand::Rng::with_seed(24);
    let instructions = decode(|a| {
        (0..20_000).try_for_each(|_| {
            let [first, second] = [(); 2].map(|()| [rax, rbx, rcx, rdx, rsi][rng.usize(..5)]);
            match rng.u8(..40) {
                0 => a.div(first),
                1 => a.lock().add(qword_ptr(first), second),
                2..8 => a.jne(0),
                8..16 => a.mov(first, qword_ptr(second)),
                16..28 => a.mov(qword_ptr(first), second),
                28..32 => a.add(dword_ptr(first), 1),
                32..36 => a.imul_2(first, qword_ptr(second)),
                _ => a.add(first, second),
            }
        })
    });
    let mut address = || rng.u64(..) >> [40, 50, 58][rng.usize(..3)];
    let steps: Vec<_> =
        [&instructions; 3].into_iter().flatten().map(|&it| (it, address() % 2 == 0, address())).collect();
    let [whole, single] = [(37, usize::MAX), (1, 1)].map(|(length, paths_in_batch)| {
        let (mut core, mut paths, mut ops, mut incidents) = (Box::<Core>::default(), Paths::default(), vec![], vec![]);
        let add = |run: &[(Instruction, bool, u64)]| {
            let addresses = run.iter().filter(|it| it.0.accesses.count > 0).map(|it| it.2).collect();
            (paths.add(run.iter().map(|it| (it.0, it.1)), |_| {}), addresses)
        };
        let runs: Vec<_> = steps.chunks(length).map(add).collect();
        for (before, batch) in runs.chunks(paths_in_batch).enumerate() {
            let [of_ops, of_incidents] = run(&mut core, &paths, batch);
            let step = |it: Origin| (before + usize::from(it.path)) * length + usize::from(it.instruction);
            ops.extend(of_ops);
            incidents.extend(of_incidents.into_iter().map(|(origin, cause, cycles)| (step(origin), cause, cycles)));
        }
        (ops, incidents)
    });
    assert!(whole == single);
    for cause in [Cause::Issue, Cause::Chain, Cause::Memory, Cause::Branch, Cause::Fetch] {
        assert!(whole.1.iter().any(|it| it.1 == cause), "{cause:?}");
    }
}

#[test]
fn a_chain_can_pass_through_memory() {
    expect(measure(|a| a.add(qword_ptr(rdi), 1), in_place), L1_LATENCY + 1..=L1_LATENCY + 1, Cause::Chain);
    expect(measure(|a| a.add(dword_ptr(rdi), 1), |round| (round % 512 * 4, true)), 1..=1, Cause::Issue);
    expect(measure(|a| a.lock().add(qword_ptr(rdi), 1), in_place), 18..=26, Cause::Memory);
    let widened = |a: &mut CodeAssembler| a.mov(byte_ptr(rdi), al).and(a.mov(eax, dword_ptr(rdi)));
    expect(measure(widened, in_place), L1_LATENCY + FAILED_FORWARDING..=L1_LATENCY + FAILED_FORWARDING, Cause::Chain);
}

#[test]
fn only_independent_misses_overlap_and_a_stream_is_prefetched() {
    let mut rng = fastrand::Rng::with_seed(21);
    let mut scattered = |_| (rng.u64(..1 << 24) * LINE, true);
    let (chase, gather) =
        (|a: &mut CodeAssembler| a.mov(rax, qword_ptr(rax)), |a: &mut CodeAssembler| a.mov(rbx, qword_ptr(rax)));
    expect(measure(chase, in_place), L1_LATENCY..=L1_LATENCY, Cause::Chain);
    expect(measure(chase, &mut scattered), MEMORY_LATENCY..=2 * MEMORY_LATENCY, Cause::Memory);
    expect(measure(gather, &mut scattered), MEMORY_LATENCY / FILL_BUFFERS..=MEMORY_LATENCY / 2, Cause::Memory);
    expect(measure(chase, |round| (round * LINE, true)), MEMORY_INTERVAL..=2 * MEMORY_INTERVAL, Cause::Memory);
}

#[test]
fn a_long_pattern_is_learnt_and_chance_is_not() {
    let branch = |a: &mut CodeAssembler| a.jmp(2);
    let mut rng = fastrand::Rng::with_seed(22);
    let pattern: Vec<_> = (0..100).map(|_| rng.bool()).collect();
    expect(measure(branch, |round| (0, pattern[round as usize % pattern.len()])), 1..=2, Cause::Issue);
    expect(measure(branch, |_| (0, rng.bool())), MISPREDICTION / 2..=MISPREDICTION / 2 + 2, Cause::Branch);
}

#[test]
fn both_kinds_of_cache_hit_where_a_plain_one_does() {
    let (mut rng, mut hits) = (fastrand::Rng::with_seed(23), 0);
    let (mut first, mut outer) = (FirstLevel::<64, 4>::default(), OuterCache::<64, 4>::default());
    let mut plain = Cache::new(Geometry::new(64 * 64, 4, 64).unwrap());
    for now in 1..20_000 {
        // Half of these share their hint with another.
        let (line, reads) = (rng.u64(..50) + (rng.u64(..2) << 12), rng.bool());
        let (by_hint, expected) = (first.hit(line, line, reads, now), plain.access(Span::new(Address(line * 64), 1)));
        assert_eq!(by_hint.is_some() || first.touch(line, reads, now).1 != Found::Absent, expected);
        assert_eq!(outer.access(line), expected);
        hits += u32::from(by_hint.is_some());
    }
    assert!((2000..15_000).contains(&hits));
}

#[test]
#[ignore = "needs llvm-mca"]
fn latencies_are_those_of_llvm_mca() {
    let mut a = CodeAssembler::new(64).unwrap();
    let samples = [
        a.imul_2(rax, rbx),
        a.mul(rbx),
        a.popcnt(rax, rbx),
        a.tzcnt(rax, rbx),
        a.pext(rax, rbx, rcx),
        a.shl(rax, 3),
        a.adc(rax, rbx),
        a.cmove(rax, rbx),
        a.bswap(rax),
        a.bswap(eax),
        a.addsd(xmm0, xmm1),
        a.mulps(xmm0, xmm1),
        a.vfmadd231pd(ymm0, ymm1, ymm2),
        a.divss(xmm0, xmm1),
        a.divsd(xmm0, xmm1),
        a.sqrtss(xmm0, xmm1),
        a.sqrtsd(xmm0, xmm1),
        a.roundsd(xmm0, xmm1, 1),
        a.cvtsi2sd(xmm0, rax),
        a.cvttsd2si(rax, xmm0),
        a.haddps(xmm0, xmm1),
        a.pmulld(xmm0, xmm1),
        a.aesenc(xmm0, xmm1),
        a.pshufb(xmm0, xmm1),
        a.vpermd(ymm0, ymm1, ymm2),
        a.vpaddd(ymm0, ymm1, ymm2),
        a.pmovmskb(eax, xmm0),
        a.ucomisd(xmm0, xmm1),
        a.vpbroadcastb(ymm0, xmm1),
        a.pcmpistri(xmm0, xmm1, 1),
        a.ptest(xmm0, xmm1),
        a.vblendvps(ymm0, ymm1, ymm2, ymm3),
    ];
    assert!(samples.iter().all(Result::is_ok));
    for raw in a.instructions() {
        let mut text = String::new();
        GasFormatter::new().format(raw, &mut text);
        let script = "echo \"$0\" | llvm-mca -mcpu=skylake -all-views=false -instruction-info | tail -n 1";
        let row = std::process::Command::new("sh").args(["-c", script, &text]).output().unwrap().stdout;
        let theirs = String::from_utf8(row).unwrap().split_whitespace().nth(1).map(|latency| latency.parse());
        assert_eq!(Some(Ok(Timings::default().of(raw).latency)), theirs, "{text}");
    }
}

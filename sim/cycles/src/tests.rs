//! Loops whose cycles follow from the parameters by hand.

use crate::first_level::FirstLevel;
use crate::parameters::*;
use crate::timings::Timings;
use crate::{Accesses, Cause, Core, Decoder, Ledger};
use cachemodel::{Address, Cache, Geometry, Span};
use iced_x86::code_asm::*;
use iced_x86::{Formatter, GasFormatter, InstructionInfoFactory, OpAccess};

const ROUNDS: u64 = 20_000;

impl Ledger for [u64; 5] {
    fn charge(&mut self, _: usize, cause: Cause, cycles: u64) {
        self[cause as usize] += cycles;
    }
}

/// The cycles of a round, and its main cause. `round` gives each round's data address and whether its last
/// instruction is taken.
fn measure(
    body: impl Fn(&mut CodeAssembler) -> Result<(), IcedError>,
    mut round: impl FnMut(u64) -> (u64, bool),
) -> (f64, Cause) {
    let mut assembler = CodeAssembler::new(64).unwrap();
    body(&mut assembler).unwrap();
    let (code, mut decoder, mut info) =
        (assembler.assemble(0).unwrap(), Decoder::default(), InstructionInfoFactory::new());
    let decode = |raw: iced_x86::Instruction| {
        let memory = info.info(&raw).used_memory().first().copied();
        let size = |unless| memory.filter(|it| it.access() != unless).map_or(0, |it| it.memory_size().size() as u8);
        let accesses =
            Accesses { count: memory.is_some().into(), load: size(OpAccess::Write), store: size(OpAccess::Read) };
        decoder.decode(&code[raw.ip() as usize..], Address(raw.ip()), accesses, false)
    };
    let ops: Vec<_> = iced_x86::Decoder::new(64, &code, 0).into_iter().map(decode).collect();
    let (mut core, mut cycles) = (Box::<Core>::default(), [0; 5]);
    for number in 0..2 * ROUNDS {
        cycles = if number == ROUNDS { [0; 5] } else { cycles };
        let (address, taken) = round(number);
        core.run(&ops, taken, &[[address as u32, (address >> 32) as u32]; 8], &mut cycles);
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
fn a_chain_can_pass_through_memory() {
    expect(measure(|a| a.add(qword_ptr(rdi), 1), in_place), FORWARDING + 1..=FORWARDING + 1, Cause::Chain);
    expect(measure(|a| a.add(dword_ptr(rdi), 1), |round| (round % 512 * 4, true)), 1..=1, Cause::Issue);
    expect(measure(|a| a.lock().add(qword_ptr(rdi), 1), in_place), 18..=24, Cause::Memory);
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
    let branch = |a: &mut CodeAssembler| a.jmp(2).and(a.jne(0));
    let mut rng = fastrand::Rng::with_seed(22);
    let pattern: Vec<_> = (0..100).map(|_| rng.bool()).collect();
    expect(measure(branch, |round| (0, pattern[round as usize % pattern.len()])), 1..=2, Cause::Issue);
    expect(measure(branch, |_| (0, rng.bool())), MISPREDICTION / 2..=MISPREDICTION / 2 + 2, Cause::Branch);
}

#[test]
fn the_first_level_hits_where_a_plain_cache_does() {
    let (mut rng, mut hits) = (fastrand::Rng::with_seed(23), 0);
    let (mut fast, mut plain) = (FirstLevel::new(64, 4), Cache::new(Geometry::new(64 * 64, 4, 64).unwrap()));
    for _ in 0..20_000 {
        // Half of these share their hint with another.
        let line = rng.u64(..50) + (rng.u64(..2) << 12);
        let found = fast.find(line);
        assert_eq!(found, plain.access(Span::new(Address(line * 64), 1)).then_some(line));
        found.map_or_else(|| fast.insert(line, line), |_| hits += 1);
    }
    assert!((5000..15_000).contains(&hits));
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

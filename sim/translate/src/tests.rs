//! What can be checked without running the code. The end-to-end tests hold it to the step engine.

use super::*;
use events::{Exit, Leaning, Survey, Transfer};
use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic};
use std::collections::BTreeMap;

const START: GuestAddr = GuestAddr(0x40_0000);
const GRAPH: Layout = Layout { addresses: false, stack: true, arguments: false, sieve: None };

#[derive(Default)]
struct Program {
    code: Vec<u8>,
    volatile: bool,
    arena: BTreeMap<CacheAddr, u8>,
    traces: Vec<(Vec<events::Instruction>, Vec<Exit>)>,
}

impl Environment for Program {
    fn fetch(&mut self, address: GuestAddr, buffer: &mut [u8]) -> Fetched {
        let rest = self.code.get((address - START) as usize..).unwrap_or_default();
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        Fetched { length, volatile: self.volatile }
    }

    fn write(&mut self, address: CacheAddr, bytes: &[u8]) {
        self.arena.extend(bytes.iter().enumerate().map(|(offset, &byte)| (address + offset, byte)));
    }

    fn is_local_jump(&mut self, _: GuestAddr, _: GuestAddr) -> bool {
        true
    }

    fn is_stub(&mut self, _: GuestAddr) -> bool {
        false
    }

    fn folds_stub(&mut self, _: GuestAddr, _: GuestAddr) -> bool {
        true
    }

    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        tags.extend(trace.exits.iter().map(|exit| Tag(exit.retired.into())));
        self.traces.push((trace.instructions.to_vec(), trace.exits.to_vec()));
    }
}

impl Program {
    fn of(hex: &str) -> Self {
        Self { code: hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect(), ..Self::default() }
    }

    fn translate(&mut self, mode: Mode) -> (CodeCache, CacheAddr) {
        let arena = Arena::at(GuestAddr(0x7fc0_0000_0000));
        let mut cache = CodeCache::new(arena, Routines::assemble(arena).0, mode);
        let entry = cache.enter(Destination { address: START, arrival: Arrival::Branch }, self);
        (cache, entry)
    }

    fn first_exits(mut self, layout: Layout) -> Vec<(u16, Transfer)> {
        self.translate(Mode { layout, ..Mode::default() });
        self.traces[0].1.iter().map(|exit| (exit.retired, exit.transfer)).collect()
    }

    fn translated(&self, entry: CacheAddr) -> Vec<Instruction> {
        let bytes: Vec<u8> = (0..).map_while(|offset| self.arena.get(&(entry + offset)).copied()).collect();
        Decoder::with_ip(64, &bytes, entry.0, DecoderOptions::NONE).into_iter().collect()
    }
}

#[test]
fn a_trace_runs_through_branches_not_taken() {
    // test eax, eax; je +1; nop; ret
    let exits = Program::of("85 c0 74 01 90 c3").first_exits(GRAPH);
    assert_eq!(exits, [(2, Transfer::Local(START + 5)), (4, Transfer::Return)]);
}

#[test]
fn a_branch_after_the_stack_has_risen_reports_it_both_ways() {
    // pop rax; je +1; nop; ret
    let exits = Program::of("58 74 01 90 c3").first_exits(GRAPH);
    assert_eq!(exits, [(2, Transfer::Jump(Some(START + 4))), (2, Transfer::Boundary)]);
}

#[test]
fn a_call_runs_on_through_a_linker_stub_unless_there_is_a_budget() {
    // nop; call +1; ret; endbr64; jmp [rip]
    let code = "90 e8 01 00 00 00 c3 f3 0f 1e fa ff 25 00 00 00 00";
    assert_eq!(Program::of(code).first_exits(GRAPH), [(4, Transfer::Call(None))]);
    let mut timed = Program::of(code);
    timed.translate(Mode { layout: GRAPH, budget: true, ..Mode::default() });
    assert_eq!(timed.traces[0].1, [Exit { retired: 2, transfer: Transfer::Call(Some(START + 7)) }]);
}

#[test]
fn a_small_loop_is_unrolled() {
    // dec ecx; jne -4; ret
    let exits = Program::of("ff c9 75 fc c3").first_exits(GRAPH);
    assert_eq!(exits[..2], [(2, Transfer::Next), (4, Transfer::Next)]);
    assert!(exits.iter().any(|&(_, transfer)| transfer == Transfer::Local(START)));
}

#[test]
fn a_busy_trace_is_replaced_by_one_that_follows_its_usual_path() {
    // test eax, eax; jne +1; ret; test ebx, ebx; je +1; ret; nop; ret
    let mut program = Program::of("85 c0 75 01 c3 85 db 74 01 c3 90 c3");
    let (mut cache, old) = program.translate(Mode { layout: GRAPH, ..Mode::default() });
    let branches = [(2, true), (7, false)].map(|(at, is_strong)| (START + at, Leaning { taken: true, is_strong }));
    cache.straighten(Survey { busy: vec![START], branches: branches.into() }, &mut program);

    let exits: Vec<_> = program.traces[1].1.iter().map(|exit| (exit.retired, exit.transfer)).collect();
    assert_eq!(exits, [(2, Transfer::Next), (4, Transfer::Next), (6, Transfer::Return)]);
    let new = cache.enter(Destination { address: START, arrival: Arrival::Branch }, &mut program);
    assert_eq!(program.translated(old)[0].near_branch_target(), new.0);
    // The tag of the exit that is seldom taken is stored only if it is.
    let tags = program.translated(new).into_iter().filter(|it| it.code() == Code::Mov_rm32_imm32);
    assert_eq!(tags.map(|store| store.immediate32()).collect::<Vec<_>>(), [4, 6]);
}

#[test]
fn a_busy_loop_compares_the_cursor_only_where_no_one_can_see_the_flags() {
    // adc eax, ebx; cmp [rdi], eax; test eax, eax; sub ecx, 1; jne -11; ret
    let mut program = Program::of("11 d8 39 07 85 c0 83 e9 01 75 f5 c3");
    let (mut cache, _) = program.translate(Mode::default());
    let branches = vec![(START + 9, Leaning { taken: true, is_strong: true })];
    cache.straighten(Survey { busy: vec![START], branches }, &mut program);

    let entry = cache.enter(Destination { address: START, arrival: Arrival::Branch }, &mut program);
    let code = program.translated(entry);
    let comparisons: Vec<_> = code.windows(3).filter(|three| three[0].code() == Code::Cmp_r64_rm64).collect();
    let &[[comparison, _, hider]] = &comparisons[..] else { panic!("{comparisons:?}") };
    assert_eq!(hider.mnemonic(), Mnemonic::Sub);
    // Between the two the flags are not the program's, so its state is known only before them.
    let known = [comparison, hider].map(|it| cache.recover(CacheAddr(it.ip())).map(|place| place.address));
    assert_eq!(known, [Some(START + 6), None]);
}

#[test]
fn code_that_can_change_ends_after_a_store() {
    // nop; mov [rdi], al; ret
    let program = Program { volatile: true, ..Program::of("90 88 07 c3") };
    assert_eq!(program.first_exits(GRAPH), [(2, Transfer::Next)]);
}

#[test]
fn every_instruction_that_can_fault_leads_back_to_the_program() {
    // mov r11, [r10]; add [r11+r9], r10; ret
    let mut program = Program::of("4d 8b 1a 4f 01 14 0b c3");
    let layout = Layout { addresses: true, ..GRAPH };
    let (cache, entry) = program.translate(Mode { layout, budget: true, ..Mode::default() });
    let places = program.translated(entry).into_iter().filter_map(|instruction| {
        let place = cache.recover(CacheAddr(instruction.ip()))?;
        Some((instruction.mnemonic(), place.address - START, place.retired, place.words))
    });
    assert_eq!(
        places.collect::<Vec<_>>(),
        [(Mnemonic::Mov, 0, 0, 0), (Mnemonic::Add, 3, 1, 1), (Mnemonic::Pop, 7, 2, 2)]
    );
}

#[test]
fn invalidated_code_is_translated_again_behind_the_same_entry() {
    let mut program = Program::of("90 c3");
    let (mut cache, entry) = program.translate(Mode::default());
    cache.invalidate(START..START + 1, &mut program);
    assert_eq!(program.translated(entry)[0].mnemonic(), Mnemonic::Jmp);
    program.code = vec![0xc3];
    assert_eq!(cache.enter(Destination { address: START, arrival: Arrival::Branch }, &mut program), entry);
    assert_eq!(program.traces.iter().map(|(instructions, _)| instructions.len()).collect::<Vec<_>>(), [2, 1]);
}

/// Translating ahead reads past calls that never return, so data gets translated too.
#[test]
fn any_bytes_can_be_translated_in_any_mode() {
    let mut random = fastrand::Rng::with_seed(1);
    let prefixes = [
        0x0f, 0x2e, 0x41, 0x44, 0x48, 0x4d, 0x4f, 0x62, 0x64, 0x65, 0x66, 0x67, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3, 0xff,
        0x05,
    ];
    let arena = Arena::at(GuestAddr(0x7fc0_0000_0000));
    for _ in 0..40 {
        let code = (0..2000)
            .map(|_| if random.bool() { random.u8(..) } else { prefixes[random.usize(..prefixes.len())] })
            .collect();
        let mut program = Program { code, volatile: random.bool(), ..Program::default() };
        let sieve = events::Sieve::new([64, random.u64(2..=16), 64], 64, 0).filter(|_| random.bool());
        let addresses = sieve.is_none() && random.bool();
        let layout = Layout { addresses, stack: random.bool(), arguments: random.bool(), sieve };
        let mode = Mode { layout, budget: random.bool(), fixed_cpu: random.bool(), ..Mode::default() };
        let mut cache = CodeCache::new(arena, Routines::assemble(arena).0, mode);
        cache.flush(mode, &mut program);
        for offset in 0..2000 {
            cache.enter(Destination { address: START + offset, arrival: Arrival::Branch }, &mut program);
            program.arena.clear();
        }
        let mut leaning = |offset| (START + offset, Leaning { taken: random.bool(), is_strong: random.bool() });
        let (busy, branches) = ((0..500).map(|offset| START + offset).collect(), (0..2000).map(&mut leaning).collect());
        cache.straighten(Survey { busy, branches }, &mut program);
        for (instructions, exits) in &program.traces {
            assert_eq!(usize::from(exits.last().unwrap().retired), instructions.len());
            assert!(exits.iter().all(|&exit| layout.payload_words(instructions, exit) <= events::MAX_PAYLOAD_WORDS));
        }
    }
}

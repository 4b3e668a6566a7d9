use super::*;
use events::AccessKind::{self, Modify, Read, Write};

fn decode(hex: &str) -> Decoded {
    let code: Vec<u8> = hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
    let decoded = Describer::default().read(&code, GuestAddr(0x1000), Detail::Full).next().unwrap();
    assert_eq!(usize::from(decoded.event.length), code.len(), "{hex}");
    decoded
}

/// Register number n holds n × 0x100, and `fs` is at 0x70000.
fn accesses(hex: &str) -> Vec<(AccessKind, u8, u64)> {
    let decoded = decode(hex);
    let address = |operand: Operand| operand.address(|register| register.number() as u64 * 0x100, |_| 0x70000).0;
    let pairs = decoded.event.accesses.into_iter().flatten().zip(decoded.operands.into_iter().flatten());
    pairs.map(|(access, operand)| (access.kind, access.size, address(operand))).collect()
}

#[test]
fn stack_accesses_are_described() {
    assert_eq!(accesses("50"), [(Write, 8, 0x3f8)], "push rax");
    assert_eq!(accesses("c3"), [(Read, 8, 0x400)], "ret");
    assert_eq!(accesses("c9"), [(Read, 8, 0x500)], "leave");
    assert_eq!(accesses("ff 17"), [(Read, 8, 0x700), (Write, 8, 0x3f8)], "call [rdi]");
    assert_eq!(accesses("8f 44 24 08"), [(Read, 8, 0x400), (Write, 8, 0x410)], "pop [rsp+8]");
}

#[test]
fn read_modify_write_is_one_access() {
    assert_eq!(accesses("01 07"), [(Modify, 4, 0x700)], "add [rdi], eax");
    assert_eq!(accesses("f0 48 0f b1 0f"), [(Modify, 8, 0x700)], "lock cmpxchg");
    assert!(decode("87 07").event.atomic, "xchg [rdi], eax");
    assert!(!decode("4c 87 d0").event.atomic, "xchg rax, r10");
}

#[test]
fn hints_access_nothing() {
    for hint in ["48 8d 07", "0f 1f 00", "0f 18 08", "0f ae 38", "0f a3 c8"] {
        assert_eq!(accesses(hint), [], "{hint}");
    }
}

#[test]
fn every_addressing_form_is_understood() {
    assert_eq!(accesses("8b 05 10 00 00 00"), [(Read, 4, 0x1016)], "rip-relative");
    assert_eq!(accesses("64 48 8b 04 25 28 00 00 00"), [(Read, 8, 0x70028)], "fs:[0x28]");
    assert_eq!(accesses("67 8b 80 ff ff ff ff"), [(Read, 4, 0xffff_ffff)], "[eax-1]");
    assert_eq!(accesses("a4"), [(Read, 1, 0x600), (Write, 1, 0x700)], "movsb");
    assert_eq!(accesses("d7"), [(Read, 1, 0x300)], "xlat");
    assert_eq!(accesses("0f ae 27"), [(Write, 255, 0x700)], "xsave");
}

#[test]
fn repeated_strings_and_vectors_carry_their_own_accesses() {
    let scan =
        StringOp { size: 1, reads_source: false, destination: Some(Read), while_zero: Some(false), narrow: false };
    assert_eq!(decode("f2 ae").kind, Kind::Repeat(scan));
    let copy = StringOp { size: 8, reads_source: true, destination: Some(Write), while_zero: None, narrow: false };
    assert_eq!(decode("f3 48 a5").kind, Kind::Repeat(copy));
    let Kind::Vector(gather) = decode("c4 e2 6d 91 04 8f").kind else { panic!("vpgatherqd is a vector access") };
    assert_eq!((gather.op.lanes, gather.op.index_size, gather.op.scale, gather.mask), (4, 8, 4, Register::XMM2));
    let Kind::Vector(store) = decode("c4 e2 75 2f 07").kind else { panic!("vmaskmovpd is a vector access") };
    assert_eq!((store.op.lanes, store.op.access), (4, Access { kind: Write, size: 8 }));
}

#[test]
fn a_partial_write_needs_the_old_value() {
    assert!(!decode("41 89 c2").reads.contains(Register::R10), "mov r10d, eax");
    assert!(decode("41 88 c2").reads.contains(Register::R10), "mov r10b, al");
    assert!(decode("4c 0f 44 d0").reads.contains(Register::R10), "cmove r10, rax");
}

#[test]
fn stack_changes_are_constant_or_unknown() {
    let changes = ["58", "48 83 ec 18", "5c", "c9", "48 89 c4", "90"].map(|hex| decode(hex).stack_change);
    assert_eq!(changes, [Some(8), Some(-24), None, None, None, Some(0)]);
}

#[test]
fn a_client_request_is_one_instruction() {
    assert_eq!(decode("48 c1 c7 03 48 c1 c7 0d 48 c1 c7 3d 48 c1 c7 33 48 87 db").kind, Kind::Request);
}

#[test]
fn code_that_ends_within_an_instruction_yields_nothing() {
    assert!(Describer::default().read(&[0xb8, 1], GuestAddr(0), Detail::Full).next().is_none());
}

#[test]
fn a_set_holds_the_whole_of_any_general_register() {
    for register in Register::values() {
        let members: Vec<_> =
            (0..16u32).map(|it| Register::RAX + it).filter(|&it| RegisterSet::of(register).contains(it)).collect();
        assert_eq!(members, Vec::from_iter(register.is_gpr().then(|| register.full_register())), "{register:?}");
    }
}

#[test]
fn a_brief_description_lacks_only_what_it_may() {
    let mut random = fastrand::Rng::with_seed(1);
    let prefixes = [0x0f, 0x41, 0x44, 0x48, 0x4d, 0x62, 0x64, 0x66, 0x67, 0xc4, 0xc5, 0xf0, 0xf2, 0xf3];
    let byte = |_| if random.u8(..3) > 0 { random.u8(..) } else { random.choice(prefixes).unwrap() };
    let code: Vec<u8> = (0..400_000).map(byte).collect();
    let essence = |step: Decoded| {
        let borrowed = [Register::R9, Register::R10, Register::R11]
            .map(|it| [step.reads, step.writes].map(|set| set.contains(it)));
        let kind = if matches!(step.kind, Kind::Vector(_)) { Kind::Plain } else { step.kind };
        (events::Instruction { accesses: [None; 2], ..step.event }, kind, borrowed, step.stack_change)
    };
    let [mut full, mut brief] = [(); 2].map(|()| Describer::default());
    let brief = brief.read(&code, GuestAddr(0x1000), Detail::WithoutAccesses);
    for (full, brief) in full.read(&code, GuestAddr(0x1000), Detail::Full).zip(brief) {
        assert_eq!(essence(brief), essence(full), "{}", full.raw);
    }
}

//! The answers of the fixed processors: a Haswell, and the same without what x86-64-v2 lacks.

use crate::Cpu;

const BRAND: &[u8; 48] = b"Intel(R) Core(TM) i7-4910MQ CPU @ 2.90GHz\0\0\0\0\0\0\0";
/// In `ecx` of leaf 1: PCLMUL, FMA, MOVBE, AES, XSAVE, OSXSAVE, AVX, F16C and RDRAND.
const BEYOND_V2: u32 = 1 << 1 | 1 << 12 | 1 << 22 | 1 << 25 | 1 << 26 | 1 << 27 | 1 << 28 | 1 << 29 | 1 << 30;

pub(crate) fn brand() -> &'static str {
    str::from_utf8(BRAND).unwrap_or_default().trim_end_matches('\0')
}

/// A cache, as leaf 4 describes it.
pub(crate) struct Cache {
    pub(crate) level: u32,
    pub(crate) kind: &'static str,
    pub(crate) ways: u32,
    pub(crate) line: u32,
    pub(crate) sets: u32,
    /// Whether all cores use the same one.
    pub(crate) is_shared: bool,
}

pub(crate) fn caches() -> impl Iterator<Item = Cache> {
    (0..).map(|index| haswell(4, index, 0)).take_while(|&[eax, ..]| eax != 0).map(|[eax, ebx, ecx, _]| Cache {
        level: eax >> 5 & 7,
        kind: ["Data", "Instruction", "Unified"][(eax & 3) as usize - 1],
        ways: (ebx >> 22) + 1,
        line: (ebx & 0xfff) + 1,
        sets: ecx + 1,
        is_shared: eax >> 14 & 0xfff > 1,
    })
}

/// The id of a processor's interrupt controller. The odd ones belong to the cores' unused second threads.
pub(crate) fn apic_id(processor: u32) -> u32 {
    2 * processor
}

/// `eax`, `ebx`, `ecx` and `edx` on the processor with this number.
pub(crate) fn answer(cpu: Cpu, processor: u32, leaf: u32, subleaf: u32) -> [u32; 4] {
    let [eax, ebx, ecx, edx] = haswell(leaf, subleaf, apic_id(processor));
    match (cpu, leaf) {
        (Cpu::V2, 1) => [eax, ebx, ecx & !BEYOND_V2, edx],
        (Cpu::V2, 7 | 0xd) => [0; 4],
        (Cpu::V2, 0x8000_0001) => [eax, ebx, ecx & 1, edx],
        _ => [eax, ebx, ecx, edx],
    }
}

fn haswell(leaf: u32, subleaf: u32, apic: u32) -> [u32; 4] {
    let text = |bytes: &[u8], index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    match (leaf, subleaf) {
        (0, _) => [0xd, text(b"Genu", 0), text(b"ntel", 0), text(b"ineI", 0)],
        (1, _) => [0x0003_06c3, apic << 24 | 0x0010_0800, 0x7ffa_fbff, 0xbfeb_fbff],
        (2, _) => [0x7603_6301, 0x00f0_b6ff, 0, 0x00c1_0000],
        (4, 0) => [0x1c00_4121, 0x01c0_003f, 0x3f, 0],
        (4, 1) => [0x1c00_4122, 0x01c0_003f, 0x3f, 0],
        (4, 2) => [0x1c00_4143, 0x01c0_003f, 0x1ff, 0],
        (4, 3) => [0x1c03_c163, 0x03c0_003f, 0x1fff, 6],
        (5, _) => [0x40, 0x40, 3, 0x0004_2120],
        (6, _) => [0x77, 2, 9, 0],
        (7, 0) => [0, 0x0004_27aa, 0, 0],
        (0xa, _) => [0x0730_0803, 0, 0, 0x603],
        (0xb, 0) => [1, 2, 0x100, apic],
        (0xb, 1) => [4, 8, 0x201, apic],
        (0xb, _) => [0, 0, subleaf & 0xff, apic],
        (0xd, 2) => [0x100, 0x240, 0, 0],
        (0x8000_0000, _) => [0x8000_0008, 0, 0, 0],
        (0x8000_0001, _) => [0, 0, 0x21, 0x2c10_0800],
        (0x8000_0002..=0x8000_0004, _) => {
            std::array::from_fn(|index| text(BRAND, (leaf as usize - 0x8000_0002) * 4 + index))
        }
        (0x8000_0006, _) => [0, 0, 0x0100_6040, 0],
        (0x8000_0007, _) => [0, 0, 0, 0x100],
        (0x8000_0008, _) => [0x3027, 0, 0, 0],
        (0xd, 1..) | (3..=0xc | 0x8000_0005, _) => [0; 4],
        // Intel's processors answer a leaf that they lack as they do their highest.
        _ => [7, 0x340, 0x340, 0],
    }
}

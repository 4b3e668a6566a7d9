//! Finds an instruction in the table of timings.

use crate::parameters::{LOCKED, RENAMED, SIMPLE, TIMINGS};
use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

/// What an instruction needs that there is less of than the issue width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Any,
    Shifter,
    Multiplier,
    Float,
    Shuffler,
    Divider,
    /// All earlier instructions and stores are finished first.
    Lock,
    /// The same, and all later instructions wait for it.
    Serial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub micro_ops: u8,
    /// In cycles.
    pub latency: u8,
    pub unit: Unit,
    /// For how many slots it keeps the unit busy.
    pub interval: u8,
}

/// The timings found so far, by mnemonic, size of the first operand, and form.
#[derive(Default)]
pub struct Timings(FxHashMap<(Mnemonic, usize, &'static str), Timing>);

impl Timings {
    /// That of the instruction without any load or store.
    pub fn of(&mut self, raw: &Instruction) -> Timing {
        let has_memory = raw.op_kinds().any(|kind| kind == OpKind::Memory);
        if raw.has_lock_prefix() || raw.mnemonic() == Mnemonic::Xchg && has_memory {
            return LOCKED;
        }
        let size =
            if raw.op0_kind() == OpKind::Register { raw.op0_register().size() } else { raw.memory_size().size() };
        let key = (raw.mnemonic(), size, form(raw, has_memory));
        *self.0.entry(key).or_insert_with(|| find(&format!("{:?}", key.0).to_lowercase(), size, key.2))
    }
}

fn form(raw: &Instruction, has_memory: bool) -> &'static str {
    let [first, second] = [raw.op0_register(), raw.op1_register()];
    let is_three_part = raw.memory_base() != Register::None && raw.memory_index() != Register::None;
    match raw.mnemonic() {
        Mnemonic::Lea if is_three_part && raw.memory_displacement64() != 0 => "three",
        Mnemonic::Imul if raw.op_count() == 1 => "wide",
        Mnemonic::Shl | Mnemonic::Shr | Mnemonic::Sar | Mnemonic::Rol | Mnemonic::Ror if second == Register::CL => "cl",
        _ if has_memory => "memory",
        _ if raw.op_count() != 2 || raw.op1_kind() != OpKind::Register => "",
        _ if first.is_gpr() != second.is_gpr() => "cross",
        _ if first.size() >= 4 && first.full_register() != second.full_register() => "copy",
        _ => "",
    }
}

fn find(mnemonic: &str, size: usize, form: &str) -> Timing {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let is_any = |patterns: &str| {
        patterns.split(' ').any(|pattern| {
            let (pattern, suffix) = pattern.split_once(':').map_or((pattern, None), |it| (it.0, Some(it.1)));
            fits(pattern, name) && suffix.is_none_or(|suffix| suffix == form || suffix.parse() == Ok(size))
        })
    };
    if is_any("mov*:memory *broadcast*:memory lddqu push pop mov:copy movzx:copy movap*:copy movup*:copy movdq*:copy") {
        return RENAMED;
    }
    TIMINGS.iter().find(|(patterns, _)| is_any(patterns)).map_or(SIMPLE, |&(_, timing)| timing)
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])))
}

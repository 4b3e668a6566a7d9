//! From a place in translated code back to the program's state.

use crate::CacheAddr;
use events::{GuestAddr, StringOp, Tag};
use iced_x86::Register;

/// Where a cursor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorPlace {
    /// In a register.
    Register(Register),
    /// In its [`crate::Slot`].
    Slot,
}

/// The state just before one of the program's instructions. Registers that are not borrowed are the program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recovery {
    /// The instruction.
    pub address: GuestAddr,
    /// The tag of the trace's last exit.
    pub tag: Tag,
    /// How many of the trace's instructions have run.
    pub retired: u16,
    /// How many words they have added to the record.
    pub words: usize,
    /// Where the cursor is.
    pub cursor: CursorPlace,
    /// How many bytes it is past the start of the record.
    pub advance: usize,
    /// With a sieve: where the cursor of its buffer is.
    pub list: CursorPlace,
    /// How many words that is past the accesses of the instructions that have run.
    pub unlisted: usize,
    /// Whether `rax` and `rdx` are in their spill slots.
    pub spilled: bool,
    /// For a repeated string instruction, which may have run some rounds. The record has its first three words.
    pub repeat: Option<StringOp>,
}

/// A [`Recovery`] in eight bytes, as there is one for each instruction translated.
#[derive(Clone, Copy)]
struct Point {
    code_offset: u16,
    address_offset: i16,
    retired: u8,
    /// With a sieve `unlisted`, since the record then has no words of instructions.
    words: u8,
    advance_words: u8,
    /// The places of the two cursors, and flags.
    state: u8,
}

const PLACE_BITS: u8 = 3;
const UNLISTED: u8 = 0x40;
const SPILLED: u8 = 0x80;

impl CursorPlace {
    fn pack(self) -> u8 {
        match self {
            Self::Register(register) => (register as u32 - Register::RDI as u32) as u8,
            Self::Slot => 0,
        }
    }

    fn unpack(bits: u8) -> Self {
        match bits % (1 << PLACE_BITS) {
            0 => Self::Slot,
            number => Self::Register(Register::RDI + u32::from(number)),
        }
    }
}

#[derive(Clone)]
struct TraceStart {
    code: CacheAddr,
    address: GuestAddr,
    tag: Tag,
    first_point: u32,
    repeat: Option<StringOp>,
}

/// The recovery points of all traces, in address order.
#[derive(Clone, Default)]
pub(crate) struct RecoveryMap {
    traces: Vec<TraceStart>,
    points: Vec<Point>,
}

impl RecoveryMap {
    pub(crate) fn begin_trace(&mut self, code: CacheAddr, address: GuestAddr, tag: Tag, repeat: Option<StringOp>) {
        self.traces.push(TraceStart { code, address, tag, first_point: self.points.len() as u32, repeat });
    }

    /// Adds a point to the newest trace, which supplies its `tag` and `repeat`.
    #[inline]
    pub(crate) fn add(&mut self, code: CacheAddr, recovery: Recovery) {
        let trace = self.traces.last().expect("a trace has begun");
        let flags = (u8::from(recovery.spilled) * SPILLED) | (u8::from(recovery.unlisted > 0) * UNLISTED);
        self.points.push(Point {
            code_offset: (code.0 - trace.code.0) as u16,
            address_offset: (recovery.address - trace.address) as i16,
            retired: recovery.retired as u8,
            words: (recovery.words + recovery.unlisted) as u8,
            advance_words: (recovery.advance / 8) as u8,
            state: recovery.cursor.pack() | recovery.list.pack() << PLACE_BITS | flags,
        });
    }

    pub(crate) fn find(&self, code: CacheAddr) -> Option<Recovery> {
        let next = self.traces.partition_point(|trace| trace.code <= code);
        let trace = &self.traces[next.checked_sub(1)?];
        let end = self.traces.get(next).map_or(self.points.len(), |next| next.first_point as usize);
        let points = &self.points[trace.first_point as usize..end];
        let point = points.iter().find(|point| trace.code + usize::from(point.code_offset) == code)?;
        let unlisted = if point.state & UNLISTED != 0 { point.words } else { 0 };
        Some(Recovery {
            address: trace.address + i64::from(point.address_offset) as u64,
            tag: trace.tag,
            retired: point.retired.into(),
            words: (point.words - unlisted).into(),
            cursor: CursorPlace::unpack(point.state),
            list: CursorPlace::unpack(point.state >> PLACE_BITS),
            unlisted: unlisted.into(),
            advance: usize::from(point.advance_words) * 8,
            spilled: point.state & SPILLED != 0,
            repeat: trace.repeat,
        })
    }
}

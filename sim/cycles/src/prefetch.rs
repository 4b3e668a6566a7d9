//! Guesses from the misses of the first cache which lines will be wanted next.

use crate::parameters::{LINE, LONGEST_STRIDE, STREAM_DEGREE, STREAM_DISTANCE, STREAMS};
use cachemodel::{Address, Line};

/// A miss this many lines from a stream's last one belongs to it.
const NEAR: i64 = 3;
const LOADS: usize = 256;

const fn bits() -> [u32; STREAMS] {
    let (mut bits, mut index) = ([0; STREAMS], 0);
    while index < STREAMS {
        (bits[index], index) = (1 << index, index + 1);
    }
    bits
}

#[derive(Clone, Copy, Debug, Default)]
struct Stream {
    /// 1 or -1, once there have been two misses.
    direction: i64,
    /// How many lines past its last miss it has fetched.
    lead: i64,
}

#[derive(Clone, Debug)]
pub struct Prefetcher {
    /// The low bits of the line of each stream's last miss.
    last_lines: [u32; STREAMS],
    streams: [Stream; STREAMS],
    oldest: usize,
    /// By an instruction's label: what it last missed, and how far that was from the miss before.
    strides: [(u64, u64); LOADS],
}

impl Default for Prefetcher {
    fn default() -> Self {
        Self { last_lines: [0; STREAMS], streams: Default::default(), oldest: 0, strides: [(0, 0); LOADS] }
    }
}

impl Prefetcher {
    /// The instruction with this label has missed `address`. Hands the lines that are to come to `fetch`.
    #[inline(always)]
    pub fn missed(&mut self, label: u8, address: Address, mut fetch: impl FnMut(Line)) {
        let (last, stride) = &mut self.strides[usize::from(label)];
        let step = address.0.wrapping_sub(std::mem::replace(last, address.0));
        let is_regular = std::mem::replace(stride, step) == step;
        let is_followed = is_regular && (2 * LINE..=LONGEST_STRIDE).contains(&step.cast_signed().unsigned_abs());
        let line = address.0 / LINE;
        let (direction, leads) = self.follow_stream(line as u32);
        for lead in leads {
            fetch(Line(line.wrapping_add_signed(direction * lead)));
        }
        if is_followed {
            fetch(Line(address.0.wrapping_add(step) / LINE));
        }
    }

    /// The direction of the line's stream, and how far ahead its next lines to fetch are.
    #[inline(always)]
    fn follow_stream(&mut self, line: u32) -> (i64, std::ops::Range<i64>) {
        let is_near = |last: u32| line.wrapping_sub(last).wrapping_add(NEAR as u32) <= 2 * NEAR as u32;
        // The compiler would fold constant bits into scalar code, which takes ten times as long.
        static BITS: [u32; STREAMS] = bits();
        let mut near = 0;
        for (&last, bit) in self.last_lines.iter().zip(std::hint::black_box(&BITS)) {
            near |= u32::from(is_near(last)).wrapping_neg() & bit;
        }
        let index = near.trailing_zeros() as usize;
        if index >= STREAMS {
            (self.last_lines[self.oldest], self.streams[self.oldest]) = (line, Stream::default());
            self.oldest = (self.oldest + 1) % STREAMS;
            return (0, 0..0);
        }
        let step = i64::from(line.wrapping_sub(std::mem::replace(&mut self.last_lines[index], line)).cast_signed());
        let stream = &mut self.streams[index];
        if std::mem::replace(&mut stream.direction, step.signum()) != step.signum() || step == 0 {
            stream.lead = 0;
            return (0, 0..0);
        }
        let lead = (stream.lead - step.abs()).max(0);
        stream.lead = STREAM_DISTANCE.min(lead + STREAM_DEGREE as i64 * step.abs());
        (stream.direction, lead + 1..stream.lead + 1)
    }
}

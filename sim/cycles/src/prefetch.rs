//! Guesses from the misses of the first cache which lines will be wanted next.

use crate::parameters::{LINE, LONGEST_STRIDE, STREAM_DEGREE, STREAM_DISTANCE, STREAMS};
use cachemodel::{Address, Line};

/// A miss this many lines from a stream's last one belongs to it.
const NEAR: i64 = 3;
const LOADS: usize = 256;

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
    /// By the low bits of an instruction's address: what it last missed, and how far that was from the miss before.
    strides: [(u64, u64); LOADS],
}

impl Default for Prefetcher {
    fn default() -> Self {
        Self { last_lines: [0; STREAMS], streams: Default::default(), oldest: 0, strides: [(0, 0); LOADS] }
    }
}

impl Prefetcher {
    /// The lines to fetch after `instruction` has missed `address`.
    #[inline]
    pub fn missed(&mut self, instruction: Address, address: Address) -> impl Iterator<Item = Line> + use<> {
        let (last, stride) = &mut self.strides[instruction.0 as usize % LOADS];
        let step = address.0.wrapping_sub(std::mem::replace(last, address.0));
        let is_regular = std::mem::replace(stride, step) == step;
        let is_followed = is_regular && (2 * LINE..=LONGEST_STRIDE).contains(&step.cast_signed().unsigned_abs());
        let strided = is_followed.then_some(Line(address.0.wrapping_add(step) / LINE));
        let line = address.0 / LINE;
        let (direction, leads) = self.follow_stream(line as u32);
        leads.map(move |lead| Line(line.wrapping_add_signed(direction * lead))).chain(strided)
    }

    /// The direction of the line's stream, and how far ahead its next lines to fetch are.
    #[inline]
    fn follow_stream(&mut self, line: u32) -> (i64, std::ops::Range<i64>) {
        let is_near = |last: u32| line.wrapping_sub(last).wrapping_add(NEAR as u32) <= 2 * NEAR as u32;
        let near = (0..STREAMS).fold(0u32, |near, index| near | u32::from(is_near(self.last_lines[index])) << index);
        let index = near.trailing_zeros() as usize;
        if near == 0 {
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

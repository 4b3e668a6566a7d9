//! A hardware prefetcher for the last-level cache.

use crate::geometry::Shape;
use crate::{Geometry, Line, Span};

const STREAMS: usize = 8;
const PAGE_BITS: u32 = 12;
/// How many lines ahead a stream loads.
const DISTANCE: i64 = 5;

/// Detects runs of adjacent lines among first-level misses, with one detector for each page number modulo 8.
#[derive(Clone, Debug)]
pub(crate) struct Prefetcher {
    shape: Shape,
    streams: [Option<Stream>; STREAMS],
}

#[derive(Clone, Copy, Debug)]
struct Stream {
    line: Line,
    /// The step that led to `line`: 1, -1, or 0 if it was not to an adjacent line.
    direction: i64,
}

impl Prefetcher {
    pub fn new(ll: Geometry) -> Self {
        Self { shape: ll.0, streams: [None; STREAMS] }
    }

    /// Notes a first-level miss. From the third adjacent line in one direction on, returns a line to load.
    pub fn observe(&mut self, span: Span) -> Option<Line> {
        let (line, _) = self.shape.ends(span);
        let stream = &mut self.streams[(span.address.0 >> PAGE_BITS) as usize % STREAMS];
        let stream = stream.get_or_insert(Stream { line, direction: 0 });
        let direction = match line.0.wrapping_sub(stream.line.0) as i64 {
            0 => return None,
            step @ (1 | -1) => step,
            _ => 0,
        };
        let before = std::mem::replace(stream, Stream { line, direction });
        (direction != 0 && direction == before.direction).then(|| self.shape.step(line, direction * DISTANCE))
    }

    pub fn clear(&mut self) {
        self.streams = [None; STREAMS];
    }
}

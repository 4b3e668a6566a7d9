//! Tables of counts.

use crate::profile::Costs;

/// No run counts more kinds of event. The first is always instructions.
pub const MAX_EVENTS: usize = 48;

/// Rows that each hold a count for every event, without an allocation for each row.
#[derive(Clone, Debug)]
pub struct Rows {
    width: usize,
    cells: Vec<u64>,
    /// Where the first row begins: at a line of the host's cache, so that no row spans more of those than it must.
    origin: usize,
}

const CELLS_PER_HOST_LINE: usize = 8;

impl Rows {
    /// No rows, of `width` events each.
    pub fn new(width: usize) -> Self {
        Self { width, cells: Vec::new(), origin: 0 }
    }

    /// Appends a row of zeros.
    #[inline]
    pub fn push(&mut self) -> &mut [u64] {
        if self.cells.len() + self.width > self.cells.capacity() {
            self.grow();
        }
        let start = self.cells.len();
        if self.width == 1 {
            self.cells.push(0);
        } else {
            self.cells.resize(start + self.width, 0);
        }
        &mut self.cells[start..]
    }

    #[cold]
    fn grow(&mut self) {
        self.cells.reserve(self.width + CELLS_PER_HOST_LINE);
        let origin = (self.cells.as_ptr().addr() / size_of::<u64>()).wrapping_neg() % CELLS_PER_HOST_LINE;
        self.cells.splice(..self.origin, std::iter::repeat_n(0, origin));
        self.origin = origin;
    }

    /// One row.
    #[inline]
    pub fn row(&self, index: usize) -> &[u64] {
        &self.cells[self.origin + index * self.width..][..self.width]
    }

    /// One row, to be changed.
    #[inline]
    pub fn row_mut(&mut self, index: usize) -> &mut [u64] {
        &mut self.cells[self.origin + index * self.width..][..self.width]
    }

    /// All rows, one after another.
    #[inline]
    pub(crate) fn cells_mut(&mut self) -> &mut [u64] {
        &mut self.cells[self.origin..]
    }

    /// Removes all rows.
    pub fn clear(&mut self) {
        self.cells.truncate(self.origin);
    }
}

/// Adds `times` the `amounts`, wrapping, so that `times` may stand for a negative number.
#[inline(always)]
pub(crate) fn add_times(sums: &mut [u64], amounts: &[u64], times: u64) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        *sum = sum.wrapping_add(amount.wrapping_mul(times));
    }
}

/// The `times` that subtracts once.
pub(crate) const MINUS_ONE: u64 = u64::MAX;

/// Counts without their trailing zeros.
#[inline]
pub(crate) fn trimmed(row: &[u64]) -> Costs {
    match &row[..row.iter().rposition(|&count| count != 0).map_or(0, |last| last + 1)] {
        &[instructions] => single(instructions),
        counts => Costs::from_slice(counts),
    }
}

/// The usual costs, made without a call of `memcpy`.
#[inline]
pub(crate) fn single(instructions: u64) -> Costs {
    Costs::from_buf_and_len([instructions, 0], 1)
}

/// Adds to counts that may be shorter.
#[inline]
pub(crate) fn add_costs(sums: &mut Costs, amounts: &[u64]) {
    if sums.len() < amounts.len() {
        sums.resize(amounts.len(), 0);
    }
    add_times(sums, amounts, 1);
}

//! How far the units that there are few of have fallen behind the issue width.

use crate::parameters::{BACKLOG, LOAD_PORTS, WIDTH};
use crate::timings::{Timing, Unit};

const LOAD: usize = 0;
const STORE: usize = 1;
/// The four units that come first after [`Unit::Any`] follow it, in their order.
const TAKEN_BRANCH: usize = 2;

/// For each kind of unit: the slots for which it is busy, less those that pass meanwhile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pressure([i16; 8]);

impl Pressure {
    pub fn of(timing: Timing, micro_ops: u8, loads: bool, stores: bool) -> Self {
        let mut busy = [0; 8];
        busy[LOAD] = i16::from(loads) * (WIDTH / LOAD_PORTS) as i16;
        busy[STORE] = i16::from(stores) * WIDTH as i16;
        if matches!(timing.unit, Unit::Shifter | Unit::Multiplier | Unit::Float | Unit::Shuffler) {
            busy[TAKEN_BRANCH + timing.unit as usize] = timing.interval.into();
        }
        Self(busy.map(|slots| slots - i16::from(micro_ops)))
    }

    pub fn add_taken_branch(&mut self) {
        self.0[TAKEN_BRANCH] += WIDTH as i16;
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        for unit in 0..self.0.len() {
            self.0[unit] = self.0[unit].wrapping_add(other.0[unit]);
        }
    }

    /// Forgets the time for which units were idle, and returns whether one is too far behind.
    #[inline(always)]
    pub fn settle(&mut self) -> bool {
        let mut is_behind = false;
        for slots in &mut self.0 {
            *slots = (*slots).max(0);
            is_behind |= *slots > BACKLOG;
        }
        is_behind
    }

    /// Returns for how many slots nothing enters, so that the units catch up by half.
    #[inline(always)]
    pub fn catch_up(&mut self) -> u16 {
        let wait = self.0.into_iter().fold(0, i16::max) - BACKLOG / 2;
        for slots in &mut self.0 {
            *slots = (*slots - wait).max(0);
        }
        wait as u16
    }
}

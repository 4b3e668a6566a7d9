//! `--fast-clock`: a count that changes under it follows the clock.

use collect::{Reaction, Selector, ThreadEvent};
use events::{Failure, Skew};

/// Makes each instruction seem to take four nanoseconds in place of one.
pub struct FastClock;

impl Selector for FastClock {
    fn functions(&self) -> Vec<String> {
        Vec::new()
    }

    fn observe(&mut self, event: &ThreadEvent) -> Result<Reaction, Failure> {
        Ok(Reaction { skew: Skew(3 * event.executed as i64), ..Reaction::default() })
    }

    fn descriptions(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

//! A line on the terminal that shows how far a long run has come.
//!
//! It lives on the last row, outside the scrolling region, so the program's output passes above it untouched.

use super::totals::with_commas;
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{getpgrp, tcgetpgrp};
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};
use terminal_size::{Height, Width, terminal_size_of};

const FIRST_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(500);

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down a row, scrolling if on the last, and up again in the same column.
const FREE_LAST_ROW: &str = "\x1bD\x1b[A";
const WHOLE_SCREEN_SCROLLS: &str = "\x1b[r";
const CLEAR_ROW: &str = "\x1b[2K";

pub struct Progress {
    next: Instant,
    /// The time and the instruction count at the last update.
    last: (Instant, u64),
    /// The row that is taken, if any.
    row: Option<u16>,
}

impl Progress {
    /// `None` unless stderr is a capable terminal.
    pub fn start() -> Option<Self> {
        let capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let now = Instant::now();
        capable.then_some(Self { next: now + FIRST_AFTER, last: (now, 0), row: None })
    }

    pub fn update(&mut self, instructions: impl FnOnce() -> u64) {
        let now = Instant::now();
        if now < self.next {
            return;
        }
        let instructions = instructions();
        let rate = instructions.saturating_sub(self.last.1) as f64 / (now - self.last.0).as_secs_f64();
        (self.next, self.last) = (now + INTERVAL, (now, instructions));
        let rate = if rate < 1e6 { format!("{rate:.0}") } else { format!("{:.0} million", rate / 1e6) };
        match usable_size() {
            Some(size) => self.draw(&format!("rgrind: {} instructions, {rate}/s", with_commas(instructions)), size),
            None => self.clear(),
        }
    }

    fn draw(&mut self, text: &str, (columns, rows): (u16, u16)) {
        let room = if self.row.replace(rows) == Some(rows) { "" } else { FREE_LAST_ROW };
        let text = &text[..text.len().min(usize::from(columns) - 1)];
        let above = rows - 1;
        send(&format!("{room}{SAVE_CURSOR}\x1b[1;{above}r\x1b[{rows};1H\x1b[0m{CLEAR_ROW}{text}{RESTORE_CURSOR}"));
    }

    /// Gives the row back.
    pub fn clear(&mut self) {
        if let Some(row) = self.row.take() {
            send(&format!("{SAVE_CURSOR}{WHOLE_SCREEN_SCROLLS}\x1b[{row};1H{CLEAR_ROW}{RESTORE_CURSOR}"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

/// The terminal's columns and rows, unless the run is in the background or the program is managing the screen.
fn usable_size() -> Option<(u16, u16)> {
    let terminal = io::stderr();
    let foreground = tcgetpgrp(&terminal).ok().is_none_or(|group| group == getpgrp());
    let by_lines = tcgetattr(&terminal).ok()?.local_flags.contains(LocalFlags::ICANON);
    let (Width(columns), Height(rows)) = terminal_size_of(&terminal).unwrap_or((Width(80), Height(24)));
    (foreground && by_lines && rows > 2).then_some((columns, rows))
}

/// One write, so that the program's output cannot land inside it.
fn send(sequence: &str) {
    let _ = io::stderr().write_all(sequence.as_bytes());
}

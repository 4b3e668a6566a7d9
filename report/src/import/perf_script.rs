//! The text that `perf script` prints.
//!
//! A sample is `COMMAND PID [CPU] TIME: PERIOD EVENT:`, then a frame on the same line or one on each following line.
//! A frame is `ADDRESS SYMBOL+OFFSET (OBJECT)`. With `-F +srcline`, a line with `FILE:LINE` follows each frame.

use super::Problem;
use super::recording::{Recording, UNKNOWN};
use std::io::{BufRead, Read};

const LONGEST_LINE: u64 = 1 << 20;

struct Sample {
    event: String,
    period: u64,
    frames: Vec<TextFrame>,
    /// Whether the only frame so far came from the first line, which a call chain repeats.
    is_inline: bool,
}

#[derive(Default)]
struct TextFrame {
    symbol: String,
    object: String,
    source: Option<(String, u32)>,
}

pub fn read(mut input: impl BufRead, recording: &mut Recording) -> Result<(), Problem> {
    let (mut open, mut bytes) = (None::<Sample>, Vec::new());
    for number in 1.. {
        bytes.clear();
        if input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if line.is_empty() || line.starts_with('#') || line.contains(" PERF_RECORD_") {
            continue;
        }
        if let Some((command, sample)) = parse_sample(line) {
            recording.builder.profile.header.command.get_or_insert_with(|| command.into());
            open.replace(sample).into_iter().for_each(|finished| finished.add_to(recording));
        } else {
            let sample = open.as_mut().filter(|_| line.starts_with([' ', '\t']));
            sample.ok_or(Problem::NotPerfScript(number))?.continue_with(line.trim_start());
        }
    }
    open.into_iter().for_each(|finished| finished.add_to(recording));
    Ok(())
}

/// The command and the sample that a line begins.
fn parse_sample(line: &str) -> Option<(&str, Sample)> {
    let words: Vec<_> = line.split_whitespace().collect();
    let is_time =
        |word: &&str| word.strip_suffix(':').is_some_and(|time| time.contains('.') && time.parse::<f64>().is_ok());
    let time = words.iter().position(is_time);
    if time.is_none() && line.starts_with('\t') {
        return None;
    }
    let from = time.map_or(0, |time| time + 1);
    let event = from + words[from..].iter().position(|word| word.ends_with(':'))?;
    // Without a time, a lone number is the process id.
    let numbers: Vec<u64> = words[from..event].iter().filter_map(|word| word.parse().ok()).collect();
    let period = numbers.last().copied().filter(|_| time.is_some() || numbers.len() > 1).unwrap_or(1);
    let frames = parse_frame(&words[event + 1..].join(" ")).into_iter().collect();
    let sample = Sample { event: words[event].trim_end_matches(':').into(), period, frames, is_inline: true };
    (time.is_some() || !numbers.is_empty()).then_some((words[0], sample))
}

fn parse_frame(text: &str) -> Option<TextFrame> {
    let (address, rest) = text.split_once(' ').unwrap_or((text, ""));
    u64::from_str_radix(address, 16).ok()?;
    let (symbol, object) = split_object(rest.trim());
    let is_offset = |digits: &str| u64::from_str_radix(digits, 16).is_ok();
    let symbol = symbol.rsplit_once("+0x").filter(|(_, offset)| is_offset(offset)).map_or(symbol, |(name, _)| name);
    let symbol = if symbol.is_empty() { "[unknown]" } else { symbol };
    let object = object.filter(|&object| object != "[unknown]").unwrap_or(UNKNOWN);
    Some(TextFrame { symbol: symbol.into(), object: object.into(), source: None })
}

/// Splits off the last bracket, which may hold others: `f(int) (/tmp/a (deleted))`.
fn split_object(text: &str) -> (&str, Option<&str>) {
    let Some(inner) = text.strip_suffix(')') else { return (text, None) };
    let mut depth = 1;
    let opening = inner.rfind(|letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    });
    match opening.filter(|&at| at == 0 || inner[..at].ends_with(' ')) {
        Some(at) => (inner[..at].trim_end(), Some(&inner[at + 1..])),
        None => (text, None),
    }
}

impl Sample {
    /// Takes a frame, or the source line of the last one. Other fields that perf can print are of no use here.
    fn continue_with(&mut self, text: &str) {
        if let Some(frame) = parse_frame(text) {
            if std::mem::take(&mut self.is_inline) {
                self.frames.clear();
            }
            self.frames.push(frame);
        } else if let Some(frame) = self.frames.last_mut()
            && let Some((file, line)) = text.trim_end_matches(" (inlined)").rsplit_once(':')
            && let Ok(line @ 1..) = line.parse()
        {
            frame.source = Some((file.into(), line));
        }
    }

    fn add_to(self, recording: &mut Recording) {
        let (mut frames, mut object) = (Vec::new(), UNKNOWN);
        for text in self.frames.iter().rev() {
            if text.object != "inlined" {
                object = &text.object;
            }
            // The text does not say in which file a function begins, only where each of its samples is.
            let mut frame = recording.named_frame(object, UNKNOWN, &text.symbol);
            if let Some((file, line)) = &text.source {
                (frame.position.file, frame.position.line) = (recording.builder.profile.names.intern(file), *line);
            }
            frames.push(frame);
        }
        frames.reverse();
        recording.add(&self.event, self.period, &frames);
    }
}

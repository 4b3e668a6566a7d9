//! Checks the sizes that a `perf.data` file states, because its parser allocates them on trust.

use super::Problem;
use linux_perf_data::Feature;
use std::io::{Read, Seek, SeekFrom};

/// The header of a file that perf wrote to a pipe holds only the magic number and this size.
const PIPE_HEADER_SIZE: u64 = 16;

/// How a file was written.
#[derive(PartialEq, Eq)]
pub enum Mode {
    File,
    Pipe,
}

/// A part of the file that is known to exist.
#[derive(Clone, Copy)]
struct Section {
    offset: u64,
    size: u64,
}

struct Reader<'a, R> {
    input: &'a mut R,
    length: u64,
}

/// Leaves `input` at its start.
pub fn check(input: &mut (impl Read + Seek)) -> Result<Mode, Problem> {
    let length = input.seek(SeekFrom::End(0))?;
    let mode = Reader { input, length }.check_all()?;
    input.rewind()?;
    Ok(mode)
}

fn require(condition: bool) -> Result<(), Problem> {
    if condition { Ok(()) } else { Err(Problem::Damaged) }
}

impl<R: Read + Seek> Reader<'_, R> {
    fn check_all(&mut self) -> Result<Mode, Problem> {
        if self.bytes(0)? != *b"PERFILE2" {
            return Err(Problem::Unreadable("it is from a big-endian machine or a very old perf".into()));
        }
        if self.long(8)? == PIPE_HEADER_SIZE {
            return Ok(Mode::Pipe);
        }
        let (attribute_size, attributes, data) = (self.long(16)?, self.section(24)?, self.section(40)?);
        require((1..=attributes.size).contains(&attribute_size) && data.size > 0 && self.section(56)?.size == 0)?;
        let features: [u8; 32] = self.bytes(72)?;
        let present = (0..256u32).filter(|&bit| features[bit as usize / 8] >> (bit % 8) & 1 == 1);
        for (feature, entry) in present.zip((data.offset + data.size..).step_by(16)) {
            let section = self.section(entry)?;
            match Feature(feature) {
                Feature::EVENT_DESC => self.check_events(section)?,
                Feature::COMPRESSED => return Err(Problem::Unreadable("it is compressed".into())),
                Feature::CMDLINE => require(self.word(section.offset)? <= section.size)?,
                _ => {}
            }
        }
        Ok(Mode::File)
    }

    /// After two counts, each event has its attributes, its number of ids, its name and its ids.
    fn check_events(&mut self, Section { offset, size }: Section) -> Result<(), Problem> {
        let (count, attribute_size) = (self.word(offset)?, self.word(offset + 4)?);
        require(count > 0)?;
        let mut at = offset + 8;
        for _ in 0..count {
            require(self.word(at + 4)? == attribute_size)?;
            at += attribute_size;
            at += 8 + 8 * self.word(at)? + self.word(at + 4)?;
            require(at <= offset + size)?;
        }
        Ok(())
    }

    fn section(&mut self, at: u64) -> Result<Section, Problem> {
        let (offset, size) = (self.long(at)?, self.long(at + 8)?);
        require(offset.checked_add(size).is_some_and(|end| end <= self.length))?;
        Ok(Section { offset, size })
    }

    fn long(&mut self, at: u64) -> Result<u64, Problem> {
        self.bytes(at).map(u64::from_le_bytes)
    }

    fn word(&mut self, at: u64) -> Result<u64, Problem> {
        self.bytes(at).map(|bytes| u32::from_le_bytes(bytes).into())
    }

    fn bytes<const N: usize>(&mut self, at: u64) -> Result<[u8; N], Problem> {
        require(at + N as u64 <= self.length)?;
        let mut bytes = [0; N];
        self.input.seek(SeekFrom::Start(at))?;
        self.input.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

//! Source lines, straight from `.debug_line`.
//!
//! The usual way from an address to its line program leads through `.debug_info`, which takes longer to decompress
//! than a small program takes to run. Instead, one search of `.debug_line` finds the bytes of every
//! `DW_LNE_set_address`, with which each sequence begins, and only the programs that are asked about are run.

use super::{DebugInfo, join};
use crate::LinkAddr;
use crate::bytes::Bytes;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LineProgramHeader, LittleEndian, Reader};
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// An extended opcode of nine bytes: `DW_LNE_set_address` and its operand.
const SET_ADDRESS: [u8; 3] = [0, 9, 2];

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine<'a> {
    /// Directory and name, joined as the compiler gave them.
    pub file: &'a str,
    /// From 1; 0 for code that the compiler gave to no line.
    pub line: u32,
    /// The instructions from the one asked about up to this address are all of this line.
    pub end: LinkAddr,
}

pub(super) struct LineIndex {
    section: Bytes,
    line_strings: Bytes,
    strings: OnceLock<Bytes>,
    /// Addresses at which a program may begin a sequence, sorted. Other bytes can look like the opcode.
    candidates: Vec<(LinkAddr, usize)>,
    programs: Vec<Program>,
    /// Before DWARF 5, only `.debug_info` has the folder of each program's compilation.
    folders: OnceLock<FxHashMap<usize, String>>,
}

struct Program {
    offset: usize,
    table: OnceLock<Box<Table>>,
}

#[derive(Default)]
struct Table {
    files: Vec<SourceFile>,
    /// Whether relative paths are relative to a folder that the table does not name.
    lacks_folder: bool,
    rows: Vec<Row>,
    /// Sorted by address.
    sequences: Vec<Sequence>,
}

#[derive(Default)]
struct SourceFile {
    path: String,
    in_folder: OnceLock<String>,
}

struct Row {
    address: LinkAddr,
    file: u32,
    line: u32,
}

struct Sequence {
    addresses: Range<LinkAddr>,
    rows: Range<usize>,
}

impl LineIndex {
    pub(super) fn new(debug: &DebugInfo) -> io::Result<Self> {
        let section = debug.file.named_contents(".debug_line")?;
        let finder = memchr::memmem::Finder::new(&SET_ADDRESS);
        let (mut candidates, mut programs) = (Vec::new(), Vec::new());
        let mut rest = Slice::new(&section, LittleEndian);
        while !rest.is_empty() {
            let offset = section.len() - rest.len();
            let program = rest.read_initial_length().and_then(|(length, _)| rest.split(length));
            let Some(program) = debug.checked(program) else { break };
            let operands = finder.find_iter(&program).filter_map(|at| program[at + SET_ADDRESS.len()..].first_chunk());
            let addresses = operands.map(|&operand| LinkAddr(u64::from_le_bytes(operand)));
            candidates.extend(addresses.filter(|at| debug.code.contains(at)).map(|at| (at, programs.len())));
            programs.push(Program { offset, table: OnceLock::new() });
        }
        // Of the units that claim one merged function, the first is the one whose code the linker kept.
        candidates.sort_unstable_by_key(|&(address, program)| (address, std::cmp::Reverse(program)));
        let line_strings = debug.file.named_contents(".debug_line_str")?;
        Ok(Self { section, line_strings, strings: OnceLock::new(), candidates, programs, folders: OnceLock::new() })
    }

    pub(super) fn find(&self, address: LinkAddr, debug: &DebugInfo) -> Option<SourceLine<'_>> {
        let (below, above) = self.candidates.split_at(self.candidates.partition_point(|&(start, _)| start <= address));
        let mut ended_before = None;
        for &(start, program) in below.iter().rev() {
            if ended_before.is_some_and(|real_start| start < real_start) {
                break;
            }
            let program = &self.programs[program];
            let table = program.table.get_or_init(|| self.run(program.offset, debug));
            if let Some((row, end)) = table.row(address) {
                let file = table.files.get(row.file as usize).filter(|file| !file.path.is_empty())?;
                let relative = table.lacks_folder && !file.path.starts_with('/');
                let in_folder = || join(self.folder(program.offset, debug), &file.path);
                let file = if relative { file.in_folder.get_or_init(in_folder) } else { &file.path };
                return Some(SourceLine {
                    file,
                    line: row.line,
                    end: above.first().map_or(end, |next| next.0.min(end)),
                });
            }
            // Sequences that begin at different places do not overlap, so none further down can reach the address.
            ended_before = table.row(start).map(|_| start).or(ended_before);
        }
        None
    }

    fn run(&self, offset: usize, debug: &DebugInfo) -> Box<Table> {
        let mut table = Box::<Table>::default();
        debug.checked(self.fill(&mut table, offset, debug));
        table.sequences.sort_unstable_by_key(|sequence| sequence.addresses.start);
        table.rows.shrink_to_fit();
        table
    }

    fn fill(&self, table: &mut Table, offset: usize, debug: &DebugInfo) -> gimli::Result<()> {
        let program = DebugLine::new(&self.section, LittleEndian).program(DebugLineOffset(offset), 8, None, None)?;
        table.lacks_folder = program.header().version() < 5;
        table.files = self.files(program.header(), debug);
        let mut rows = program.rows();
        let mut first = 0;
        while let Some((_, row)) = rows.next_row()? {
            let address = LinkAddr(row.address());
            if row.end_sequence() {
                table.end_sequence(first, address, &debug.code);
                first = table.rows.len();
                continue;
            }
            // Of several rows for one address, the last describes the instruction.
            if table.rows[first..].last().is_some_and(|last| last.address == address) {
                table.rows.pop();
            }
            let line = row.line().map_or(0, |line| line.get() as u32);
            table.rows.push(Row { address, file: row.file_index() as u32, line });
        }
        Ok(())
    }

    fn files(&self, header: &LineProgramHeader<Slice<'_>>, debug: &DebugInfo) -> Vec<SourceFile> {
        let directory = |index| header.directory(index).map(|name| self.text(name, debug)).unwrap_or_default();
        let folder = directory(0);
        let path = |index| {
            let Some(file) = header.file(index) else { return String::new() };
            let within = if file.directory_index() == 0 { String::new() } else { directory(file.directory_index()) };
            join(&folder, &join(&within, &self.text(file.path_name(), debug)))
        };
        (0..=header.file_names().len() as u64).map(|at| SourceFile { path: path(at), ..Default::default() }).collect()
    }

    fn text(&self, value: AttributeValue<Slice<'_>>, debug: &DebugInfo) -> String {
        let load_strings = || debug.checked(debug.file.named_contents(".debug_str")).unwrap_or_default();
        let rest = match value {
            AttributeValue::String(text) => Some(text.slice()),
            AttributeValue::DebugLineStrRef(offset) => self.line_strings.get(offset.0..),
            AttributeValue::DebugStrRef(offset) => self.strings.get_or_init(load_strings).get(offset.0..),
            _ => None,
        };
        let rest = debug.checked(rest.ok_or("a file name is missing")).unwrap_or_default();
        crate::to_text(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
    }

    fn folder(&self, program: usize, debug: &DebugInfo) -> &str {
        let folders = self.folders.get_or_init(|| {
            let mut folders = FxHashMap::default();
            debug.entries().and_then(|dwarf| debug.checked(read_folders(dwarf, &mut folders)));
            folders
        });
        folders.get(&program).map_or("", String::as_str)
    }
}

/// Reads only each unit's first entry: `gimli::Unit` would also parse its line program's header.
fn read_folders(dwarf: &super::Dwarf, folders: &mut FxHashMap<usize, String>) -> gimli::Result<()> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let abbreviations = dwarf.abbreviations(&header)?;
        let root = header.entry(&abbreviations, header.root_offset())?;
        if let Some(AttributeValue::DebugLineRef(program)) = root.attr_value(gimli::DW_AT_stmt_list)
            && let Some(folder) = root.attr_value(gimli::DW_AT_comp_dir)
        {
            let direct = dwarf.attr_line_string(folder.clone());
            let folder = direct.or_else(|_| dwarf.attr_string(&dwarf.unit(header.clone())?, folder))?;
            folders.insert(program.0, folder.to_string_lossy()?.into_owned());
        }
    }
    Ok(())
}

impl Table {
    fn end_sequence(&mut self, first: usize, end: LinkAddr, code: &Range<LinkAddr>) {
        match self.rows.get(first).map(|row| row.address) {
            Some(start) if code.contains(&start) && start < end => {
                self.sequences.push(Sequence { addresses: start..end, rows: first..self.rows.len() });
            }
            _ => self.rows.truncate(first),
        }
    }

    /// The row for `address`, and where it ends.
    fn row(&self, address: LinkAddr) -> Option<(&Row, LinkAddr)> {
        let below = &self.sequences[..self.sequences.partition_point(|sequence| sequence.addresses.start <= address)];
        let sequence = below.last().filter(|sequence| address < sequence.addresses.end)?;
        let rows = &self.rows[sequence.rows.clone()];
        let (before, after) = rows.split_at(rows.partition_point(|row| row.address <= address));
        Some((before.last()?, after.first().map_or(sequence.addresses.end, |next| next.address)))
    }
}

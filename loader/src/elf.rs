//! The headers of one ELF file: segments as the kernel sees them, sections as a debugger does.

use crate::LinkAddr;
use crate::bytes::{Bytes, to_text};
use object::read::elf::{ElfFile64, FileHeader as _, ProgramHeader, SectionHeader};
use object::{CompressedFileRange, CompressionFormat, Endian, Endianness, LittleEndian, Object, ObjectSection, elf};
use std::ffi::OsStr;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// What kind of code an address holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    /// `.text`, or anything in a file without sections.
    Text,
    /// Linker stubs: `.plt`, `.plt.sec`, `.plt.got` or `.iplt`.
    Stub,
    /// Anything else, such as `.init` and `.fini`.
    Other,
}

/// Why a file is not a program for this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HeaderError {
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is {0}, not x86-64")]
    Foreign(String),
    #[error("its ELF headers are damaged or cut short")]
    Damaged,
}

pub(crate) type FileHeader = elf::FileHeader64<LittleEndian>;

/// A program header.
pub(crate) struct Segment {
    pub(crate) kind: elf::ProgramType,
    pub(crate) is_executable: bool,
    pub(crate) address: LinkAddr,
    pub(crate) size: u64,
    /// Where it is in the file, and how much of it.
    pub(crate) offset: u64,
    pub(crate) stored_size: u64,
}

impl Segment {
    fn new(header: &elf::ProgramHeader64<LittleEndian>) -> Self {
        Self {
            kind: header.p_type(LittleEndian),
            is_executable: header.p_flags(LittleEndian).contains(elf::PF_X),
            address: LinkAddr(header.p_vaddr(LittleEndian)),
            size: header.p_memsz(LittleEndian),
            offset: header.p_offset(LittleEndian),
            stored_size: header.p_filesz(LittleEndian),
        }
    }

    /// Its bytes, unless `file` is cut short.
    pub(crate) fn contents<'a>(&self, file: &'a [u8]) -> Option<&'a [u8]> {
        file.get(self.offset as usize..)?.get(..self.stored_size as usize)
    }
}

/// The file header and program headers of an x86-64 ELF file, which is all that the kernel reads.
pub(crate) fn program_headers(bytes: &[u8]) -> Result<(&FileHeader, Vec<Segment>), HeaderError> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(HeaderError::NotElf);
    }
    let (header, _) = object::pod::from_bytes::<FileHeader>(bytes).map_err(|()| HeaderError::Damaged)?;
    check_machine(header)?;
    let segments = header.program_headers(LittleEndian, bytes).map_err(|_| HeaderError::Damaged)?;
    Ok((header, segments.iter().map(Segment::new).collect()))
}

/// The class and the machine are in the same place in every kind of ELF file.
fn check_machine(header: &FileHeader) -> Result<(), HeaderError> {
    let order = if header.is_big_endian() { Endianness::Big } else { Endianness::Little };
    match elf::Machine(order.read_u16(header.e_machine(LittleEndian).0.to_le_bytes())) {
        elf::EM_X86_64 if header.is_class_64() => Ok(()),
        elf::EM_X86_64 | elf::EM_386 => Err(HeaderError::Foreign("a 32-bit x86 program".into())),
        machine => {
            let name = machine.name().map_or("another processor", |name| name.trim_start_matches("EM_"));
            Err(HeaderError::Foreign(format!("a program for {name}")))
        }
    }
}

pub(crate) struct Section {
    name: String,
    pub(crate) addresses: Range<LinkAddr>,
    pub(crate) executable: bool,
    /// The index of a related section, such as a symbol table's strings.
    pub(crate) link: usize,
    /// `None` if its compression header is damaged.
    stored: Option<CompressedFileRange>,
}

impl Section {
    pub(crate) fn kind(&self) -> SectionKind {
        match self.name.as_str() {
            ".text" => SectionKind::Text,
            ".plt" | ".plt.sec" | ".plt.got" | ".plt.bnd" | ".iplt" => SectionKind::Stub,
            name if name.starts_with(".text.") => SectionKind::Text,
            _ => SectionKind::Other,
        }
    }
}

/// A reference to another file.
pub(crate) struct Link<Check> {
    pub(crate) path: PathBuf,
    pub(crate) check: Check,
}

#[derive(Default)]
pub(crate) struct ElfFile {
    pub(crate) bytes: Bytes,
    pub(crate) segments: Vec<Segment>,
    /// Indexed by section number less one, since the null section is left out.
    pub(crate) sections: Vec<Section>,
    pub(crate) build_id: Option<Vec<u8>>,
    /// `.gnu_debuglink`, with a CRC.
    pub(crate) debug_link: Option<Link<u32>>,
    /// `.gnu_debugaltlink`, with a build id.
    pub(crate) supplement_link: Option<Link<Vec<u8>>>,
    /// Why the sections could not be read. The kernel runs such a file all the same.
    pub(crate) damage: Option<object::Error>,
}

impl ElfFile {
    pub(crate) fn parse(bytes: Bytes) -> Result<Self, HeaderError> {
        let mut file = Self { bytes: bytes.clone(), ..Self::default() };
        match ElfFile64::parse(&*bytes) {
            Ok(parsed) => {
                check_machine(parsed.elf_header())?;
                file.segments = parsed.elf_program_headers().iter().map(Segment::new).collect();
                file.read_sections(&parsed);
            }
            Err(error) => (file.segments, file.damage) = (program_headers(&bytes)?.1, Some(error)),
        }
        Ok(file)
    }

    fn read_sections(&mut self, parsed: &ElfFile64<'_, LittleEndian>) {
        let path = |name| PathBuf::from(OsStr::from_bytes(name));
        self.build_id = parsed.build_id().ok().flatten().map(<[u8]>::to_vec);
        self.debug_link = parsed.gnu_debuglink().ok().flatten().map(|(name, check)| Link { path: path(name), check });
        self.supplement_link =
            parsed.gnu_debugaltlink().ok().flatten().map(|(name, id)| Link { path: path(name), check: id.to_vec() });
        for section in parsed.sections() {
            let header = section.elf_section_header();
            self.sections.push(Section {
                name: to_text(section.name_bytes().unwrap_or_default()).replace(".zdebug_", ".debug_"),
                addresses: LinkAddr(section.address())..LinkAddr(section.address().saturating_add(section.size())),
                executable: header.sh_flags(LittleEndian).contains(elf::SHF_EXECINSTR),
                link: header.sh_link(LittleEndian) as usize,
                stored: section.compressed_file_range().ok(),
            });
        }
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD)
    }

    /// The file's bytes from `address` to the end of its segment.
    pub(crate) fn loaded_from(&self, address: LinkAddr) -> Option<&[u8]> {
        let holds = |load: &&Segment| address.0.checked_sub(load.address.0).is_some_and(|at| at < load.stored_size);
        let segment = self.loads().find(holds)?;
        segment.contents(&self.bytes)?.get((address.0 - segment.address.0) as usize..)
    }

    /// The section of this name, unless it is empty or was left behind in another file.
    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| section.name == name && section.stored.is_none_or(|at| at.compressed_size > 0))
    }

    /// What the named section holds, decompressed; empty if there is none.
    pub(crate) fn named_contents(&self, name: &str) -> io::Result<Bytes> {
        self.section(name).map_or_else(|| Ok(Bytes::default()), |section| self.contents(section))
    }

    pub(crate) fn contents(&self, section: &Section) -> io::Result<Bytes> {
        let damaged = |what| io::Error::other(format!("section {} {what}", section.name.escape_debug()));
        let stored = section.stored.ok_or_else(|| damaged("has a bad compression header"))?;
        let raw = self.bytes.slice(stored.offset, stored.compressed_size).ok_or_else(|| damaged("is cut short"))?;
        let size = stored.uncompressed_size;
        let contents = match stored.format {
            CompressionFormat::None => return Ok(raw),
            CompressionFormat::Zlib => inflate(&raw, size),
            CompressionFormat::Zstandard => unzstd(&raw, size),
            _ => None,
        };
        contents.map(Bytes::from).ok_or_else(|| damaged("cannot be decompressed"))
    }
}

fn inflate(compressed: &[u8], size: u64) -> Option<Vec<u8>> {
    /// Deflate cannot compress better than this.
    const BEST_RATIO: u64 = 1032;
    if size / BEST_RATIO > compressed.len() as u64 {
        return None;
    }
    let mut contents = vec![0; size as usize];
    let mut inflater = flate2::Decompress::new(true);
    inflater.decompress(compressed, &mut contents, flate2::FlushDecompress::Finish).ok()?;
    (inflater.total_out() == size).then_some(contents)
}

fn unzstd(mut compressed: &[u8], size: u64) -> Option<Vec<u8>> {
    let mut contents = Vec::new();
    // Linkers that compress in parallel write a frame for each shard.
    while (contents.len() as u64) < size {
        let frame = ruzstd::decoding::StreamingDecoder::new(&mut compressed).ok()?;
        frame.take(size - contents.len() as u64).read_to_end(&mut contents).ok()?;
    }
    Some(contents)
}

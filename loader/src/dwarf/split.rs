//! Split DWARF: units whose entries stay in a `.dwo` file for each object file, or in one `.dwp` package.

use super::{Dwarf, Reader};
use crate::bytes::Bytes;
use crate::debug_file::read_elf;
use crate::elf::ElfFile;
use addr2line::SplitDwarfLoad;
use gimli::{DwarfPackage, SectionId};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Finds the split units of one image.
pub(super) struct SplitUnits {
    package: Option<DwarfPackage<Reader>>,
    /// That of the image, to which `.dwo` files may have been moved with it.
    folder: PathBuf,
    /// The first file that was not found, or that holds another build's unit.
    pub(super) missing: Option<PathBuf>,
}

impl SplitUnits {
    /// `paths` are those of the image and of its debug file. A package has one of them, with `.dwp` added.
    pub(super) fn new(paths: &[PathBuf]) -> Self {
        let load = |file: ElfFile| DwarfPackage::load(|id| section(&file, id), Reader::new(Bytes::default())).ok();
        let package = paths.iter().find_map(|path| load(read_elf(&path.with_added_extension("dwp"))?));
        Self { package, folder: paths[0].with_file_name(""), missing: None }
    }

    pub(super) fn load(&mut self, wanted: &SplitDwarfLoad<Reader>) -> Option<Arc<Dwarf>> {
        if let Some(Ok(Some(unit))) = self.package.as_ref().map(|it| it.find_cu(wanted.dwo_id, &wanted.parent)) {
            return Some(Arc::new(unit));
        }
        let path = |text: &Option<Reader>| PathBuf::from(OsStr::from_bytes(text.as_ref().map_or(&[], Reader::bytes)));
        let (name, built) = (path(&wanted.path), path(&wanted.comp_dir).join(path(&wanted.path)));
        let moved = [self.folder.join(&name), self.folder.join(name.file_name().unwrap_or_default())];
        let found = [&built].into_iter().chain(&moved).find_map(|path| load_file(path, wanted));
        if found.is_none() {
            self.missing.get_or_insert(built);
        }
        found.map(Arc::new)
    }
}

fn load_file(path: &Path, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf> {
    let file = read_elf(path)?;
    let mut dwarf = Dwarf::load(|id| section(&file, id)).ok()?;
    dwarf.make_dwo(&wanted.parent);
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
}

fn section(file: &ElfFile, id: SectionId) -> gimli::Result<Reader> {
    let contents = id.dwo_name().map_or(Ok(Bytes::default()), |name| file.named_contents(name));
    contents.map(Reader::new).map_err(|_| gimli::Error::Io)
}

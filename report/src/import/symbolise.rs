//! Turns sampled addresses into functions and lines, from the files that each process had mapped.

use super::recording::{Frame, Recording, UNKNOWN};
use crate::names::base_name;
use callgraph::profile::{Build, Position};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use loader::{AddressSpace, Content, GuestAddr, Image, ImageId, Library, LinkAddr, Module};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

/// The upper half of the address space is the kernel's.
const KERNEL_START: GuestAddr = GuestAddr(1 << 63);

pub struct Mapping<'a> {
    pub range: Range<GuestAddr>,
    pub offset: u64,
    pub path: &'a [u8],
}

#[derive(Default)]
pub struct Symboliser {
    library: Library,
    spaces: FxHashMap<i32, AddressSpace>,
    build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    frames: FxHashMap<(ImageId, LinkAddr, bool), Frame>,
    /// Why each file that could not be used was not.
    unusable: FxHashMap<Arc<Path>, String>,
    /// Those of them that have samples.
    missed: BTreeSet<Arc<Path>>,
}

impl Symboliser {
    pub fn expect_build(&mut self, path: &[u8], id: Vec<u8>) {
        self.build_ids.insert(path.into(), id);
    }

    pub fn fork(&mut self, parent: i32, child: i32) {
        self.spaces.insert(child, self.spaces.get(&parent).cloned().unwrap_or_default());
    }

    pub fn exec(&mut self, pid: i32) {
        self.spaces.remove(&pid);
    }

    pub fn map(&mut self, pid: i32, mapping: Mapping) {
        let path: Arc<Path> = Path::new(OsStr::from_bytes(mapping.path)).into();
        let content = self.open(&path, &mapping).map(Content::Code).unwrap_or_else(|reason| {
            // perf gives names such as `[vdso]` and `//anon` to memory that has no file.
            if path.is_absolute() && !mapping.path.starts_with(b"//") {
                self.unusable.insert(path.clone(), reason);
            }
            Content::File(path)
        });
        self.spaces.entry(pid).or_default().map(mapping.range, content);
    }

    fn open(&self, path: &Path, mapping: &Mapping) -> Result<Module, String> {
        if !path.is_file() {
            return Err("it is not on this machine".into());
        }
        let image = self.library.open_path(path).map_err(|error| error.to_string())?;
        // perf pads an id to 20 bytes, or trims its trailing zeros.
        let significant = |id: &[u8]| id.iter().take(20).rposition(|&byte| byte != 0).map(|last| id[..=last].to_vec());
        if self.build_ids.get(mapping.path).is_some_and(|id| significant(id) != image.build_id().and_then(significant))
        {
            return Err("it has been rebuilt since it was recorded".into());
        }
        Module::new(image, &mapping.range, mapping.offset).ok_or_else(|| "it has changed since it was recorded".into())
    }

    pub fn frame(&mut self, pid: i32, address: GuestAddr, is_return: bool, recording: &mut Recording) -> Frame {
        if address >= KERNEL_START {
            return recording.named_frame("[kernel]", UNKNOWN, "[kernel]");
        }
        match self.spaces.get(&pid).and_then(|space| space.region(address)) {
            Some((_, Content::Code(module))) => {
                let (image, address) = (module.image(), module.link_address(address));
                *self.frames.entry((image.id(), address, is_return)).or_insert_with(|| {
                    frame_in(image, if is_return { call_before(image, address) } else { address }, recording)
                })
            }
            Some((_, Content::File(path))) => {
                self.missed.insert(path.clone());
                let object = path.to_string_lossy();
                recording.named_frame(&object, UNKNOWN, &format!("[{}]", base_name(&object).trim_matches(['[', ']'])))
            }
            _ => recording.named_frame(UNKNOWN, UNKNOWN, "[unknown]"),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let missed = self.missed.iter().filter_map(|path| Some((path.display(), self.unusable.get(path)?)));
        let missed = missed.map(|(path, reason)| format!("the functions of {path} have no names: {reason}"));
        missed.chain(self.library.warnings()).collect()
    }
}

/// The call that returns to `address`. Failing that, the byte before, which is in the same function and line.
fn call_before(image: &Image, address: LinkAddr) -> LinkAddr {
    let back = |length: usize| LinkAddr(address.0.saturating_sub(length as u64));
    let is_call = |&length: &usize| {
        let call = Decoder::new(64, image.bytes_at(back(length)).unwrap_or_default(), DecoderOptions::NONE).decode();
        call.len() == length && call.mnemonic() == Mnemonic::Call
    };
    // The end of a longer call can look like a shorter one, so after the usual length the longest is tried first.
    back([5, 7, 6, 4, 3, 2].into_iter().find(is_call).unwrap_or(1))
}

fn frame_in(image: &Image, address: LinkAddr, recording: &mut Recording) -> Frame {
    let symbol = image.function_at(address);
    let start = symbol.map_or(address, |symbol| symbol.start());
    let name = symbol.and_then(|symbol| symbol.name()).unwrap_or_else(|| format!("{:#018x}", start.0));
    let profile = &mut recording.builder.profile;
    let [position, entry] = [address, start].map(|address| {
        let (file, line) = image.line(address).map_or((UNKNOWN, 0), |source| (source.file, source.line));
        Position { address: address.0, file: profile.names.intern(file), line }
    });
    let [object, name] = [&*image.path().to_string_lossy(), &name].map(|text| profile.names.intern(text));
    if profile.builds.iter().all(|build| build.object != object)
        && let Ok(file) = image.path().metadata()
    {
        let id = image.build_id().map(|id| id.iter().map(|byte| format!("{byte:02x}")).collect());
        profile.builds.push(Build { object, id, size: file.len(), modified: file.mtime() });
    }
    Frame { function: recording.builder.function(object, entry.file, name), position, entry }
}

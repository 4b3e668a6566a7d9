//! Opens each ELF file once for a whole process tree.

use crate::bytes::Bytes;
use crate::debug_file::open_regular;
use crate::elf::ElfFile;
use crate::{Image, ImageId, LinkAddr};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use rustc_hash::FxHashMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How images are read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A folder of debug files, searched before `/usr/lib/debug`.
    pub extra_debug_path: Option<PathBuf>,
}

/// Why a file cannot be an image.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// It cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is not an x86-64 ELF file.
    #[error("{0}")]
    Format(String),
}

/// One version of one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl From<&Metadata> for Identity {
    fn from(file: &Metadata) -> Self {
        Self { inode: (file.dev(), file.ino()), size: file.size(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

type Images = FxHashMap<(Identity, PathBuf), Arc<Image>>;

/// The images opened so far. Clones share them.
#[derive(Clone, Default)]
pub struct Library {
    options: Arc<Options>,
    images: Arc<Mutex<Images>>,
}

impl Library {
    /// An empty library.
    pub fn new(options: Options) -> Self {
        Self { options: Arc::new(options), ..Self::default() }
    }

    /// The image of the file named `path`.
    pub fn open_path(&self, path: &Path) -> Result<Arc<Image>, OpenError> {
        self.open(path, &open_regular(path)?)
    }

    /// The image of `file`, which is or was named `path`. The file need not stay open.
    pub fn open(&self, path: &Path, file: &File) -> Result<Arc<Image>, OpenError> {
        let key = (Identity::from(&file.metadata()?), path.to_owned());
        let mut images = locked(&self.images);
        if let Some(image) = images.get(&key) {
            return Ok(image.clone());
        }
        let mut magic = [0; 4];
        file.read_at(&mut magic, 0)?;
        let bytes = if magic == object::elf::ELFMAG { Bytes::of_file(file)? } else { Bytes::default() };
        let elf = ElfFile::parse(bytes).map_err(|error| OpenError::Format(error.to_string()))?;
        let id = ImageId(images.len() as u32);
        let image = Arc::new(Image::new(id, path, elf, self.options.extra_debug_path.as_deref()));
        images.insert(key, image.clone());
        Ok(image)
    }

    /// Starts finding the lines of these addresses on another thread, last first, so that they are quick to find again.
    pub fn prefetch_lines(&self, wanted: Vec<(Arc<Image>, Vec<LinkAddr>)>) {
        let find = |(image, addresses): &(Arc<Image>, Vec<LinkAddr>)| {
            addresses.iter().rev().for_each(|&address| _ = image.line(address));
        };
        if !wanted.is_empty() {
            in_background(move || wanted.iter().rev().for_each(find));
        }
    }

    /// All images, in the order in which they were opened.
    pub fn images(&self) -> Vec<Arc<Image>> {
        let mut images: Vec<_> = locked(&self.images).values().cloned().collect();
        images.sort_by_key(|image| image.id());
        images
    }

    /// A sentence for each file that has so far turned out to be damaged, or was overwritten while in use.
    pub fn warnings(&self) -> Vec<String> {
        let problem = |identity: &Identity, image: &Image| {
            let now = image.path().metadata().ok().map(|file| Identity::from(&file));
            if image.is_mapped() && now.is_some_and(|now| now.inode == identity.inode && now != *identity) {
                return Some("it was overwritten during the run, so its names and lines may be wrong".to_owned());
            }
            image.problem()
        };
        let describe = |((identity, path), image): (&(Identity, PathBuf), &Arc<Image>)| {
            Some(format!("{}: {}", path.display(), problem(identity, image)?))
        };
        let mut warnings: Vec<String> = locked(&self.images).iter().filter_map(describe).collect();
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs optional work on a thread that takes none of the signals for which the tracer waits.
fn in_background(work: impl FnOnce() + Send + 'static) {
    let mut blocked = SigSet::all();
    // A blocked fault would kill the process instead of reaching the handler for truncated files.
    blocked.remove(Signal::SIGBUS);
    if let Ok(before) = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK) {
        // Without a thread, the work is done when its result is first needed.
        let _ = std::thread::Builder::new().name("lines".into()).spawn(work);
        let _ = before.thread_set_mask();
    }
}

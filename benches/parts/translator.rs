//! The translator, on the entries of this benchmark's own functions.

use crate::time;
use events::{GuestAddr, Layout, Tag, Trace};
use loader::{Image, Library, LinkAddr};
use translate::{Arena, Arrival, CacheAddr, CodeCache, Destination, Environment, Fetched, Mode, Routines};

/// Serves code from a file, and counts what is translated.
struct FileHost<'a> {
    image: &'a Image,
    instructions: usize,
}

impl Environment for FileHost<'_> {
    fn fetch(&mut self, address: GuestAddr, buffer: &mut [u8]) -> Fetched {
        let bytes = self.image.bytes_at(LinkAddr(address.0)).unwrap_or_default();
        let length = bytes.len().min(buffer.len());
        buffer[..length].copy_from_slice(&bytes[..length]);
        Fetched { length, volatile: false }
    }

    fn write(&mut self, _: CacheAddr, bytes: &[u8]) {
        std::hint::black_box(bytes);
    }

    fn is_local_jump(&mut self, from: GuestAddr, to: GuestAddr) -> bool {
        from.0.abs_diff(to.0) < 256
    }

    fn is_stub(&mut self, _: GuestAddr) -> bool {
        false
    }

    fn define(&mut self, trace: Trace<'_>, tags: &mut Vec<Tag>) {
        self.instructions += trace.instructions.len();
        tags.extend(trace.exits.iter().map(|_| Tag(0)));
    }
}

/// Returns how many instructions it translated.
fn translate_entries(image: &Image, mode: Mode) -> usize {
    let arena = Arena::at(GuestAddr(1 << 44));
    let mut cache = CodeCache::new(arena, Routines::assemble(arena).0, mode);
    let mut host = FileHost { image, instructions: 0 };
    for function in image.functions() {
        cache.enter(Destination { address: GuestAddr(function.start().0), arrival: Arrival::Branch }, &mut host);
    }
    host.instructions
}

pub fn run(print: impl Fn(&str, f64)) {
    let image = Library::default().open_path(&std::env::current_exe().unwrap()).unwrap();
    for (name, addresses) in [("call graph", false), ("with caches", true)] {
        let mode = Mode { layout: Layout { addresses, stack: true, ..Layout::default() }, ..Mode::default() };
        let nanoseconds = time(translate_entries(&image, mode), || _ = translate_entries(&image, mode));
        print(&format!("translated instruction, {name}"), nanoseconds);
    }
}

//! Symbols, lines and inlining of real compiler output.

mod support;

use object::{Object, ObjectSection};
use rgrind_loader::{AddressSpace, Content, GuestAddr, Image, Library, LinkAddr, Module, Options, SectionKind, Symbol};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use support::{SOURCE, build, run};
use tempfile::tempdir;

fn open(path: &Path) -> Arc<Image> {
    Library::default().open_path(path).unwrap()
}

fn function<'a>(image: &'a Image, name: &str) -> Symbol<'a> {
    image.functions().find(|function| function.name().as_deref() == Some(name)).expect(name)
}

fn line_marked(mark: &str) -> u32 {
    SOURCE.lines().position(|line| line.ends_with(mark)).unwrap() as u32 + 1
}

fn assert_has_lines(image: &Image, folder: &Path) {
    let line = image.line(function(image, "leaf").start()).unwrap();
    assert_eq!((Path::new(line.file), line.line), (&*folder.join("sample.c"), line_marked("LEAF")));
}

#[test]
fn finds_lines_in_every_kind_of_program() {
    let kinds = ["-gdwarf-4", "-gdwarf-5 -no-pie", "-g -static", "-g -static-pie", "-g -shared -fPIC", "-g -gz"];
    for flags in kinds.into_iter().chain(["-gdwarf-4 -gz=zlib-gnu", "-g -ffunction-sections -Wl,--gc-sections"]) {
        let folder = tempdir().unwrap();
        assert_has_lines(&open(&build(folder.path(), flags)), folder.path());
    }
}

#[test]
#[ignore = "needs binutils 2.40"]
fn reads_sections_compressed_with_zstd() {
    let folder = tempdir().unwrap();
    let program = build(folder.path(), "-g -Wl,--compress-debug-sections=zstd");
    assert_has_lines(&open(&program), folder.path());
}

/// The judge finds each line through `.debug_info`. This test's own binary has hundreds of units.
#[test]
fn lines_equal_those_of_addr2line() {
    let path = std::env::current_exe().unwrap();
    let bytes = fs::read(&path).unwrap();
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let section = |id: gimli::SectionId| {
        let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        data.map(|data| gimli::EndianSlice::new(data, gimli::LittleEndian))
    };
    let judge = addr2line::Context::from_dwarf(gimli::Dwarf::load(section).unwrap()).unwrap();
    let image = open(&path);
    let mut with_lines = 0;
    for address in image.functions().flat_map(|function| (function.start().0..function.end().0).step_by(37)) {
        let expected = judge.find_location(address).unwrap().and_then(|at| Some((at.file?, at.line.unwrap_or(0))));
        assert_eq!(image.line(LinkAddr(address)).map(|at| (at.file, at.line)), expected, "at {address:#x}");
        if let Some(line) = image.line(LinkAddr(address)) {
            let last = judge.find_location(line.end.0 - 1).unwrap().map(|at| (at.file, at.line.unwrap_or(0)));
            assert!(line.end.0 > address && last == Some((Some(line.file), line.line)), "from {address:#x}");
        }
        with_lines += usize::from(expected.is_some());
    }
    assert!(with_lines > 1000);
}

#[test]
fn the_shortest_alias_wins_and_cold_parts_are_no_entries() {
    let folder = tempdir().unwrap();
    let image = open(&build(folder.path(), ""));
    let leaf = function(&image, "leaf");
    assert_eq!(leaf.aliases().count(), 3);
    assert_eq!(image.function_at(LinkAddr(leaf.start().0 + 1)).map(Symbol::id), Some(leaf.id()));
    assert!(function(&image, "split.cold").is_cold() && !leaf.is_cold());
}

#[test]
fn a_stripped_file_keeps_its_function_bounds() {
    let folder = tempdir().unwrap();
    let named = open(&build(folder.path(), ""));
    run(folder.path(), "strip sample -o stripped");
    let stripped = open(&folder.path().join("stripped"));
    for name in ["leaf", "split", "split.cold", "main"] {
        let expected = function(&named, name);
        let found = stripped.function_at(expected.start()).unwrap();
        assert_eq!((found.start(), found.end(), found.name()), (expected.start(), expected.end(), None));
        assert_eq!(found.is_cold(), expected.is_cold(), "{name}");
    }
}

#[test]
fn every_kind_of_stub_is_known() {
    for (flags, sections) in [("-Wl,-z,ibtplt", &[".plt", ".plt.sec", ".plt.got"][..]), ("-static", &[".plt"])] {
        let folder = tempdir().unwrap();
        let program = build(folder.path(), flags);
        let (image, bytes) = (open(&program), fs::read(&program).unwrap());
        let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
        let start = |name| LinkAddr(file.section_by_name(name).expect(name).address());
        for name in sections {
            assert_eq!(image.section_kind(start(name)), SectionKind::Stub);
            assert!(image.function_at(start(name)).is_none());
        }
        assert_eq!([".text", ".init"].map(|it| image.section_kind(start(it))), [SectionKind::Text, SectionKind::Other]);
    }
}

#[test]
fn knows_what_was_inlined_where() {
    let folder = tempdir().unwrap();
    let image = open(&build(folder.path(), "-g"));
    let split = function(&image, "split");
    let mut addresses = (split.start().0..split.end().0).map(LinkAddr);
    let inside = addresses.find(|&at| image.line(at).unwrap().line == line_marked("INLINED")).unwrap();
    let calls = image.inlined_calls(inside);
    assert_eq!((calls.len(), &*calls[0].function, calls[0].call_line), (1, "only_inlined", line_marked("CALL")));
    assert!(image.inlined_calls(split.start()).is_empty());
    assert!(image.inlined_names().contains(&"only_inlined".to_owned()));
}

#[test]
fn follows_a_debug_link_only_to_the_same_build() {
    for flags in ["-g -Wl,--build-id", "-g -Wl,--build-id=none"] {
        let folder = tempdir().unwrap();
        let program = build(folder.path(), flags);
        run(folder.path(), "objcopy --only-keep-debug sample sample.debug");
        run(folder.path(), "objcopy --strip-all --add-gnu-debuglink=sample.debug sample");
        assert_has_lines(&open(&program), folder.path());

        run(folder.path(), &format!("cc -O1 sample.c -o sample.debug {flags}"));
        let library = Library::default();
        assert!(library.open_path(&program).unwrap().functions().all(|function| function.name().is_none()));
        assert!(library.warnings()[0].contains("from another build"));
    }
}

#[test]
fn finds_a_debug_file_by_build_id() {
    let folder = tempdir().unwrap();
    let program = build(folder.path(), "-g -Wl,--build-id=0xabcdef01");
    fs::create_dir_all(folder.path().join("debug/.build-id/ab")).unwrap();
    run(folder.path(), "objcopy --only-keep-debug sample debug/.build-id/ab/cdef01.debug");
    run(folder.path(), "strip sample");
    let library = Library::new(Options { extra_debug_path: Some(folder.path().join("debug")) });
    let image = library.open_path(&program).unwrap();
    library.prefetch_lines(vec![(image.clone(), image.functions().map(|function| function.start()).collect())]);
    assert_has_lines(&image, folder.path());
}

#[test]
#[ignore = "needs dwz"]
fn reads_what_dwz_moved_to_a_common_file() {
    let folder = tempdir().unwrap();
    let program = build(folder.path(), "-gdwarf-4");
    fs::copy(&program, folder.path().join("twin")).unwrap();
    run(folder.path(), "dwz -m common sample twin");
    let image = open(&program);
    assert_has_lines(&image, folder.path());
    assert!(image.inlined_names().contains(&"only_inlined".to_owned()));
}

static VARIABLE: [u8; 100] = [1; 100];

#[test]
fn resolves_the_addresses_of_this_process() {
    let (library, mut space) = (Library::default(), AddressSpace::default());
    for line in fs::read_to_string("/proc/self/maps").unwrap().lines().filter(|line| line.contains("xp ")) {
        let Some(path) = line.find('/').map(|start| Path::new(&line[start..])) else { continue };
        let numbers: Vec<_> = line.split([' ', '-']).filter_map(|field| u64::from_str_radix(field, 16).ok()).collect();
        let range = GuestAddr(numbers[0])..GuestAddr(numbers[1]);
        let module = Module::new(library.open_path(path).unwrap(), &range, numbers[2]).unwrap();
        space.map(range, Content::Code(module));
    }
    let code = GuestAddr(line_marked as *const () as u64);
    let (module, address) = space.code_at(code).unwrap();
    assert_eq!(module.image().function_at(address).unwrap().name().unwrap(), "images::line_marked");
    let (_, variable) = space.variable_at(GuestAddr(VARIABLE.as_ptr() as u64 + 99)).unwrap();
    assert_eq!(variable.name().unwrap(), "images::VARIABLE");
    space.unmap(code..code + 1);
    assert!(space.code_at(code).is_none() && space.code_at(code + 1).is_some());
}

#[test]
fn the_function_at_an_address_is_the_one_that_a_search_of_all_finds() {
    let image = open(&std::env::current_exe().unwrap());
    let edges =
        image.functions().step_by(37).flat_map(|it| [it.start().0 - 1, it.start().0, it.end().0 - 1, it.end().0]);
    let addresses: Vec<_> = edges.chain([0, u64::MAX]).map(LinkAddr).collect();
    assert!(addresses.len() > 100);
    for address in addresses {
        let naive = image.functions().find(|function| (function.start()..function.end()).contains(&address));
        assert_eq!(image.function_at(address).map(Symbol::id), naive.map(Symbol::id), "{address}");
    }
}

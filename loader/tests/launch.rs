//! Programs that cannot start get the cause and a shell's status.

mod support;

use rgrind_loader::find_program;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use support::build;
use tempfile::tempdir;

fn write(path: PathBuf, contents: &[u8], mode: u32) -> PathBuf {
    fs::write(&path, contents).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    path
}

fn assert_refused(path: &Path, status: u8, cause: &str) {
    let error = find_program(path.as_os_str(), None).unwrap_err();
    assert!(error.to_string().contains(cause) && error.exit_status() == status, "{cause}: {error}");
}

#[test]
fn the_search_skips_files_that_are_not_executable() {
    let (first, second) = (tempdir().unwrap(), tempdir().unwrap());
    write(first.path().join("tool"), b"#!/bin/sh\n", 0o644);
    let path = std::env::join_paths([first.path(), second.path()]).unwrap();
    assert_eq!(find_program("tool".as_ref(), Some(&path)).unwrap_err().exit_status(), 126);
    let wanted = write(second.path().join("tool"), b"#! /bin/sh -e\n", 0o755);
    assert_eq!(find_program("tool".as_ref(), Some(&path)).unwrap().path, wanted);
    assert_eq!(find_program("other".as_ref(), Some(&path)).unwrap_err().exit_status(), 127);
    assert!(find_program("sh".as_ref(), None).is_ok());
}

#[test]
fn scripts_are_checked_with_their_interpreters() {
    let folder = tempdir().unwrap();
    let script = |contents: &[u8]| write(folder.path().join("script"), contents, 0o755);
    assert_refused(&script(b"#!/bin/sh\r\n"), 126, "carriage return");
    assert_refused(&script(b"#!/usr/bin/env sh\r\n"), 126, "carriage return");
    assert_refused(&script(b"\xef\xbb\xbf#!/bin/sh\n"), 126, "byte order mark");
    assert_refused(&script(b"#!/no/such/shell\n"), 126, "bad interpreter in the #! line: /no/such/shell");
    assert_refused(&script(format!("#!{}/script\n", folder.path().display()).as_bytes()), 126, "too deeply");
    assert!(find_program(script(b"echo hello\n").as_os_str(), None).unwrap().needs_shell);
}

#[test]
fn binaries_must_be_whole_programs_for_this_machine() {
    let folder = tempdir().unwrap();
    assert_refused(&folder.path().join("absent"), 127, "no such file");
    assert_refused(folder.path(), 126, "is a folder");
    assert_refused(&build(folder.path(), "-shared -fPIC"), 126, "shared library");
    assert_refused(&build(folder.path(), "-Wl,--dynamic-linker=/no/ld.so"), 127, "/no/ld.so, which is missing");
    let whole = fs::read(build(folder.path(), "")).unwrap();
    let variant = |contents: &[u8]| write(folder.path().join("variant"), contents, 0o755);
    let for_machine = |machine: u8| [&whole[..18], &[machine], &whole[19..]].concat();
    assert_refused(&variant(&for_machine(3)), 126, "32-bit");
    assert_refused(&variant(&for_machine(183)), 126, "AARCH64");
    assert_refused(&variant(&whole[..2000]), 126, "cut short");
    assert_refused(&variant(b"MZ\0\0"), 126, "not an ELF file");
}

//! The progress line.

use crate::steps;
use crate::support::{RGRIND, wait_until};
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use std::fs::File;
use std::io::Read;
use std::process::Stdio;

#[test]
fn progress_takes_the_last_row_and_gives_it_back() {
    let terminal = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    for end in [&terminal.master, &terminal.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
    }
    fcntl(&terminal.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    let (mut screen, mut shown) = (File::from(terminal.master), Vec::new());
    let mut wait_for = |text: &str| {
        wait_until(text, || {
            let _ = screen.read_to_end(&mut shown);
            String::from_utf8_lossy(&shown).contains(text)
        });
        String::from_utf8_lossy(&shown).into_owned()
    };

    let job = steps("lines");
    let mut command = job.command(&[RGRIND.into()]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(terminal.slave).spawn().unwrap();
    let during = wait_for(" instructions, ");
    assert!(child.wait().unwrap().success());
    assert!(during.contains("\x1b[1;23r\x1b[24;1H"), "{during:?}");
    let after = wait_for("I   refs:");
    assert!(
        after.rfind("\x1b[r") > after.rfind(" instructions, ") && after.rfind('\x1b') < after.find("=="),
        "{after:?}"
    );
}

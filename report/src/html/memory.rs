//! The allocation stacks and shared cache lines of a page.

use crate::labels::label;
use crate::memory::{self, Frame, Stack};
use callgraph::profile::Profile;
use serde::Serialize;
use std::cmp::Reverse;

/// A page has the stacks that are among the first so many by any figure, with so many calls each.
const MOST_STACKS: usize = 300;
const DEPTH: usize = 8;
const LABEL_WIDTH: usize = 44;

/// A function's name, its label, and its file and line.
type FrameData = (String, String, String);

fn frame_data(frame: &Frame) -> FrameData {
    (frame.function.into(), label(frame.function, LABEL_WIDTH), frame.place())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StackData {
    /// The four events, the short-lived blocks, and the blocks that were grown.
    figures: [u64; 6],
    frames: Vec<FrameData>,
}

pub fn stacks(profile: &Profile) -> Vec<StackData> {
    let figures = |Stack { figures, .. }: &Stack| {
        let [allocs, bytes, peak, end] = figures.events();
        [allocs, bytes, peak, end, figures.short_lived.blocks, figures.grown.blocks]
    };
    let (mut rest, mut kept) = (memory::stacks(profile, DEPTH), Vec::new());
    for figure in 0..6 {
        rest.sort_by_key(|stack| Reverse(figures(stack)[figure]));
        kept.extend(rest.drain(..MOST_STACKS.min(rest.len())));
    }
    kept.iter()
        .map(|stack| StackData { figures: figures(stack), frames: stack.frames.iter().map(frame_data).collect() })
        .collect()
}

#[derive(Serialize)]
pub struct LineData {
    address: String,
    moves: [u64; 2],
    /// The variables and blocks in it.
    holds: String,
    users: Vec<UserData>,
}

#[derive(Serialize)]
struct UserData {
    thread: u32,
    bytes: String,
    access: &'static str,
    moves: [u64; 2],
    data: String,
    frame: FrameData,
}

pub fn shared_lines(profile: &Profile) -> Vec<LineData> {
    let user = |it: &memory::LineUser| UserData {
        thread: it.thread,
        bytes: it.ranges(),
        access: it.access(),
        moves: it.moves,
        data: it.data_with_offset(),
        frame: frame_data(&it.frame),
    };
    let line = |line: memory::SharedLine| LineData {
        address: format!("{:#x}", line.address),
        moves: line.moves,
        holds: Vec::from_iter(line.users.iter().map(|it| it.data).collect::<std::collections::BTreeSet<_>>())
            .join(", "),
        users: line.users.iter().map(user).collect(),
    };
    memory::shared_lines(profile).into_iter().map(line).collect()
}

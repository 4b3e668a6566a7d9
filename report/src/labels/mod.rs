//! *Labels*: names that are short enough for their room, and still tell their functions apart.

mod forms;
#[cfg(test)]
mod tests;

use forms::{forms, is_word};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The names that are shown together.
pub struct Labeller<'a> {
    names: Vec<&'a str>,
    forms: Vec<Vec<String>>,
}

impl<'a> Labeller<'a> {
    /// Works out the shorter forms of each.
    pub fn new(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        Self { forms: names.iter().map(|name| forms(name)).collect(), names }
    }

    /// A label for each name, in the `room` for its index. Names that would look alike get a *hint*, the words in which
    /// they differ, and if that is not enough, a number.
    pub fn labels(&self, room: impl Fn(usize) -> usize) -> Vec<String> {
        let mut labels: Vec<_> = (0..self.names.len()).map(|index| self.fit(index, room(index))).collect();
        for group in self.alike(&labels) {
            let names: Vec<_> = group.iter().map(|same| self.names[same[0]]).collect();
            for (same, hint) in group.iter().zip(hints(&names)).filter(|(_, hint)| !hint.is_empty()) {
                for &index in same.iter().filter(|&&index| self.names[index].width() > room(index)) {
                    let hint = format!(" ‹{}›", cut(&hint, (room(index) / 3).max(4), true));
                    labels[index] = self.fit(index, room(index).saturating_sub(hint.width())) + &hint;
                }
            }
        }
        for (same, number) in self.alike(&labels).iter().flat_map(|group| group.iter().zip(1..)) {
            let mark = format!(" #{number}");
            for &index in same {
                labels[index] = cut(&labels[index], room(index).saturating_sub(mark.len()), true).into_owned() + &mark;
            }
        }
        labels
    }

    fn fit(&self, index: usize, room: usize) -> String {
        let forms = &self.forms[index];
        cut(forms.iter().find(|form| form.width() <= room).unwrap_or(&forms[forms.len() - 1]), room, true).into()
    }

    /// For each label that several names have: the indices of each of those names.
    fn alike(&self, labels: &[String]) -> Vec<Vec<Vec<usize>>> {
        let mut by_label: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        labels.iter().enumerate().for_each(|(index, label)| by_label.entry(label).or_default().push(index));
        let by_name = |mut indices: Vec<usize>| {
            indices.sort_by_key(|&index| self.names[index]);
            indices.chunk_by(|&a, &b| self.names[a] == self.names[b]).map(Vec::from).collect::<Vec<_>>()
        };
        by_label.into_values().map(by_name).filter(|group| group.len() > 1).collect()
    }
}

/// For each of some distinct names, the words at which it parts from the others.
fn hints(names: &[&str]) -> Vec<String> {
    let is_kept = |character| is_word(character) || "&*#".contains(character);
    let words: Vec<Vec<_>> =
        names.iter().map(|name| name.split(|it| !is_kept(it)).filter(|it| !it.is_empty()).collect()).collect();
    let mut hints = vec![Vec::new(); names.len()];
    let mut work = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((mut group, at)) = work.pop() {
        group.sort_by_key(|&index| words[index].get(at));
        for branch in group.chunk_by(|&a, &b| words[a].get(at) == words[b].get(at)) {
            let Some(&word) = words[branch[0]].get(at) else { continue };
            branch.iter().filter(|_| branch.len() < group.len()).for_each(|&index| hints[index].push(word));
            work.extend((branch.len() > 1).then(|| (branch.to_vec(), at + 1)));
        }
    }
    hints.iter().map(|words| words.join(",")).collect()
}

/// `text` in at most `width` columns, without its middle or else its end.
pub fn cut(text: &str, width: usize, keeps_end: bool) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let take = |characters: &mut dyn Iterator<Item = char>, mut room: usize| -> usize {
        let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        characters.take_while(fits).map(char::len_utf8).sum()
    };
    let room = width.saturating_sub(1);
    let end = if keeps_end { room / 2 } else { 0 };
    let (start, end) = (take(&mut text.chars(), room - end), take(&mut text.chars().rev(), end));
    format!("{}…{}", &text[..start], &text[text.len() - end..]).into()
}

/// The label of a name that stands alone.
pub fn label(name: &str, room: usize) -> String {
    Labeller::new([name]).fit(0, room)
}

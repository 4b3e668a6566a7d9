//! The markup around the data. Nothing from a profile can leave the element that holds it.

use super::script;
use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use std::io::Write;

/// The browser refuses any request, whatever the page holds.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/// About as much JSON as a browser unpacks and parses between two frames.
const SHARD_BYTES: usize = 512 << 10;

/// A page under construction.
#[derive(Default)]
pub struct Document {
    details: String,
    /// The first function of each shard.
    shard_starts: Vec<usize>,
    /// The items of the last shard, each after `[` or a comma.
    open_shard: String,
    functions: usize,
}

impl Document {
    /// Adds the lines of a source file, unpacked so that anyone can see what the page gives away.
    pub fn add_source(&mut self, file: usize, lines: &[String]) {
        self.details += &json_element(&format!("source-{file}"), lines);
    }

    /// Adds the details of the next function, which the page unpacks only when they are asked for.
    pub fn add_detail(&mut self, detail: &impl Serialize) {
        if self.open_shard.is_empty() {
            self.shard_starts.push(self.functions);
        }
        self.open_shard.push(if self.open_shard.is_empty() { '[' } else { ',' });
        self.open_shard += &json(detail);
        self.functions += 1;
        if self.open_shard.len() >= SHARD_BYTES {
            self.close_shard();
        }
    }

    /// Ends the details, and returns the first function of each shard.
    pub fn finish_details(&mut self) -> Vec<usize> {
        if !self.open_shard.is_empty() {
            self.close_shard();
        }
        self.shard_starts.clone()
    }

    pub fn finish(self, title: &str, overview: &impl Serialize) -> String {
        format!(
            include_str!("page/page.html"),
            policy = POLICY,
            title = title.replace('&', "&amp;").replace('<', "&lt;"),
            styles = script::STYLES.concat(),
            overview = json_element("overview", overview),
            script = script::bundle(),
            details = self.details,
        )
    }

    fn close_shard(&mut self) {
        let items = std::mem::take(&mut self.open_shard) + "]";
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
        let packed = encoder.write_all(items.as_bytes()).and_then(|()| encoder.finish());
        let text = base64::prelude::BASE64_STANDARD.encode(packed.expect("writing to memory cannot fail"));
        self.details += &element(&format!("shard-{}", self.shard_starts.len() - 1), "text/plain", &text);
    }
}

fn json_element(id: &str, value: &(impl Serialize + ?Sized)) -> String {
    // JSON has `<` only inside strings, where the escape means the same.
    element(id, "application/json", &json(value).replace('<', "\\u003c"))
}

fn element(id: &str, kind: &str, text: &str) -> String {
    format!("<script id=\"{id}\" type=\"{kind}\">{text}</script>\n")
}

fn json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the page's data is plain lists and records")
}

//! The costliest functions of a run, and what would name them better.

use crate::options::{Runtime, Settings};
use callgraph::profile::Profile;
use report::Labeller;
use report::names::{base_name, split_context};
use rustc_hash::FxHashMap;

const SHOWN: usize = 3;
const WIDEST_NAME: usize = 56;

pub struct Highlights {
    /// The cycles or else the instructions of each function, by its name, file and object. `None` under Valgrind's tools.
    functions: Option<FxHashMap<[String; 3], u64>>,
    runtime: Option<Runtime>,
    has_seen_script: bool,
}

impl Highlights {
    pub fn new(settings: &Settings) -> Self {
        let is_wanted = !settings.tool.is_valgrinds() && settings.output.quiet <= settings.output.verbose;
        Self { functions: is_wanted.then(FxHashMap::default), runtime: settings.runtime, has_seen_script: false }
    }

    pub fn add(&mut self, profile: &Profile) {
        let column = profile.events.iter().position(|event| event.name == "Cy").unwrap_or(0);
        let mut key = <[String; 3]>::default();
        for function in &profile.functions {
            let [name, file, object] = [function.name, function.file, function.object].map(|it| profile.names.text(it));
            self.has_seen_script |= object == "???" && file != "???";
            if let Some(functions) = &mut self.functions {
                let parts = [split_context(name).0, base_name(file), base_name(object)];
                parts.into_iter().zip(&mut key).for_each(|(part, text)| part.clone_into(text));
                let cost = function.lines.iter().filter_map(|it| it.costs.get(column)).sum();
                // The processes of a run mostly have the same functions, so a key is seldom worth a copy.
                match functions.get_mut(&key) {
                    Some(sum) => *sum += cost,
                    None => _ = functions.insert(key.clone(), cost),
                }
            }
        }
    }

    /// The lines for the end of the summary, after an empty one.
    pub fn text(&self) -> String {
        let mut ranked: Vec<_> = self.functions.iter().flatten().filter(|&(_, &cost)| cost > 0).collect();
        let total: u64 = ranked.iter().map(|&(_, cost)| cost).sum();
        ranked.sort_by_key(|&(function, &cost)| (std::cmp::Reverse(cost), function));
        ranked.truncate(SHOWN);
        let Some(&([_, file, object], _)) = ranked.first() else { return String::new() };
        let labels = Labeller::new(ranked.iter().map(|([name, ..], _)| name.as_str())).labels(|_| WIDEST_NAME);
        let mut lines = vec!["".into(), "Costliest functions:".to_owned()];
        for (&([_, file, object], &cost), label) in ranked.iter().zip(labels) {
            let place = if file == "???" { object } else { file };
            lines.push(format!("{:6.1}%  {label}  ({place})", 100.0 * cost as f64 / total as f64));
        }
        let interpreter = self.functions.iter().flatten().filter(|&(_, &cost)| cost > total / 200);
        let interpreter =
            interpreter.filter_map(|([.., object], &cost)| Some((cost, Runtime::named(object)?))).max_by_key(|it| it.0);
        lines.extend(match interpreter.map(|(_, runtime)| runtime) {
            _ if self.runtime.is_some() => None,
            Some(Runtime::Python) => {
                Some("--runtime=python shows the script's own functions (Python 3.12 or later).".into())
            }
            Some(Runtime::Node) => Some("--runtime=node shows the script's own functions.".into()),
            None if file == "???" && object != "???" => {
                Some(format!("{object} has no line information; build it with -g, or install its debug file."))
            }
            None => None,
        });
        lines.iter().map(|line| format!("{}\n", report::printable(line))).collect()
    }

    /// A warning, if a runtime was named but no script's function has run.
    pub fn missing_scripts(&self) -> Option<String> {
        let causes = match self.runtime.filter(|_| !self.has_seen_script)? {
            Runtime::Python => "it needs Python 3.12 or later, started without -E or -I",
            Runtime::Node => "the program must start node, and leave it NODE_OPTIONS",
        };
        Some(format!("--runtime has seen no function of a script; {causes}, and /tmp must be writable"))
    }
}

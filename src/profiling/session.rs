//! What rgrind does while a program runs.

use super::answers::Answers;
use super::conditions::SEEDED_SECRETS;
use super::progress::Progress;
use super::results::Results;
use crate::control::Server;
use crate::options::Settings;
use events::{Failure, Observer, Pid};
use sim::{Answer, Hazard, HostHazard};
use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::path::Path;

pub struct Session<'a> {
    pub settings: &'a Settings,
    pub run: &'a collect::Run,
    pub results: &'a RefCell<Results>,
    pub control: Option<&'a Server>,
    pub progress: Option<Progress>,
    pub answers: &'a mut Answers,
}

impl sim::Session for Session<'_> {
    fn observe(&mut self, pid: Pid) -> Result<Box<dyn Observer>, Failure> {
        let command = &self.settings.command;
        self.results.borrow_mut().begin(pid, &command.join(OsStr::new(" ")).to_string_lossy())?;
        Ok(self.run.observe(pid, command))
    }

    fn follows(&mut self, program: &Path, arguments: &[OsString]) -> bool {
        super::children::follows(&self.settings.children, program, arguments)
    }

    fn tick(&mut self) -> Result<(), Failure> {
        if let Some(progress) = &mut self.progress {
            progress.update(|| self.run.instructions());
        }
        self.control.map_or(Ok(()), |server| server.serve(self.run))
    }

    fn hazard(&mut self, hazard: Hazard) {
        let mut results = self.results.borrow_mut();
        // Under `--verify` the warning waits for the summary, or only the first run would find it on its stderr.
        if results.conditions.add(hazard) && hazard == Hazard::SeededSecrets && self.settings.verify.is_none() {
            results.warn(SEEDED_SECRETS);
        }
    }

    fn host_hazard(&mut self, hazard: HostHazard) {
        self.results.borrow_mut().conditions.add_host(hazard);
    }

    fn hazardous_instruction(&mut self, hazard: Hazard, description: &str) {
        self.results.borrow_mut().conditions.add_instruction(hazard, description);
    }

    fn refused(&mut self, call: &'static str) {
        self.results.borrow_mut().conditions.add_refusal(call);
    }

    fn answered(&mut self, answer: Answer, stack: &mut dyn FnMut() -> Vec<String>) {
        self.answers.add(answer, stack);
    }

    fn stopping(&mut self) {
        self.progress.iter_mut().for_each(Progress::clear);
    }

    fn warn(&mut self, pid: Pid, message: &str) {
        self.results.borrow_mut().warn_about(pid, message);
    }
}

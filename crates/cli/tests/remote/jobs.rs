//! What the tests ask of a job on a remote file.

use crate::support::{Folder, Ran};

impl Folder {
    /// Reconstructs the ECAL into `remote.arrow`, with these `variables`, such as `A=1 B=2`.
    pub fn reco_remote(&self, variables: &str, inputs: &str) -> Ran {
        let job = format!("reco {inputs} --detectors ecal -c conditions -o remote.arrow");
        self.run_after(&format!("export NO_COLOR=1 {variables}"), &job)
    }

    /// Checks that the job gives the very file that `events.raw` gives, and returns its summary.
    #[track_caller]
    pub fn reads_all(&self, variables: &str, inputs: &str) -> String {
        self.reco("events.raw -o local.arrow").succeeds();
        let summary = self.reco_remote(variables, inputs).succeeds();
        assert!(self.read("remote.arrow") == self.read("local.arrow"));
        std::fs::remove_file(self.path("remote.arrow")).unwrap();
        summary
    }

    /// Checks that the job fails with these `words`, shows no secret and writes nothing.
    #[track_caller]
    pub fn refuses(&self, variables: &str, inputs: &str, words: &[&str]) {
        let ran = self.reco_remote(variables, inputs);
        assert!(!ran.out.contains(SECRET) && !ran.err.contains(SECRET), "{}", ran.err);
        ran.fails(1, words);
        assert!(!self.path("remote.arrow").exists());
    }
}

/// Serves as token and as password.
pub const SECRET: &str = "eyJ0.s3cr3t-_";

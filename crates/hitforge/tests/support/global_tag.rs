//! Global tags in CMSSW's layout, from a writer that shares nothing with our reader.
//!
//! The writer is the script `conddb/make-global-tag` beside the folder of reference data. It needs `zstd`, and a Python
//! with numpy: the one that `HITFORGE_TEST_PYTHON` names, or `python3`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use hitforge_sim::CONDITIONS_FOLDER;

use super::{data, simulated};

/// The constants of the [standard simulation](simulated::folder) as a global tag.
pub fn of_simulation(options: &[&str]) -> PathBuf {
    of(&simulated::folder().join(CONDITIONS_FOLDER), options)
}

/// The constants of a simulation's conditions folder as a global tag. `options` are those of the script, and each set
/// of them is written once for each run of the tests.
pub fn of(conditions: &Path, options: &[&str]) -> PathBuf {
    type Files = HashMap<String, (usize, Arc<OnceLock<PathBuf>>)>;
    static FILES: LazyLock<Mutex<Files>> = LazyLock::new(Mutex::default);

    let mut files = FILES.lock().unwrap();
    let next = files.len();
    let key = format!("{conditions:?} {options:?}");
    let (number, file) = files.entry(key).or_insert_with(|| (next, Arc::default())).clone();
    drop(files);
    file.get_or_init(|| write(conditions, options, number)).clone()
}

fn write(conditions: &Path, options: &[&str], number: usize) -> PathBuf {
    let name = format!("global-tag-{}-{number}.db", env!("CARGO_CRATE_NAME"));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut command = Command::new(std::env::var_os("HITFORGE_TEST_PYTHON").unwrap_or("python3".into()));
    command.arg(data("../conddb/make-global-tag")).arg(conditions).arg(&path).args(options);
    let done = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    path
}

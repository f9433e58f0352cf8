//! Starts the program again in a network that has only loopback, and without the user's proxies and tokens.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Tells the second start where it is.
const VARIABLE: &str = "HITFORGE_TEST_NETWORK";
const OWN: &str = "own";
const USERS_SETTINGS: [&str; 6] =
    ["_proxy", "bearer_token", "xrd_", "ssl_cert_", "hitforge_redirector", "frontier_"];

/// Returns in the second start. Where no network can be made, that is in the machine's.
pub fn enter() {
    if env::var_os(VARIABLE).is_some() {
        return;
    }
    let in_own_network = |script| {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", script]).env(VARIABLE, OWN);
        command
    };
    let is_possible = in_own_network("ip link set lo up").output().is_ok_and(|ran| ran.status.success());
    let mut command = if is_possible {
        in_own_network("ip link set lo up && exec \"$0\" \"$@\"")
    } else {
        let mut command = Command::new("env");
        command.env(VARIABLE, "shared");
        command
    };
    for (name, _) in env::vars_os() {
        if USERS_SETTINGS.iter().any(|part| name.to_string_lossy().to_lowercase().contains(part)) {
            command.env_remove(name);
        }
    }
    let error = command.arg(env::current_exe().unwrap()).args(env::args_os().skip(1)).exec();
    panic!("cannot start again: {error}");
}

/// Whether this process has a network of its own.
pub fn is_own() -> bool {
    env::var(VARIABLE).is_ok_and(|network| network == OWN)
}

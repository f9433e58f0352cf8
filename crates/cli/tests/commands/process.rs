//! Signals, the limits of `ulimit`, and the terminal.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use hitforge_kernels::fed::Header;

use crate::support::{EVENTS, Folder};

const JOB: &str = "reco many.txt --detectors ecal -c conditions --threads 2";

/// With `many.txt`, which lists copies of the events, and an earlier output.
fn with_copies(copies: usize) -> Folder {
    let folder = Folder::new();
    let names: Vec<_> = (0..copies).map(|copy| format!("{copy}.raw")).collect();
    names.iter().for_each(|name| folder.write(name, folder.read("events.raw")));
    folder.write("many.txt", names.join("\n"));
    folder.write_earlier("hits.parquet");
    folder
}

fn wait_until(job: &mut Child, is_so: impl Fn(u32) -> bool) {
    while !is_so(job.id()) {
        assert!(job.try_wait().unwrap().is_none(), "the job ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Starts a job into `hits.parquet`, and waits until it has opened a new file in its folder.
fn start_writing(folder: &Folder, setting: &str) -> Child {
    let known: Vec<_> = folder.names().iter().map(|name| folder.path(name)).collect();
    let mut command = folder.command_after(setting, &format!("{JOB} -o hits.parquet"));
    let mut job = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(&mut job, |id| {
        let descriptors = fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
        let mut files = descriptors.filter_map(|descriptor| descriptor.path().read_link().ok());
        files.any(|file| file.parent() == Some(&folder.path("")) && !known.contains(&file))
    });
    job
}

fn send(signal: &str, job: &Child) {
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", job.id())]).status().unwrap();
}

#[test]
fn a_signal_leaves_the_earlier_file_and_no_other() {
    let folder = with_copies(40);
    let before = (folder.read("hits.parquet"), folder.names());
    for (signal, status, message) in [
        ("INT", Some(1), "interrupted"),
        ("TERM", Some(1), "interrupted"),
        ("XCPU", Some(1), "limit on CPU time"),
        ("KILL", None, ""),
    ] {
        let job = start_writing(&folder, "true");
        send(signal, &job);
        let ended = job.wait_with_output().unwrap();
        assert_eq!(ended.status.code(), status);
        assert!(String::from_utf8(ended.stderr).unwrap().contains(message));
        assert_eq!(folder.read("hits.parquet"), before.0);
        assert!(status.is_none() || folder.names() == before.1);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = with_copies(10);
    let mut job = start_writing(&folder, "trap '' HUP INT");
    send("HUP", &job);
    send("INT", &job);
    assert!(job.wait().unwrap().success());
    assert_eq!(folder.digest("hits.parquet").0, 10 * EVENTS);
}

#[test]
fn one_signal_ends_a_benchmark_and_removes_its_files() {
    let folder = Folder::empty();
    let mut command = folder.command_after("true", "bench --events 1 --repeats 100000 --scratch .");
    let mut job = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(&mut job, |_| folder.names().iter().any(|own| folder.path(own).join("events.raw").exists()));
    std::thread::sleep(Duration::from_secs(1));
    send("INT", &job);
    let ended = (0..200).find_map(|_| {
        std::thread::sleep(Duration::from_millis(50));
        job.try_wait().unwrap()
    });
    job.kill().and_then(|()| job.wait()).unwrap();
    assert_eq!(ended.map(|status| status.code()), Some(Some(1)));
    assert!(folder.names().is_empty());
}

#[test]
fn a_limit_ends_a_job_with_advice_and_leaves_the_earlier_file() {
    let folder = with_copies(2);
    for (limit, advice) in
        [("ulimit -f 100", "ulimit -f"), ("ulimit -n 7", "ulimit -n"), ("ulimit -v 90000", "memory")]
    {
        for output in ["hits.parquet", "hits.arrow"] {
            let before = (folder.write_earlier(output), folder.names());
            folder.run_after(limit, &format!("{JOB} -o {output}")).fails(1, &[advice]);
            assert_eq!((folder.read(output), folder.names()), before);
        }
    }
}

#[test]
fn a_hard_limit_on_cpu_time_is_told_before_the_system_kills() {
    let folder = Folder::empty();
    let endless = "simulate --detectors hcal --occupancy empty --events 1000000000 -o .";
    folder.run_after("ulimit -t 2", endless).fails(1, &["limit on CPU time"]);
    assert!(folder.names().is_empty());
}

#[test]
fn many_small_inputs_need_few_descriptors() {
    let folder = Folder::new();
    folder.write_events("events.raw", 1, |_, event| {
        event.fragments.retain(|words| Header(words[0]).source_id() == 620);
    });
    (0..1000).for_each(|copy| folder.write(&format!("{copy}.raw"), folder.read("events.raw")));
    let job = "reco [0-9]*.raw --detectors ecal -c conditions --threads 2 -o hits.parquet";
    folder.run_after("ulimit -n 32", job).succeeds();
    assert_eq!(folder.digest("hits.parquet").0, 1000);
}

#[test]
fn escape_codes_do_not_reach_the_terminal() {
    const NAME: &str = "a\u{1b}]0;title\u{7}\u{9b}2J";
    let folder = Folder::new();
    folder.write("settings.toml", NAME);
    for command in [
        format!("reco {NAME} -o hits.arrow"),
        format!("reco events.raw --events 1 --detectors ecal -c conditions -o {NAME}.arrow"),
        format!("preset run3 {NAME}"),
        "preset run3 --config settings.toml".to_owned(),
    ] {
        let ran = folder.run(&command);
        let text = ran.out + &ran.err;
        assert!(!text.is_empty() && !text.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{text:?}");
    }
    folder.run(&format!("inspect {NAME}")).fails(1, &["a\\u001b]0;title\\u0007\\u009b2J"]);
}

//! Opens the pages of `report` and `compare` in headless Chromium: the one that `CHROMIUM` names, or that on the path.
//! Without one, the tests are reported as ignored.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use hitforge_kernels::fed::Header;
use hitforge_raw::FrdWriter;
use hitforge_sim::{Options, Simulation};
use libtest_mimic::{Arguments, Trial};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --allow-file-access-from-files --enable-logging=stderr \
    --virtual-time-budget=60000 --dump-dom";

fn chromium() -> Command {
    Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
}

fn hitforge(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hitforge"));
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    String::from_utf8(output.stdout).unwrap()
}

/// What the browser made of a page.
#[derive(Debug)]
struct Seen {
    /// The captions of the figures that show something, and of the others.
    drawn: Vec<String>,
    blank: Vec<String>,
    console: Vec<String>,
}

fn open(page: &str) -> Seen {
    let folder = tempfile::tempdir().unwrap();
    let probe = folder.path().join("probe.html");
    std::fs::write(folder.path().join("page.html"), page).unwrap();
    std::fs::write(&probe, include_str!("probe.html")).unwrap();
    let mut command = chromium();
    command.args(FLAGS.split(' ')).arg(format!("--user-data-dir={}/profile", folder.path().display()));
    // Chromium has no sandbox for root.
    if probe.metadata().unwrap().uid() == 0 {
        command.arg("--no-sandbox");
    }
    let output = command.arg(probe).output().unwrap();
    let (dom, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let lines =
        dom.split_once("<pre id=\"figures\">").and_then(|(_, rest)| rest.split_once("</pre>")).expect(&log).0;
    let captions =
        |state| lines.lines().filter_map(|line| line.strip_prefix(state)).map(str::to_owned).collect();
    let console = log.lines().filter(|line| line.contains(":CONSOLE")).map(str::to_owned).collect();
    Seen { drawn: captions("drawn "), blank: captions("blank "), console }
}

#[track_caller]
fn check(page: &Path, expected: impl IntoIterator<Item = String>) {
    let page = std::fs::read_to_string(page).unwrap();
    let seen = open(&page);
    assert!(seen.blank.is_empty() && seen.console.is_empty(), "{seen:#?}");
    assert_eq!(seen.drawn.len(), page.matches("<figure>").count());
    for caption in expected {
        assert!(seen.drawn.iter().any(|drawn| drawn.starts_with(&caption)), "no {caption}: {seen:#?}");
    }
}

fn captions<'a>(parts: &'a [&str], plots: &'a [&str]) -> impl Iterator<Item = String> {
    parts.iter().flat_map(move |part| plots.iter().map(move |plot| format!("{part}: {plot}")))
}

fn every_plot_of_the_demo_and_of_a_comparison_is_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert!(hitforge(folder, "demo -o .").contains("./report.html"));
    let sheets = ["EB", "EE−", "EE+", "HBHE depth 1", "HBHE depth 2", "HF depth 1", "HF depth 2", "HO"];
    let expected = captions(&sheets, &["occupancy", "mean energy", "mean time", "pedestal"])
        .chain(captions(&["HBHE depth 1", "HF depth 1"], &["noise"]))
        .chain(captions(&["HBHE", "HF", "HO"], &["mean pulse"]))
        .chain(captions(&["EB", "EE", "HBHE", "HF", "HO"], &["energy", "time"]))
        .chain(captions(&["EB", "EE", "HBHE"], &["χ²"]))
        .chain(captions(&["TIB", "TID", "TOB", "TEC"], &["cluster charge", "cluster width"]))
        .chain(captions(&["Strips"], &["occupancy", "mean charge", "mean width", "clusters by layer"]))
        .chain(captions(&["EB", "EE−", "EE+", "ECAL", "HCAL"], &["transverse energy in one event"]))
        .chain(["EB: odd channels", "Frame of HF", "Pulse of EB", "Pulse of EE"].map(str::to_owned));
    check(&folder.join("report.html"), expected);

    let mut event = Simulation::new(Options::default()).events(0..1).remove(0);
    let spoilt = event.fragments.iter_mut().find(|words| Header(words[0]).source_id() == 620).unwrap();
    *spoilt.iter_mut().nth_back(1).unwrap() ^= 1;
    let mut writer = FrdWriter::new(File::create(folder.join("events.raw")).unwrap()).unwrap();
    writer.write_event(event.id, &event.fragments).unwrap();
    writer.finish().unwrap();
    let changes = "--set ecal.fit.crossings=[-1,0,1] --set strip.seed_threshold=9";
    hitforge(folder, &format!("reco events.raw -c conditions {changes} -o other.arrow"));
    hitforge(folder, "report other.arrow");
    check(&folder.join("report.html"), ["Faults by FED".into()]);
    hitforge(folder, "compare hits.parquet other.arrow -o differences.html");
    let expected = captions(&["EB", "EE+"], &["rows that differ", "mean change of energy"]);
    let others = ["RecHitEB.energy", "Strips: rows only in A"].map(str::to_owned);
    check(&folder.join("differences.html"), expected.chain(others));
}

fn a_blank_plot_and_a_console_error_would_be_seen() {
    let svg =
        "<svg xmlns='http://www.w3.org/2000/svg' width='400' height='300'><circle r='NaN' fill='red'/></svg>";
    let seen = open(&format!("<figure><figcaption>Broken</figcaption>{svg}</figure>"));
    assert!(seen.blank == ["Broken"] && seen.console.iter().any(|line| line.contains("NaN")), "{seen:#?}");
}

fn main() -> ExitCode {
    let absent = chromium().arg("--version").output().is_err();
    let tests: [(_, fn()); 2] = [
        (
            "every_plot_of_the_demo_and_of_a_comparison_is_drawn",
            every_plot_of_the_demo_and_of_a_comparison_is_drawn,
        ),
        ("a_blank_plot_and_a_console_error_would_be_seen", a_blank_plot_and_a_console_error_would_be_seen),
    ];
    let trial = |(name, body): (&str, fn())| {
        let run = move || {
            body();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(absent)
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into()).exit_code()
}

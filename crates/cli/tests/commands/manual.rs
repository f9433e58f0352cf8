//! The commands that the manual shows, run with simulated stand-ins for the files that they name.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Folder, ISOLATION, products};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([root.join("README.md")])
        .collect()
}

/// The lines of a page's shell blocks that call hitforge.
fn commands(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page)
        .unwrap()
        .replace("\\\n", "")
        .replace("cargo run --release --", "hitforge");
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).filter(|line| line.starts_with("hitforge ")).map(str::to_owned).collect()
}

fn stand_ins(simulation: &Path) -> Folder {
    let folder = Folder::empty();
    for name in ["events.raw", "events.root", "RAW.root", "run1.root", "run2.raw"] {
        symlink(simulation.join("events.raw"), folder.path(name)).unwrap();
    }
    for name in ["global_tag.db", "106X_dataRun2_v37", "140X_dataRun3_v20"] {
        symlink(simulation.join("conditions"), folder.path(name)).unwrap();
    }
    symlink(products("fully_split_zstd.root"), folder.path("RECO.root")).unwrap();
    folder.write("more_files.txt", "events.raw\n");
    folder.write("Golden.json", r#"{"1": [[1, 1]]}"#);
    folder
}

#[test]
fn the_commands_shown_run() {
    let base = Folder::empty();
    base.run("simulate -o sim --events 2").succeeds();
    let program = Path::new(env!("CARGO_BIN_EXE_hitforge"));
    let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    // The guide has scripts between its commands, so Python's tests follow it.
    for page in pages().into_iter().filter(|page| !page.ends_with("getting-started.md")) {
        let (folder, lines) = (stand_ins(&base.path("sim")), commands(&page));
        for (name, target) in [("sim", "sim"), ("conditions", "sim/conditions")] {
            if !lines.iter().any(|line| line.contains(&format!("-o {name} "))) {
                symlink(base.path(target), folder.path(name)).unwrap();
            }
        }
        for line in lines {
            let ran = Command::new("sh")
                .args(["-c", &line])
                .env("PATH", &path)
                .envs(ISOLATION)
                .current_dir(folder.path(""))
                .output();
            let (status, message) =
                ran.map(|ran| (ran.status.code(), String::from_utf8(ran.stderr).unwrap())).unwrap();
            // A user's own table has no stand-in. Such a command must get as far as looking for it.
            let mut tables =
                line.split_whitespace().filter_map(|word| word.split_once('=')).map(|(_, file)| file);
            let lacks_table =
                status == Some(1) && tables.any(|file| file.ends_with(".txt") && message.contains(file));
            assert!(status == Some(0) || lacks_table, "{}: {line}\n{message}", page.display());
            count += 1;
        }
    }
    assert!(count >= 20, "only {count} commands were found");
}

#[test]
fn links_lead_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            if !target.exists() || !(section.is_empty() || has_section()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

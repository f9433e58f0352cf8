//! Writes small, sound inputs for the fuzzer to start from, in a folder for each target. `cargo xtask fuzz` runs it.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use hitforge_conditions::conddb::{Binding, Database};
use hitforge_conditions::{Kind, Source, Sources};
use hitforge_kernels::ecal::dcc::format::Readout as DccReadout;
use hitforge_kernels::ecal::{self, Dcc, Frame, Gain};
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::{self, Format};
use hitforge_kernels::strip::mode::Content;
use hitforge_raw::{EventId, FrdWriter};
use hitforge_sim::ecal::DccEvent;
use hitforge_sim::hcal::Crates;
use hitforge_sim::strip::Readout;
use hitforge_sim::{Options, Simulation, fed_header};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const EVENT: EventId = EventId { bunch_crossing: 7, time: Some(1 << 60), ..EventId::new(1, 1, 1) };

fn main() -> Result {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: fuzz_seeds FOLDER")?);
    let write = |target: &str, seeds: Vec<Vec<u8>>| -> Result {
        fs::create_dir_all(folder.join(target))?;
        let path = |number| folder.join(target).join(format!("seed-{number}"));
        Ok((0..).zip(seeds).try_for_each(|(number, seed)| fs::write(path(number), seed))?)
    };
    let bytes = |fragments: Vec<Vec<u64>>| {
        fragments.iter().map(|words| bytemuck::cast_slice(words).to_vec()).collect()
    };
    write("ecal_dcc", bytes(dcc_fragments()))?;
    write("hcal_uhtr", bytes(hcal_fragments(true)))?;
    write("hcal_vme", bytes(hcal_fragments(false)))?;
    write("strip", bytes(Readout::all().map(strip_fragment).collect()))?;
    write("frd", frd_files()?)?;
    let read = |paths: Vec<PathBuf>| paths.iter().map(fs::read).collect::<std::io::Result<_>>();
    write("edm", read(fixtures("raw", "", "root")?)?)?;
    write("products", read(fixtures("raw", "products", "root")?)?)?;
    write("streamer", read(fixtures("raw", "", "dat")?)?)?;
    write("boost", archives()?)?;
    write("frontier", replies())?;
    write("text", tables()?)
}

/// A Frontier server's XML, and a table with two columns and a row.
fn replies() -> Vec<Vec<u8>> {
    let xml = r#"<frontier><data><keepalive />eJwDAAAAAAE=</data><quality error="0" md5="" records="1" max_age="300"/>
        <global_error msg="&quot;"/></frontier>"#;
    let value = |text: &str| [&[6][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let header = ["SINCE", "NUMBER", "HASH", "CHAR"].map(value).concat();
    vec![xml.into(), [header, vec![7], value("1"), vec![0x86, 7]].concat()]
}

/// A file or folder among the fixtures of one of our crates.
fn fixture(of: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(of).join("tests/fixtures").join(name)
}

/// The files in such a folder that have this extension.
fn fixtures(of: &str, folder: &str, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(fixture(of, folder))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    Ok(paths)
}

/// An input of the targets for conditions.
fn named(record: &str, contents: &[u8]) -> Vec<u8> {
    [record.as_bytes(), b"\n", contents].concat()
}

/// A payload for each record, cut short if it has an item for each crystal, and an XML dump.
fn archives() -> Result<Vec<Vec<u8>>> {
    const MOST_BYTES: usize = 6000;
    let mut seeds = vec![named("hcal.pedestals", &fs::read(fixture("conditions", "hcal_pedestals.xml"))?)];
    let database = Database::open(&fixture("conditions", "global_tag.db.zst"))?;
    for tag in database.tags()? {
        let (object_type, payload) = database.payload(&database.intervals(&tag, None)?[0].1)?;
        let bindings = Binding::all().filter(|binding| binding.object_type == object_type);
        seeds.extend(
            bindings.map(|binding| named(binding.kind.name, &payload[..payload.len().min(MOST_BYTES)])),
        );
    }
    Ok(seeds)
}

/// The first rows of each record, and some files of a conditions folder.
fn tables() -> Result<Vec<Vec<u8>>> {
    const MOST_LINES: usize = 10;
    let simulated = Simulation::new(Options::default()).conditions();
    let sources =
        Sources::open([Source::path(fixture("conditions", "global_tag.db.zst")), simulated.into()], true)?;
    let mut seeds = Vec::new();
    for kind in Kind::all().filter(|&kind| sources.supplies(kind) || kind.has_nominal()) {
        let mut lines = Vec::new();
        sources.at(sources.moment_of(kind, None, None)?).show(kind, &[], &mut |line| {
            lines.extend((lines.len() < MOST_LINES).then(|| format!("{line}\n")));
        })?;
        seeds.push(named(kind.name, lines.concat().as_bytes()));
    }
    for path in fixtures("conditions", "format1", "safetensors")? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        seeds.push(named(name.split('-').next().unwrap_or_default(), &fs::read(&path)?));
    }
    Ok(seeds)
}

/// A DCC of the barrel and one of an endcap, in each readout mode and version.
fn dcc_fragments() -> Vec<Vec<u64>> {
    let frame = Frame([ecal::Sample::new(200, Gain::X12); ecal::SAMPLES]);
    let mut fragments = Vec::new();
    for dcc in [4, 30].into_iter().filter_map(Dcc::new) {
        let channels = [(2, 0), (2, 7), (9, 24)]
            .into_iter()
            .filter_map(|(tower, channel)| ecal::ElectronicsId::in_tower(dcc, tower, channel));
        let channels: Vec<_> = channels.map(|channel| (channel, frame)).collect();
        for readout in [DccReadout::Selective, DccReadout::ZeroSuppressed, DccReadout::Full] {
            for version in 0..3 {
                let (calibration, pseudo_strips, channels) = (version == 0, version == 1, channels.clone());
                let event = DccEvent {
                    readout,
                    version,
                    calibration,
                    pseudo_strips,
                    channels,
                    ..DccEvent::default()
                };
                fragments.push(event.pack(dcc, EVENT));
            }
        }
    }
    fragments
}

/// Two boards, for each kind of frame that such a crate sends.
fn hcal_fragments(utca: bool) -> Vec<Vec<u64>> {
    use Encoding::*;
    let encodings = match utca {
        true => &[Qie11He, Qie11Hb, Qie10, Qie8Packed, TriggerUhtr][..],
        false => &[Qie8Packed, Qie8Verbose, Qie8Plain, TriggerHtr],
    };
    let samples: Vec<_> = (0..8).map(|i| Sample { adc: 10 + i, capid: i % 4, ..Sample::default() }).collect();
    let fragments = |&encoding: &Encoding| {
        let mut crates = Crates::default();
        for (board, fiber) in [1, 2].into_iter().flat_map(|board| (1..=6).map(move |fiber| (board, fiber))) {
            let readout = match utca {
                true => hcal::ElectronicsId::utca(20, board, fiber, 1),
                false => hcal::ElectronicsId::vme(24, board, fiber, 1).with_htr(3, 2, false),
            };
            crates.push(readout, Format::new(encoding, samples.len(), 3, 0), &samples);
        }
        crates.pack(EVENT)
    };
    encodings.iter().flat_map(fragments).collect()
}

fn strip_fragment(readout: Readout) -> Vec<u64> {
    readout.pack(fed_header(50, EVENT), |channel, samples| {
        match readout.mode.content() {
            Content::ZeroSuppressed if channel % 20 < 2 => {
                samples.extend((120..150).chain([255]).map(|strip| (strip, 4 * strip)))
            }
            _ if channel == 2 => samples.extend((0..256).map(|strip| (strip, 4 * strip))),
            _ => {}
        }
        true
    })
}

/// Three events, with and without the file's header.
fn frd_files() -> Result<Vec<Vec<u8>>> {
    const FILE_HEADER_BYTES: usize = 32;
    let mut writer = FrdWriter::new(Cursor::new(Vec::new()))?;
    for event in 1..=3 {
        let fragments = [601, 700].map(|fed| hitforge_raw::frame(fed_header(fed, EVENT), &[event; 3]));
        writer.write_event(EventId { event, ..EVENT }, fragments)?;
    }
    let file = writer.finish()?.into_inner();
    Ok(vec![file[FILE_HEADER_BYTES..].to_vec(), file])
}

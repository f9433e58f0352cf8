//! HCAL against the outputs of whole CMSSW jobs, and real QIE11 data against a plain decode.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use hitforge::{DetectorId, Device, Job, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::hcal::Pedestals;
use hitforge_conditions::{Moment, Sources};
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::hit::quality;
use hitforge_raw::Input;

use crate::support::table::{Cell, Table};
use crate::support::{data, text};

crate::tests! {
    device: [digis_of_cmssw_7_4, hb_of_2018, hf_of_cmssw_9_0, qie11_of_a_test_stand]
}

const MAP_OF_2018: (&str, &str) =
    ("electronics_map", "real/conditions/hcal/2018HCALEMap_All_K_20180228.txt.zst");

/// Each event's number and output, with the given records and nominal constants for the rest.
fn reconstruct(
    device: &Device,
    input: PathBuf,
    preset: Option<Preset>,
    records: &[(&str, &str)],
) -> Vec<(u64, Table)> {
    let source =
        |(record, file): &(&str, &str)| format!("hcal.{record}={}", data(file).display()).parse().unwrap();
    let keep = Keep { digis: true, ..Keep::default() };
    let mut settings = Settings { detectors: vec![DetectorId::Hcal], keep, ..Settings::default() };
    settings.changes.preset = preset;
    let sources = Sources::open(records.iter().map(source), true).unwrap();
    let job = Job::new(
        Input::resolve([input]).unwrap(),
        Reconstruction::new(settings, sources).unwrap(),
        device.clone(),
    );
    let batches = job.stream().unwrap().map(Result::unwrap);
    let events = batches.flat_map(|batch| (0..batch.num_rows()).map(move |row| Table(batch.slice(row, 1))));
    events.map(|event| (event.get("event", 0), event)).collect()
}

/// The rows of a CSV file, each by its columns' names.
fn rows(text: &str) -> Vec<HashMap<&str, &str>> {
    let mut lines = text.lines().map(|line| line.split(','));
    let names = lines.next().unwrap();
    lines.map(|fields| names.clone().zip(fields).collect()).collect()
}

/// One column of some collections, by event and cell.
fn by_cell<T: Cell>(events: &[(u64, Table)], collections: &[&str], column: &str) -> HashMap<(u64, u32), T> {
    let mut values = HashMap::new();
    for ((number, event), name) in
        events.iter().flat_map(|event| collections.iter().map(move |name| (event, name)))
    {
        let rows = event.collection(name, 0);
        values.extend(rows.column("detId").into_iter().map(|id| (*number, id)).zip(rows.column(column)));
    }
    values
}

/// The number of faults of each kind.
fn faults(events: &[(u64, Table)]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for kind in events.iter().flat_map(|(_, event)| event.collection("Faults", 0).column("kind")) {
        *counts.entry(kind).or_default() += 1;
    }
    counts
}

fn digis_of_cmssw_7_4(device: &Device) {
    let map = ("electronics_map", "real/conditions/hcal/version_E_emap.txt.zst");
    let events = reconstruct(device, data("releases/cmssw74_mc/step2.root"), Some(Preset::Run1), &[map]);
    assert_digis(&events);
}

/// Compares the digis with those that CMSSW 7_4 packed.
pub fn assert_digis(events: &[(u64, Table)]) {
    let digis = ["DigiHBHE", "DigiHF", "DigiHO"];
    let [adcs, capids] = ["adc", "capid"].map(|column| by_cell::<Vec<u8>>(events, &digis, column));
    let sois = by_cell::<u8>(events, &digis, "soi");
    let text = text("releases/cmssw74_mc/hcal_digis.csv.zst");
    let packed = rows(&text);
    for row in &packed {
        let cell = HcalId::from_raw(row["oldRawId"].parse().unwrap()).unwrap();
        let key = (row["event"].parse().unwrap(), cell.raw());
        let adc: Vec<u8> = row["adc"].split(' ').map(|code| code.parse().unwrap()).collect();
        let capid: Vec<u8> =
            (row["firstCapid"].parse().unwrap()..).take(adc.len()).map(|id: u8| id % 4).collect();
        assert_eq!(
            (&adcs[&key], &capids[&key], sois[&key]),
            (&adc, &capid, row["soi"].parse().unwrap()),
            "{cell}"
        );
    }
    assert_eq!(adcs.len(), packed.len());
    assert_eq!(faults(events), BTreeMap::new());
}

fn hb_of_2018(device: &Device) {
    const PEDESTALS: &str = "releases/hb_2018/pedestals.txt.zst";
    let records = [
        MAP_OF_2018,
        ("qie_data", "releases/hb_2018/qie_data.txt.zst"),
        ("pedestals", PEDESTALS),
        ("gains", "releases/hb_2018/gains.txt.zst"),
    ];
    let events = reconstruct(device, data("releases/hb_2018/hb_digis.parquet"), None, &records);
    let [sums, fits] = ["eraw", "energy"].map(|column| by_cell::<f64>(&events, &["RecHitHBHE"], column));
    let text = text("releases/hb_2018/hb_frames.csv.zst");
    let frames = rows(&text);
    assert_eq!((sums.len(), faults(&events)), (frames.len(), BTreeMap::new()));

    let source = format!("hcal.pedestals={}", data(PEDESTALS).display()).parse().unwrap();
    let conditions = Sources::open([source], false).unwrap().at(Moment::run(1));
    let pedestals = conditions.get::<Pedestals>().unwrap();

    let mut dead_cells = 0;
    let mut their_total = 0.0;
    let mut percents = Vec::new();
    for row in &frames {
        let key = (row["event"].parse().unwrap(), row["rawId"].parse().unwrap());
        let [gain, sum, fit] =
            ["gain", "m0Energy", "mahiEnergy"].map(|name| row[name].parse::<f64>().unwrap());
        // Rounding errors scale with the two samples before their pedestals are taken off, also where no signal is left.
        let cell = HcalId::from_raw(key.1).unwrap();
        let pedestal = pedestals.get(cell).unwrap().values.into_iter().fold(0.0, f32::max);
        let scale = sum.abs() + 2.0 * gain * f64::from(pedestal);
        assert!((sums[&key] - sum).abs() <= 2e-6 * scale, "{} for {row:?}", sums[&key]);
        if gain == 0.0 {
            assert_eq!((fits[&key], fit), (0.0, 0.0));
            dead_cells += 1;
        }
        their_total += fit;
        percents.extend((fit > 5.0).then(|| 100.0 * (fits[&key] / fit - 1.0)));
    }
    assert!(dead_cells > 0, "the conditions have a cell with a gain of 0");

    // That release's MAHI had three pulses and a fitted pedestal, so these are the figures of a known difference.
    percents.sort_by(f64::total_cmp);
    let quantiles = [0.0, 0.16, 0.5, 0.84, 1.0]
        .map(|share| percents[(share * (percents.len() - 1) as f64).round() as usize]);
    let total = 100.0 * (fits.values().sum::<f64>() / their_total - 1.0);
    println!("MAHI in % of CMSSW's: {total:.3} for the sum, and {quantiles:.3?} for {} hits", percents.len());
    let [least, low, median, high, most] = quantiles;
    assert!(least > -19.5 && low > -1.65 && high < 2.65 && most < 18.5, "{quantiles:?}");
    assert!(median.abs() < 0.75 && total.abs() < 0.75, "{median}, {total}");
}

fn hf_of_cmssw_9_0(device: &Device) {
    let events =
        reconstruct(device, data("releases/hf_cmssw90/hf_digis.parquet"), Some(Preset::Run2), &[MAP_OF_2018]);
    let [energies, times] = ["energy", "time"].map(|column| by_cell::<f32>(&events, &["RecHitHF"], column));
    let flags = by_cell::<u32>(&events, &["RecHitHF"], "flags");
    let charges = by_cell::<[f32; 2]>(&events, &["RecHitHF"], "anodeCharge");
    let text = text("releases/hf_cmssw90/hf_hits.csv.zst");
    let hits = rows(&text);
    for row in &hits {
        let key = (row["entry"].parse::<u64>().unwrap() + 1, row["rawId"].parse().unwrap());
        let theirs =
            ["energy", "time", "anode0Charge", "anode1Charge"].map(|name| row[name].parse().unwrap());
        let ours = [energies[&key], times[&key], charges[&key][0], charges[&key][1]];
        assert_eq!(ours.map(f32::to_bits), theirs.map(f32::to_bits), "{ours:?} for {row:?}");
        assert_eq!(flags[&key], row["flags"].parse::<u32>().unwrap(), "{row:?}");
    }
    assert_eq!((energies.len(), faults(&events)), (hits.len(), BTreeMap::new()));
}

/// The 16-bit words of each frame, for each event of an FRD file of version 6 whose one FED has one uHTR.
fn plain_frames(mut file: &[u8]) -> Vec<Vec<Vec<u16>>> {
    let mut events = Vec::new();
    while let Some(header) = file.split_off(..24) {
        let size = u32::from_le_bytes(header[16..20].try_into().unwrap()) as usize;
        let fragment = file.split_off(..size).unwrap();
        // Before the frames are five 64-bit words of the FED, the AMC13 and the uHTR, and after them their three trailers.
        let words: Vec<u16> = bytemuck::pod_collect_to_vec(&fragment[40..size - 24]);
        let frames = words.chunk_by(|_, next| next & 0x8000 == 0).filter(|frame| frame[0] >> 12 == 0xb);
        events.push(frames.map(<[u16]>::to_vec).collect());
    }
    events
}

fn qie11_of_a_test_stand(device: &Device) {
    let bytes =
        zstd::decode_all(&std::fs::read(data("releases/raw/fnal_qie11_as_fed1100.frd.zst")).unwrap()[..])
            .unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let map = ("electronics_map", "releases/raw/fnal_qie11_emap.txt");
    let events = reconstruct(device, file.path().to_owned(), None, &[map]);
    let plain = plain_frames(&bytes);
    assert_eq!(events.len(), plain.len());

    let mut link_errors = 0;
    let mut unconverged = 0;
    for ((_, event), frames) in events.iter().zip(&plain) {
        let (live, dead): (Vec<_>, Vec<_>) = frames.iter().partition(|frame| frame[0] & 0x800 == 0);
        let digis = event.collection("DigiHBHE", 0);
        assert!(digis.len() == live.len() && !live.is_empty());
        for row in 0..digis.len() {
            let readout: u16 = digis.get::<u32>("electronicsId", row) as u16;
            let address = (readout >> 4 & 0x1f) << 3 | readout & 7;
            let words = &live.iter().find(|frame| frame[0] & 0xff == address).unwrap()[1..];
            for (column, shift, mask) in [("adc", 0, 0xff), ("tdc", 8, 3), ("capid", 10, 3)] {
                assert!(
                    digis
                        .get::<Vec<u16>>(column, row)
                        .into_iter()
                        .eq(words.iter().map(|word| word >> shift & mask))
                );
            }
            assert_eq!(Some(digis.get("soi", row)), words.iter().position(|word| word & 0x4000 != 0));
        }
        let qualities = event.collection("RecHitHBHE", 0).column::<u32>("quality");
        assert!(
            qualities.len() == live.len() && qualities.iter().all(|bits| bits & quality::DOUBTFUL_BOARD != 0)
        );
        unconverged += qualities.iter().filter(|&bits| bits & quality::NOT_CONVERGED != 0).count();
        link_errors += dead.len();
    }
    let faults = faults(&events);
    println!("{faults:?}; {unconverged} fits did not converge");
    assert_eq!((faults["LinkError"], faults["BoardOutOfStep"]), (link_errors, events.len()));
    assert!(unconverged <= 27, "{unconverged} fits did not converge");
}

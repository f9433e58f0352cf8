//! Sums are exactly those of the whole output, however a job is run, split or merged.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch};
use hitforge::output::HitsFile;
use hitforge::sums::By;
use hitforge::{Device, Job, Metadata, Reconstruction, Settings};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::sums::{HIT_SUMS, HIT_WORDS, SumHits};
use hitforge_raw::Input;
use hitforge_runtime::{Rows, numbers};
use hitforge_sim::Random;
use tempfile::TempPath;

use crate::slim::{events, sources};
use crate::support::jobs::frd;

crate::tests! {
    device: [
        the_limbs_hold_any_floats_exactly,
        sums_are_exactly_those_of_the_whole_output,
        the_bits_depend_on_no_device_thread_batch_or_split,
    ]
}

/// Whether some numbers add up to nothing, by long addition from the lowest bit.
fn cancel(terms: impl IntoIterator<Item = f64>) -> bool {
    let mut by_exponent = [0i128; 2048];
    for term in terms.into_iter().filter(|&term| term != 0.0) {
        let significand = i128::from(term.to_bits() & ((1 << 52) - 1) | 1 << 52);
        by_exponent[(term.abs().to_bits() >> 52) as usize] +=
            if term < 0.0 { -significand } else { significand };
    }
    by_exponent.into_iter().try_fold(0, |carry, own| ((carry + own) % 2 == 0).then(|| (carry + own) / 2))
        == Some(0)
}

fn the_limbs_hold_any_floats_exactly(device: &Device) {
    let queue = device.queue().unwrap();
    let mut random = Random::new(1, "floats", 0);
    let any =
        std::iter::repeat_with(|| f32::from_bits(random.bits() as u32)).filter(|value| value.is_finite());
    let edges = [0.0, -0.0, f32::from_bits(1), -f32::MIN_POSITIVE, f32::MIN, f32::MIN, 1.0, -1.0];
    let energies: Vec<_> = any.take(20_000).chain(edges).collect();
    // Their sum keeps changing its sign, so that borrows run through all limbs.
    let times: Vec<_> = (0..energies.len()).map(|row| [0.1, -0.3, 0.2][row % 3]).collect();

    let det_ids = vec![EcalId::from_index(0).unwrap().raw(); energies.len()];
    let mut counts = queue.zeroed::<u32>(1).unwrap();
    let mut words = queue.zeroed::<u32>(HIT_WORDS).unwrap();
    let columns = [&energies, &times].map(|values| queue.copy(values).unwrap());
    let ids = queue.copy(&det_ids).unwrap();
    let kernel = SumHits {
        first_row: 0,
        det_ids: ids.read(),
        energies: columns[0].read(),
        times: columns[1].read(),
        first_channel: 0,
        counts: counts.counters(),
        words: words.counters(),
    };
    queue.launch(det_ids.len(), kernel).unwrap();
    assert_eq!(queue.to_vec(&counts).unwrap(), [det_ids.len() as u32]);

    let words = queue.to_vec(&words).unwrap();
    for (sum, (values, power)) in
        HIT_SUMS.into_iter().zip([(&energies, 1), (&energies, 2), (&times, 1), (&times, 2)])
    {
        let top = sum.words().last().unwrap();
        let limb = |word: usize| if word == top { f64::from(words[word] as i32) } else { words[word].into() };
        let found =
            || (0..).zip(sum.words()).map(|(place, word)| -limb(word) * 2f64.powi(sum.exponent + 32 * place));
        let terms = || values.iter().map(|&value| f64::from(value).powi(power));
        assert!(cancel(found().chain(terms())));
        assert!(!cancel(found().chain(terms().skip(1))));
    }
}

/// Events of three luminosity blocks in two runs, of which the first comes again.
fn mixed_events() -> TempPath {
    let mut all = Vec::new();
    for (number, (run, lumi)) in
        [(1, 1), (1, 1), (1, 2), (2, 2), (1, 1), (2, 2), (2, 2)].into_iter().enumerate()
    {
        let mut event = events().swap_remove(number % 3);
        (event.id.run, event.id.lumi, event.id.event) = (run, lumi, number as u64 + 1);
        all.push(event);
    }
    frd(&all)
}

fn job(device: &Device, inputs: &[&Path], cuts: &[&str]) -> Job {
    let settings = Settings { cuts: cuts.iter().map(|&cut| cut.into()).collect(), ..Settings::default() };
    let reconstruction = Reconstruction::new(settings, sources().allow_unmatched(true)).unwrap();
    Job::new(Input::resolve(inputs).unwrap(), reconstruction, device.clone())
}

fn sum(job: &Job, by: By) -> TempPath {
    let path = tempfile::Builder::new().suffix(".parquet").tempfile().unwrap().into_temp_path();
    job.sum(&path, Some(by), |_| ControlFlow::Continue(())).unwrap();
    path
}

fn read(path: &Path) -> (Vec<Vec<arrow_array::ArrayRef>>, Metadata) {
    let file = HitsFile::open(path).unwrap();
    assert!(file.verify().unwrap());
    (file.tables(|_| true).map(|table| table.unwrap().columns().to_vec()).collect(), file.metadata().clone())
}

/// Run, luminosity block, collection and id.
type Channel = (u32, u32, String, u32);

/// The terms of each channel's sums, by the name of the sum.
fn terms(tables: impl Iterator<Item = RecordBatch>) -> BTreeMap<Channel, BTreeMap<&'static str, Vec<f64>>> {
    let mut all = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for table in tables {
        let ids = hitforge::table::read_ids(&table).unwrap();
        for name in ["RecHitEB", "RecHitEE", "RecHitHBHE", "RecHitHF", "RecHitHO", "SiStripCluster"] {
            let rows = Rows::of(&table, name).unwrap();
            for (id, own) in ids.iter().zip(rows.offsets.windows(2)) {
                for row in own[0] as usize..own[1] as usize {
                    let float = |field| f64::from(rows.numbers::<f32>(field).unwrap()[row]);
                    let terms = if name == "SiStripCluster" {
                        let charge = f64::from(rows.numbers::<u32>("charge").unwrap()[row]);
                        let size = rows.numbers::<u16>("size").unwrap()[row].into();
                        vec![("sumCharge", charge), ("sumCharge2", charge * charge), ("sumSize", size)]
                    } else {
                        let [energy, time] = ["energy", "time"].map(float);
                        vec![
                            ("sumEnergy", energy),
                            ("sumEnergy2", energy * energy),
                            ("sumTime", time),
                            ("sumTime2", time * time),
                        ]
                    };
                    let channel = all
                        .entry((id.run, id.lumi, name.into(), rows.numbers("detId").unwrap()[row]))
                        .or_default();
                    terms.into_iter().for_each(|(sum, term)| channel.entry(sum).or_default().push(term));
                }
            }
        }
    }
    all
}

fn sums_are_exactly_those_of_the_whole_output(device: &Device) {
    let raw = mixed_events();
    for cuts in [&[][..], &["RecHitEE.chi2<10", "RecHitHBHE.time>-100", "SiStripCluster.barycenter<300"]] {
        let mut expected = terms(job(&Device::cpu(), &[&raw], cuts).stream().unwrap().map(Result::unwrap));
        assert!(expected.len() > 5000);
        let path = sum(&job(device, &[&raw], cuts), By::Lumi);
        let mut events = Vec::new();
        for table in HitsFile::open(&path).unwrap().tables(|_| true).map(Result::unwrap) {
            let [runs, lumis, det_ids] = ["run", "luminosityBlock", "detId"]
                .map(|name| numbers::<u32>(table.column_by_name(name), name).unwrap());
            let [counts, in_group] =
                ["count", "events"].map(|name| numbers::<u64>(table.column_by_name(name), name).unwrap());
            events.push((runs[0], lumis[0], in_group[0]));
            for row in 0..table.num_rows() {
                let channel = (
                    runs[row],
                    lumis[row],
                    table["collection"].as_string::<i32>().value(row).into(),
                    det_ids[row],
                );
                let own = expected.remove(&channel).unwrap();
                for name in table["remainders"].as_struct().column_names() {
                    assert_eq!(table[name].is_valid(row), own.contains_key(name));
                    let Some(terms) = own.get(name) else { continue };
                    let nearest = table[name].as_primitive::<Float64Type>().value(row);
                    let rest = table["remainders"].as_struct()[name].as_list::<i32>().value(row);
                    let rest = rest.as_primitive::<Float64Type>().values();
                    assert_eq!(counts[row], terms.len() as u64);
                    assert!(
                        cancel(terms.iter().map(|term| -term).chain([nearest]).chain(rest.iter().copied())),
                        "{channel:?}"
                    );
                    assert!(rest.first().is_none_or(|rest| rest.abs() <= nearest.abs() * f64::EPSILON / 2.0));
                }
            }
        }
        assert_eq!((expected.len(), events), (0, vec![(1, 1, 3), (1, 2, 1), (2, 2, 3)]));
    }
}

fn the_bits_depend_on_no_device_thread_batch_or_split(device: &Device) {
    let raw = mixed_events();
    let cpu = Device::cpu();
    let cuts = ["RecHitEB.energy>0.1"];
    let parts = [(0, 2), (2, 0), (2, 4), (6, 1)].map(|(skip, events)| {
        let mut part = job(device, &[&raw], &cuts);
        part.reading.selection.skip = skip;
        part.reading.selection.limit = Some(events);
        sum(&part, By::Lumi)
    });
    for by in [By::Job, By::Run, By::Lumi] {
        let (expected, metadata) =
            read(&sum(&Job { threads: NonZeroUsize::MIN, ..job(&cpu, &[&raw], &cuts) }, by));
        let threads = NonZeroUsize::new(3).unwrap();
        let in_threads = sum(&Job { threads, batch_bytes: Some(0), ..job(device, &[&raw], &cuts) }, by);
        let merged = sum(&job(&cpu, &[&parts[3], &parts[1], &parts[0], &parts[2]], &[]), by);
        for (tables, own) in [read(&in_threads), read(&merged)] {
            assert!(tables == expected, "by {by}");
            assert_eq!(own.sums, metadata.sums);
        }
        assert!(!metadata.sums.unwrap().faults.is_empty());
    }
}

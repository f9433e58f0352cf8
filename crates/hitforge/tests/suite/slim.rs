//! A job with columns and cuts gives what the whole output gives when it is cut by hand.

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int8Type, Int16Type, UInt8Type, UInt16Type, UInt32Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float32Array, RecordBatch};
use arrow_schema::DataType;
use hitforge::{Device, IN_DOUBT, Keep, Preset, Reconstruction, Settings};
use hitforge_conditions::Sources;
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::fed::Header;
use hitforge_kernels::hcal::{HcalId, Segmentation};
use hitforge_kernels::position::Position;
use hitforge_raw::{Batch, seal};
use hitforge_runtime::Rows;
use hitforge_sim::{Event, Options, Random, Simulation};

use crate::events::{RUN_OF_2024, in_run};
use crate::support::jobs::{change_header, fragment};

crate::tests! {
    device: [
        each_column_alone_has_the_values_of_the_whole_output,
        any_columns_and_cuts_give_the_whole_output_cut_by_hand,
        a_cut_sees_the_mark_of_a_fed_in_doubt,
    ],
    host: [work_that_no_column_needs_is_not_done],
}

const POSITIONS: [&str; 5] = ["eta", "phi", "x", "y", "z"];
const OPERATORS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

static SIMULATION: LazyLock<Simulation> = LazyLock::new(|| Simulation::new(Options::default()));

/// Events with a few FEDs of every kind. The second is damaged.
pub fn events() -> Vec<Event> {
    static EVENTS: LazyLock<Vec<Event>> = LazyLock::new(|| {
        let feds = [50, 51, 260, 261, 601, 610, 622, 654, 724, 1120, 1122, 1130];
        let mut events: Vec<_> = (0..3).map(|number| SIMULATION.event(number)).collect();
        for event in &mut events {
            event.fragments.retain(|words| feds.contains(&Header(words[0]).source_id()));
        }
        let mut random = Random::new(3, "damage", 0);
        for words in &mut events[1].fragments {
            for _ in 0..3 {
                let word = 1 + random.below(words.len() as u32 - 2) as usize;
                words[word] ^= 1 << random.below(64);
            }
            seal(words);
        }
        events
    });
    EVENTS.clone()
}

/// The simulator's conditions, which are loaded once.
pub fn sources() -> Sources {
    static SOURCES: LazyLock<Sources> =
        LazyLock::new(|| Sources::open([SIMULATION.conditions().into()], false).unwrap());
    SOURCES.clone()
}

fn batch(events: &[Event]) -> Batch {
    let mut batch = Batch::new();
    for event in events {
        let fragments = event.fragments.iter();
        batch.push_event(
            event.id,
            fragments.map(|words| (Header(words[0]).source_id(), bytemuck::cast_slice::<_, u8>(words))),
        );
    }
    batch
}

fn settings(preset: Preset, columns: &[String], cuts: &[String]) -> Settings {
    let mut settings = Settings { columns: columns.into(), cuts: cuts.into(), ..Settings::default() };
    settings.keep.candidates = columns.iter().any(|name| name.starts_with("SiStripCluster"));
    settings.changes.preset = Some(preset);
    settings
}

fn run(device: &Device, settings: Settings) -> RecordBatch {
    run_on(&events(), device, settings)
}

fn run_on(events: &[Event], device: &Device, settings: Settings) -> RecordBatch {
    let reconstruction = Reconstruction::new(settings, sources().allow_unmatched(true)).unwrap();
    let [hits] = &reconstruction.run(&device.queue().unwrap(), &mut batch(events)).unwrap()[..] else {
        panic!()
    };
    hits.table.clone()
}

fn whole(preset: Preset) -> RecordBatch {
    run(&Device::cpu(), Settings { keep: Keep::of(&Keep::NAMES).unwrap(), ..settings(preset, &[], &[]) })
}

fn collections(table: &RecordBatch) -> Vec<String> {
    let nested = table.schema_ref().fields().iter().filter(|field| field.data_type().is_nested());
    nested.map(|field| field.name().clone()).filter(|name| name != "Faults").collect()
}

/// The fields that can be asked for.
fn fields(whole: &RecordBatch, collection: &str) -> Vec<String> {
    let rows = Rows::of(whole, collection).unwrap();
    let positions = POSITIONS.into_iter().filter(|_| collection.starts_with("RecHit"));
    rows.fields.column_names().into_iter().chain(positions).map(String::from).collect()
}

fn column(rows: &Rows, field: &str) -> ArrayRef {
    let Some(place) = POSITIONS.iter().position(|name| *name == field) else {
        return rows.fields[field].clone();
    };
    let value = |&det_id: &u32| {
        let cell = || HcalId::from_raw(det_id).unwrap().position(Segmentation::Phase1);
        let Position { eta, phi, x, y, z } = EcalId::from_raw(det_id).map_or_else(cell, EcalId::position);
        [eta, phi, x, y, z][place]
    };
    Arc::new(Float32Array::from_iter_values(rows.numbers("detId").unwrap().iter().map(value)))
}

/// The values of a field that can be cut on.
fn numbers(column: &ArrayRef) -> Option<Vec<f64>> {
    fn all<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
        values.iter().map(|&value| value.into()).collect()
    }
    Some(match column.data_type() {
        DataType::Float32 => all(column.as_primitive::<Float32Type>().values()),
        DataType::UInt32 => all(column.as_primitive::<UInt32Type>().values()),
        DataType::UInt16 => all(column.as_primitive::<UInt16Type>().values()),
        DataType::UInt8 => all(column.as_primitive::<UInt8Type>().values()),
        DataType::Int16 => all(column.as_primitive::<Int16Type>().values()),
        DataType::Int8 => all(column.as_primitive::<Int8Type>().values()),
        DataType::Boolean => column.as_boolean().values().iter().map(f64::from).collect(),
        _ => return None,
    })
}

/// Checks that a collection of `slim` has just these `fields`, and the rows of `whole` that pass.
#[track_caller]
fn check(slim: &RecordBatch, whole: &RecordBatch, collection: &str, fields: &[String], passes: &[bool]) {
    let [found, all] = [slim, whole].map(|table| Rows::of(table, collection).unwrap());
    assert_eq!(found.fields.column_names(), fields);
    let before = |&row: &u32| passes[..row as usize].iter().filter(|&&passes| passes).count() as u32;
    assert_eq!(found.offsets, Vec::from_iter(all.offsets.iter().map(before)), "{collection}");
    for field in fields {
        let expected =
            arrow_select::filter::filter(&column(&all, field), &BooleanArray::from(passes.to_vec()));
        assert!(found.fields[field.as_str()] == expected.unwrap(), "{collection}.{field}");
    }
}

fn each_column_alone_has_the_values_of_the_whole_output(device: &Device) {
    // The second has the other methods for the time.
    for (preset, start) in [(Preset::Run3, ""), (Preset::Run3_2025, "RecHitE"), (Preset::Run2, "RecHitHB")] {
        let whole = whole(preset);
        for collection in collections(&whole).iter().filter(|name| name.starts_with(start)) {
            let rows = Rows::of(&whole, collection).unwrap().fields.len();
            assert!(rows > 0, "{collection}");
            for field in fields(&whole, collection) {
                let slim = run(device, settings(preset, &[format!("{collection}.{field}")], &[]));
                assert_eq!(collections(&slim), [collection.as_str()]);
                check(&slim, &whole, collection, &[field], &vec![true; rows]);
            }
        }
    }
}

/// Up to three cuts at values that some row has, and which rows pass them all.
fn random_cuts(
    random: &mut Random,
    whole: &RecordBatch,
    collection: &str,
    cuts: &mut Vec<String>,
) -> Vec<bool> {
    let rows = Rows::of(whole, collection).unwrap();
    let fields = fields(whole, collection);
    let mut passes = vec![true; rows.fields.len()];
    for _ in 0..random.below(4) {
        let field = &fields[random.below(fields.len() as u32) as usize];
        let Some(values) = numbers(&column(&rows, field)) else { continue };
        let threshold = values[random.below(values.len() as u32) as usize];
        let operator = random.below(OPERATORS.len() as u32) as usize;
        cuts.push(format!("{collection}.{field} {} {threshold}", OPERATORS[operator]));
        let test = [f64::lt, f64::le, f64::gt, f64::ge, f64::eq, f64::ne][operator];
        passes.iter_mut().zip(values).for_each(|(passes, value)| *passes &= test(&value, &threshold));
    }
    passes
}

fn any_columns_and_cuts_give_the_whole_output_cut_by_hand(device: &Device) {
    let whole = whole(Preset::Run3);
    let mut partly_cut = 0;
    for case in 0..40 {
        let mut random = Random::new(1, "choices", case);
        let mut columns = Vec::new();
        let mut cuts = Vec::new();
        let mut expected = Vec::new();
        for collection in collections(&whole) {
            let chosen: Vec<_> =
                fields(&whole, &collection).into_iter().filter(|_| random.chance(0.4)).collect();
            if !chosen.is_empty() && random.chance(0.4) {
                columns.extend(chosen.iter().rev().map(|field| format!("{collection}.{field}")));
                let passes = random_cuts(&mut random, &whole, &collection, &mut cuts);
                partly_cut += usize::from(passes.contains(&true) && passes.contains(&false));
                expected.push((collection, chosen, passes));
            }
        }
        if expected.is_empty() {
            continue;
        }
        let slim = run(device, settings(Preset::Run3, &columns, &cuts));
        assert_eq!(collections(&slim), Vec::from_iter(expected.iter().map(|own| own.0.clone())));
        expected
            .iter()
            .for_each(|(collection, fields, passes)| check(&slim, &whole, collection, fields, passes));
    }
    assert!(partly_cut > 50, "{partly_cut}");
}

fn a_cut_sees_the_mark_of_a_fed_in_doubt(device: &Device) {
    let mut events: Vec<_> = events().into_iter().map(|event| in_run(event, RUN_OF_2024)).collect();
    for fed in [622, 1130] {
        change_header(fragment(&mut events[2], fed), |own| own.with_l1_id(own.l1_id() + 4096));
    }
    let whole = run_on(&events, &Device::cpu(), Settings::default());
    for collection in ["RecHitEB", "RecHitHBHE"] {
        let rows = Rows::of(&whole, collection).unwrap();
        let passes: Vec<_> =
            rows.numbers::<u32>("quality").unwrap().iter().map(|&bits| bits < IN_DOUBT).collect();
        assert!(passes.contains(&false));
        let cuts = [format!("{collection}.quality<{IN_DOUBT}")];
        let slim = run_on(&events, device, settings(Preset::Run3, &[format!("{collection}.energy")], &cuts));
        check(&slim, &whole, collection, &["energy".into()], &passes);
    }
}

fn work_that_no_column_needs_is_not_done() {
    let queue = Device::cpu().queue().unwrap();
    let items = |column: &str, kernel: &str| -> usize {
        let reconstruction =
            Reconstruction::new(settings(Preset::Run3, &[column.into()], &[]), sources()).unwrap();
        let (_, launches) = queue.profile(|| reconstruction.run(&queue, &mut batch(&events())).unwrap());
        launches.iter().filter(|launch| launch.name.contains(kernel)).map(|launch| launch.items).sum()
    };
    for (kernel, needs_it, does_not) in [
        ("Time", "RecHitEB.flags", "RecHitEB.energy"),
        ("ScanAmplitude", "RecHitEB.energyError", "RecHitEB.time"),
        ("Multifit", "RecHitEB.energy", "DigiEB"),
        ("Time", "RecHitHBHE.time", "RecHitHBHE.energy"),
        ("Mahi", "RecHitHBHE.energy", "RecHitHF"),
        ("FlagHfNoise", "RecHitHF.flags", "RecHitHF.energy"),
        ("Strip", "SiStripCluster.size", "RecHitHO"),
        ("Positions", "RecHitHO.eta", "RecHitHO"),
    ] {
        assert!(items(needs_it, kernel) > 0 && items(does_not, kernel) == 0, "{kernel}");
    }
    let [barrel, endcaps, both] =
        ["RecHitEB", "RecHitEE", "EcalTrigPrim"].map(|column| items(column, "IndexDcc"));
    assert_eq!([barrel, endcaps, both], [6, 6, 12]);
}

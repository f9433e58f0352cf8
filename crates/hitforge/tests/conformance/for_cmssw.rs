//! Files for CMSSW, against real files and against a writer of payloads that shares nothing with ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hitforge_conditions::conddb::Database;
use hitforge_conditions::{Form, Kind, Moment, Source, Sources, Validity};
use hitforge_sim::CONDITIONS_FOLDER;
use tempfile::TempPath;

use crate::support::{data, global_tag, simulated, text};

crate::tests! {
    host: [
        payloads_equal_the_independent_writers,
        a_real_payload_is_written_back_as_it_came,
        each_tag_is_known_again_for_its_record,
        real_hcal_tables_keep_their_values_and_ids,
        a_real_map_keeps_its_rows,
        every_hcal_table_reads_back_bit_for_bit,
    ],
}

fn open(source: Source) -> Sources {
    Sources::open([source], false).unwrap()
}

fn simulation() -> Sources {
    open(Source::path(simulated::folder().join(CONDITIONS_FOLDER)))
}

fn export(sources: &Sources, form: Form, names: &[String]) -> TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, sources.export_as(form, names, Validity::ALWAYS).unwrap().bytes).unwrap();
    path
}

/// The one interval of each tag, with its payload's type and bytes, by the tag's name less its last word.
fn tags(path: &Path) -> BTreeMap<String, (Validity, String, Vec<u8>)> {
    let database = Database::open(path).unwrap();
    let mut tags = BTreeMap::new();
    for tag in database.tags().unwrap() {
        let [(validity, hash)] = database.intervals(&tag, None).unwrap().try_into().unwrap();
        let (object_type, bytes) = database.payload(&hash).unwrap();
        assert_eq!(object_type, tag.object_type);
        tags.insert(tag.name.rsplit_once('_').unwrap().0.to_owned(), (validity, object_type, bytes));
    }
    tags
}

fn payloads_equal_the_independent_writers() {
    let expected = tags(&global_tag::of_simulation(&[]));
    let found = tags(&export(&simulation(), Form::Database, &[]));
    assert_eq!(found.keys().filter(|name| name.starts_with("Ecal")).count(), 18);
    assert_eq!(found.keys().filter(|name| name.starts_with("SiStrip")).count(), 3);
    for (name, (validity, object_type, bytes)) in found {
        let theirs = &expected[&name];
        assert_eq!((validity, &object_type), (theirs.0, &theirs.1));
        // The third byte is the archive's version.
        assert!(bytes[..2] == theirs.2[..2] && bytes[3..] == theirs.2[3..], "{name} differs");
    }
}

fn a_real_payload_is_written_back_as_it_came() {
    let real = data("conddb/sqlite/SiStripBadStrip_pcl_run290198.db");
    assert!(tags(&export(&open(Source::path(&real)), Form::Database, &[])) == tags(&real));
}

fn assert_same(kind: Kind, found: &Sources, expected: &Sources) {
    let moment = Moment { time: Some(1), ..Moment::run(1) };
    let [found, expected] = [found, expected].map(|own| own.at(moment).arrays(kind).unwrap());
    assert!(found == expected, "{} differs", kind.name);
}

fn each_tag_is_known_again_for_its_record() {
    let expected = open(Source::path(global_tag::of_simulation(&[])));
    let file = export(&expected, Form::Database, &[]);
    let found = open(Source::path(&file));
    let kinds = found.select(&[]).unwrap();
    assert_eq!(kinds.len(), 25);
    kinds.into_iter().for_each(|kind| assert_same(kind, &found, &expected));
}

/// The fields of each row, as `HcalDbASCIIIO` splits them.
fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| line.split(' ').filter(|field| !field.is_empty()).collect::<Vec<_>>())
        .filter(|row| !row.is_empty())
}

fn rewritten(record: &str, file: &str) -> String {
    let sources = open(Source::record(Kind::named(record).unwrap(), data(file)));
    std::fs::read_to_string(export(&sources, Form::HcalText, &[])).unwrap()
}

const CELLS: [&str; 4] = ["HB", "HE", "HO", "HF"];

fn real_hcal_tables_keep_their_values_and_ids() {
    let hcal = |name| format!("real/conditions/hcal/{name}.txt.zst");
    let with_ids = text("conddb/hcal_text/hcalpfcuts.txt.zst");
    let ids: BTreeMap<_, _> = rows(&with_ids).map(|row| (row[..4].to_vec(), row[6])).collect();
    let cases = [
        ("hcal.pedestals", hcal("pedestals_run3_fC"), "#U fC ", 4),
        ("hcal.pedestals", hcal("hcal_pedestals_ADC_v2"), "#U ADC ", 4),
        ("hcal.qie_data", hcal("qiedata_HB_pt5_RM_shunt6"), "# ", 32),
        ("hcal.response_corrections", hcal("hcal_respCorr_trivial_HF0.7"), "# ", 1),
    ];
    for (record, file, start, count) in cases {
        let (original, written) = (text(&file).replace('\t', " "), rewritten(record, &file));
        assert!(written.starts_with(start), "{file}");
        let values = |text| -> BTreeMap<_, Vec<f32>> {
            let cells = rows(text).filter(|row| CELLS.contains(&row[3]));
            cells
                .map(|row| {
                    (row[..4].to_vec(), row[4..4 + count].iter().map(|own| own.parse().unwrap()).collect())
                })
                .collect()
        };
        assert!(values(&written) == values(&original), "{file}");
        let known: Vec<_> =
            rows(&written).filter_map(|row| Some((row[4 + count], *ids.get(&row[..4])?))).collect();
        assert!(known.len() > 5000 && known.iter().all(|(found, expected)| found == expected), "{file}");
    }
}

fn a_real_map_keeps_its_rows() {
    let file = "conddb/hcal_text/emap_2025_full.txt.zst";
    let (original, written) = (text(file), rewritten("hcal.electronics_map", file));
    let used = |text| -> BTreeSet<_> {
        rows(text).filter(|row| CELLS.contains(&row[8]) || row[8] == "HT").collect()
    };
    let (found, expected) = (used(&written), used(&original));
    assert_eq!(found.symmetric_difference(&expected).next(), None);
    assert!(rows(&written).all(|row| row.len() == 12) && rows(&written).count() == rows(&original).count());
}

fn every_hcal_table_reads_back_bit_for_bit() {
    let expected = simulation();
    let kinds: Vec<_> = Kind::all().filter(|&kind| Form::HcalText.holds(kind)).collect();
    assert_eq!(kinds.len(), 14);
    for kind in kinds {
        let file = export(&expected, Form::HcalText, &[kind.name.into()]);
        assert_same(kind, &open(Source::record(kind, &file)), &expected);
    }
}

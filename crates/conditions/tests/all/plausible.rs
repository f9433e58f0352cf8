//! Constants of another record or unit are refused, whatever their source.

use hitforge_conditions::ecal::{Intercalibration, LaserAlpha, TimeCalibration};
use hitforge_conditions::hcal::ResponseCorrections;
use hitforge_conditions::{Kind, Mode, Moment, Record, RecordSet, Source, Sources, Table};
use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::hcal::HcalId;

use crate::conddb::{Cond, pair};
use crate::{Files, assert_says, fixture, show};

fn by_crystal<R: Record<Data = Table<EcalId, f32>>>(table: Table<EcalId, f32>) -> Source {
    let mut set = RecordSet::new("script");
    set.insert::<R>(table);
    set.into()
}

/// What is said against a record, over nominal constants.
fn objection<R: Record>(source: Source) -> Option<String> {
    Sources::open([source], true).unwrap().at(Moment::run(1)).get::<R>().err().map(|error| error.to_string())
}

#[test]
fn mev_are_not_taken_for_gev_from_any_source() {
    let kind = Kind::named("ecal.adc_to_gev").unwrap();
    let database = Cond::new().tag("scale", "Run", "EcalADCToGeVConstant", &[(1, "2020", pair(40.0))]);
    let files = database.files.with("text", "EB 40\nEE 1");
    let mut set = RecordSet::new("script");
    let arrays = files
        .open(&["ecal.adc_to_gev=@text"], false)
        .unwrap()
        .allow_unmatched(true)
        .at(Moment::run(1))
        .arrays(kind);
    set.insert_arrays(kind, hitforge_conditions::Validity::ALWAYS, &arrays.unwrap()).unwrap();
    set.write(&files.path("folder")).unwrap();
    let stored = ["cond.db", "text", "folder"].map(|name| Source::record(kind, files.path(name)));
    for source in stored.into_iter().chain([set.into()]) {
        let sources = Sources::open([source], false).unwrap();
        let message = show(&sources, kind.name, Moment::run(1), &[]).unwrap_err();
        assert_says(message, "the median GeV per count of EB is 40, not 0.005 to 0.5");
        let allowed = sources.allow_unmatched(true);
        assert_eq!(show(&allowed, kind.name, Moment::run(1), &[]).unwrap(), "EB 40; EE 1");
        assert_says(&allowed.warnings()[0], "the median GeV per count of EB is 40");
    }
}

#[test]
fn each_subdetector_is_judged_by_itself() {
    let judged =
        |values| objection::<Intercalibration>(by_crystal::<Intercalibration>(Table::by_part(values)));
    assert_says(
        judged([200.0, 200.0]).unwrap(),
        "ecal.intercalibration from script: the median factor of EB is 200",
    );
    assert_says(judged([1.0, 0.06]).unwrap(), "the median factor of EE is 0.06");
    assert_eq!(judged([1.0, 4.0]), None);
}

#[test]
fn a_patch_may_be_odd_but_not_of_another_record() {
    let patch = |value, count| {
        let table = Table::uniform(value, EcalId::all().take(count));
        objection::<Intercalibration>(by_crystal::<Intercalibration>(table).with_mode(Mode::Patch))
    };
    assert_eq!([patch(20.0, 1), patch(0.1, 1700), patch(0.0, 1700)], [None, None, None]);
    assert_says(patch(200.0, 3).unwrap(), "the median factor of EB is 200");
    assert_says(patch(20.0, 61_200).unwrap(), "the median factor of EB is 20, not 0.2 to 10");
}

#[test]
fn a_few_odd_values_among_zeros_are_not_their_median() {
    for odd in [f32::NAN, 40.0] {
        let times =
            EcalId::all().enumerate().map(|(index, id)| (id, if index % 100 == 0 { odd } else { 0.0 }));
        assert_eq!(objection::<TimeCalibration>(by_crystal::<TimeCalibration>(times.collect())), None);
    }
}

#[test]
fn a_negative_alpha_is_kept_unless_most_are() {
    let crystal = EcalId::barrel(1, 1).unwrap();
    let patch = by_crystal::<LaserAlpha>(Table::uniform(-0.5, [crystal])).with_mode(Mode::Patch);
    let sources = Sources::open([patch], true).unwrap();
    assert_eq!(sources.at(Moment::run(1)).get::<LaserAlpha>().unwrap().get(crystal), Some(&-0.5));
    assert_eq!(sources.warnings(), [""; 0]);
    assert!(objection::<LaserAlpha>(by_crystal::<LaserAlpha>(Table::by_part([-1.5; 2]))).is_some());
}

#[test]
fn tables_in_the_wrong_unit_are_refused() {
    let noise =
        |value: &str| (0..128).map(|strip| format!("369120278 {strip} {value}\n")).collect::<String>();
    for (record, text, cause) in [
        ("hcal.gains", "30 1 1 HF 140 140 140 140".to_owned(), "the median gain in GeV/fC of HF is 140"),
        (
            "hcal.pedestals",
            "#U ADC\n1 1 1 HB 400 400 400 400".to_owned(),
            "the median pedestal in ADC counts of HB",
        ),
        ("strip.gain", "436232232 0 705.1".to_owned(), "the heights of tick marks are strip.tick_heights"),
        ("strip.tick_heights", "436232232 0 1.1".to_owned(), "the median height in ADC counts is 1.1"),
        ("strip.noise", noise("570"), "the median noise in ADC counts is 570"),
        ("strip.noise", noise("0"), "the median noise in ADC counts is 0"),
    ] {
        assert_says(
            Files::new().with("table", text).show(&[&format!("{record}=@table")], record, Moment::run(1)),
            cause,
        );
    }
}

#[test]
fn a_status_table_that_is_mostly_bad_is_refused() {
    let text: String = EcalId::all().map(|id| format!("{} 1\n", id.raw())).collect();
    let message = Files::new().with("ones", text).show(
        &["ecal.channel_status=@ones"],
        "ecal.channel_status",
        Moment::run(1),
    );
    assert_says(message, "it marks 75848 of 75848 channels as bad");
}

#[test]
fn some_cells_may_be_dead_but_not_most() {
    let judged = |alive: fn(usize) -> bool| {
        let factors =
            HcalId::all().enumerate().map(|(index, cell)| (cell, f32::from(u8::from(alive(index)))));
        let mut set = RecordSet::new("script");
        set.insert::<ResponseCorrections>(factors.collect::<Table<_, _>>());
        objection::<ResponseCorrections>(set.into())
    };
    assert_eq!(judged(|index| index % 10 > 0), None);
    assert_says(judged(|index| index % 10 == 0).unwrap(), "channels as bad");
}

#[test]
fn the_listing_of_another_record_is_refused_by_name() {
    let snapshot =
        Sources::open([Source::path(fixture("global_tag.db.zst"))], false).unwrap().at(Moment::run(1));
    let given_as = |record: &str, listed: &str| {
        let mut text = String::new();
        let pick = ["-85,1,0".to_owned()];
        let picks = if listed.starts_with("ecal") { &pick[..] } else { &[] };
        snapshot.show(Kind::named(listed).unwrap(), picks, &mut |line| text += &format!("{line}\n")).unwrap();
        Files::new().with("table", text).show(&[&format!("{record}=@table")], record, Moment::run(1))
    };
    for (record, listed) in [
        ("ecal.intercalibration", "ecal.pedestals"),
        ("ecal.intercalibration", "ecal.laser_alpha"),
        ("hcal.gains", "hcal.pedestals"),
        ("hcal.channel_quality", "hcal.qie_types"),
        ("strip.bad_apvs", "strip.gain"),
    ] {
        assert_says(
            given_as(record, listed),
            &format!("{record} from @table: its first line says that it is a table of {listed}"),
        );
    }
    assert_eq!(given_as("ecal.time_calibration_cc", "ecal.time_calibration"), "-85 1 0 -1");
}

//! Files for CMSSW: their tags and intervals, and what cannot be written.

use hitforge_conditions::conddb::Database;
use hitforge_conditions::ecal::{AdcToGev, Part};
use hitforge_conditions::{Form, Moment, RecordSet, Result, Sources, Table, Validity};

use crate::{Files, assert_says};

/// `ecal.adc_to_gev`, with the same value in both parts during each interval.
fn scales(intervals: &[(Validity, f32)]) -> Sources {
    let mut set = RecordSet::new("scales");
    for &(validity, value) in intervals {
        set.insert_during::<AdcToGev>(validity, Table::<Part, f32>::of_parts([value; 2]));
    }
    Sources::open([set.into()], false).unwrap()
}

fn export(sources: &Sources, form: Form, names: &[&str], range: Validity) -> Result<Files> {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    let exported = sources.export_as(form, &names, range)?;
    Ok(Files::new().with(&format!("out.{}", form.extension()), exported.bytes))
}

fn refusal(sources: &Sources, form: Form, names: &[&str]) -> String {
    export(sources, form, names, Validity::ALWAYS).err().expect("it is refused").to_string()
}

/// What the only tag counts by, and its intervals.
fn tag(intervals: &[(Validity, f32)], range: Validity) -> (String, Vec<Validity>) {
    let files = export(&scales(intervals), Form::Database, &[], range).unwrap();
    let database = Database::open(&files.path("out.db")).unwrap();
    let [tag] = database.tags().unwrap().try_into().unwrap();
    assert_eq!(tag.name, "EcalADCToGeVConstant_hitforge");
    let intervals = database.intervals(&tag, None).unwrap();
    (tag.time_type, intervals.into_iter().map(|(validity, _)| validity).collect())
}

#[test]
fn a_tag_counts_by_run_block_or_time_as_its_intervals_do() {
    const LAST: u32 = u32::MAX;
    let seconds = |seconds: u64| (1_700_000_000 + seconds) << 32;
    let cases = [
        ("Run", [Validity::runs(0..=99), Validity::runs(100..=200)]),
        ("Lumi", [Validity::lumis([5, 1]..=[7, 20]), Validity::lumis([7, 21]..=[LAST, LAST])]),
        ("Time", [Validity::times(seconds(0)..=seconds(9) - 1), Validity::times(seconds(9)..=u64::MAX)]),
    ];
    for (axis, [first, second]) in cases {
        assert_eq!(
            tag(&[(first, 0.03), (second, 0.04)], Validity::ALWAYS),
            (axis.into(), vec![first, second])
        );
    }
}

#[test]
fn a_tag_begins_with_the_range_and_joins_equal_neighbours() {
    let intervals = [(0..=9, 0.03), (10..=19, 0.04), (20..=29, 0.04), (30..=39, 0.05), (40..=49, 0.06)];
    let intervals = intervals.map(|(runs, value)| (Validity::runs(runs), value));
    assert_eq!(tag(&intervals, Validity::runs(15..=35)).1, [15..=29, 30..=39].map(Validity::runs));
}

#[test]
fn intervals_that_the_form_cannot_hold_are_refused() {
    let apart = scales(&[(Validity::runs(1..=9), 0.03), (Validity::runs(20..=29), 0.04)]);
    assert_says(refusal(&apart, Form::Database, &[]), "a gap before runs 20 to 29");
    assert_says(refusal(&apart, Form::EcalXml, &[]), "has several intervals");
    assert_says(export(&apart, Form::Database, &[], Validity::runs(12..=13)).err().unwrap(), "no interval");
    let one = export(&apart, Form::EcalXml, &[], Validity::runs(25..=25)).unwrap();
    assert_eq!(
        one.show(&["ecal.adc_to_gev=@out.xml"], "ecal.adc_to_gev", Moment::run(1)),
        "EB 0.04; EE 0.04"
    );

    let early = Validity::runs(1..=9).within(Validity::times(0..=1 << 40));
    let both = scales(&[(early, 0.03), (Validity::runs(10..=19), 0.04)]);
    assert_says(refusal(&both, Form::Database, &[]), "both with the run and with time");
}

#[test]
fn a_record_in_the_wrong_form_is_told_its_own() {
    let nominal = Files::new().open(&[], true).unwrap();
    assert_says(refusal(&nominal, Form::Database, &["hcal.gains"]), "but to a .txt file");
    assert_says(refusal(&nominal, Form::HcalText, &["ecal.pedestals"]), "but to a .db or .xml file");
    assert_says(refusal(&nominal, Form::Database, &["strip.cabling"]), "but to a folder");
    assert_says(refusal(&nominal, Form::EcalXml, &["ecal"]), "holds one record; choose it among ecal.");
}

#[test]
fn what_cmssw_would_take_for_a_constant_is_refused() {
    let files = Files::new()
        .with("few.txt", "1 1 0 1.02")
        .with("loud.txt", "detId strip noise\n".to_owned() + &noise(52.0))
        .with("mixed.txt", "#U ADC\n1 1 1 HB 3 3 3 3")
        .with("charge.txt", "#U fC\n2 1 1 HB 3 3 3 3");
    let open = |sources: &[&str]| files.open(sources, false).unwrap();
    let few = open(&["ecal.intercalibration=@few.txt"]);
    assert_says(refusal(&few, Form::Database, &[]), "it lacks 75847 crystals");
    assert_says(refusal(&few, Form::EcalXml, &[]), "it lacks 75847 crystals");
    export(&few.allow_unmatched(true), Form::Database, &[], Validity::ALWAYS).unwrap();
    assert_says(refusal(&open(&["strip.noise=@loud.txt"]), Form::Database, &[]), "above 51.1 counts");
    let mixed = open(&["hcal.pedestals=@mixed.txt", "hcal.pedestals+=@charge.txt"]);
    assert_says(refusal(&mixed, Form::HcalText, &[]), "CMSSW's table has one unit");
}

/// The rows of a module of four APVs, whose first strip has this noise.
fn noise(first: f32) -> String {
    (0..512).map(|strip| format!("436232232 {strip} {}\n", if strip == 0 { first } else { 4.5 })).collect()
}

#[test]
fn tick_heights_become_the_first_gain_and_a_dead_apv_keeps_its_place() {
    let files = Files::new()
        .with("modules.txt", "436232232 4")
        .with("old.txt", "436232232 2 2 2 2")
        .with("second.txt", "436232232 1 1 3 2")
        .with("heights.txt", "436232232 0 640\n436232232 1 320\n436232232 4 960\n436232232 5 -1");
    let given = ["modules=@modules", "gain=@old", "particle_gain=@second", "tick_heights=@heights"];
    let given = given.map(|source| format!("strip.{source}.txt"));
    let sources = files.open(&given.each_ref().map(String::as_str), false).unwrap();
    for names in [&[][..], &["strip.gain", "strip.particle_gain"]] {
        let written = export(&sources, Form::Database, names, Validity::ALWAYS).unwrap();
        let rows = |record| written.show(&["@out.db"], record, Moment::run(1)).replace("436232232 ", "");
        assert_eq!(rows("strip.gain"), "0 1; 1 0.5; 2 1.5");
        assert_eq!(rows("strip.particle_gain"), "0 1; 1 1; 2 3; 3 2");
    }
}

#[test]
fn the_strips_pedestals_come_back_from_their_payload() {
    let files = Files::new();
    let global_tag = crate::fixture("global_tag.db.zst");
    let rows = |source: &str| files.show(&[source], "strip.pedestals", Moment::run(1));
    let sources = files.open(&[global_tag.to_str().unwrap()], false).unwrap();
    let written = export(&sources, Form::Database, &["strip.pedestals"], Validity::ALWAYS).unwrap();
    let expected = rows(global_tag.to_str().unwrap());
    assert!(expected.contains("369120278"), "{expected}");
    assert_eq!(written.show(&["@out.db"], "strip.pedestals", Moment::run(1)), expected);
}

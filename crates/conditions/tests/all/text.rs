//! Text tables, as people save them.

use std::io::Write;

use hitforge_conditions::{Kind, Moment};
use proptest::prelude::*;

use crate::{Files, assert_says, show};

const CLEAN: &str = "-1 1 0 0.5\n2 360 0 1.25\n50 100 -1 3\n";
const ROWS: &str = "-1 1 0 0.5; 2 360 0 1.25; 50 100 -1 3";

fn read_as(record: &str, contents: impl AsRef<[u8]>) -> String {
    Files::new().with("table", contents).show(&[&format!("{record}=@table")], record, Moment::run(1))
}

fn read(contents: impl AsRef<[u8]>) -> String {
    read_as("ecal.intercalibration", contents)
}

#[test]
fn every_way_to_save_a_table_gives_the_same_one() {
    let with = |from: &str, to: &str| CLEAN.replace(from, to);
    for text in [
        CLEAN.trim_end().to_owned(),
        with("\n", "\r\n"),
        with("\n", "\r"),
        with("\n", " # good\n\n"),
        with(" ", "\t"),
        with(" ", " \u{a0} "),
        with(" ", ","),
        with(" ", " , "),
        with(" ", ",").replace('\n', ",,\n,,,,,\n"),
        with(" ", ";").replace('.', ","),
        with(" ", "\t").replace('.', ","),
        with("-", "−"),
        format!("\u{feff}{CLEAN}"),
        format!("Intercalibration of 2018, version 2\n\nieta iphi iz IC\n{CLEAN}"),
        format!("ix iy iz value\n{CLEAN}ix iy iz value\n{CLEAN}"),
        format!("sep=;\n{}", with(" ", ";")),
        "\"ix\",\"iy\",\"iz\",\"ic\"\n\"-1\",\"1\",\"0\",\"0,5\"\n\"2\",\"360\",\"0\",\"1.25\"\n50,100,-1,3"
            .to_owned(),
        "# Value IPHI IETA Z\n0.5 1 -1 0\n1.25 360 2 0\n3 100 50 -1".to_owned(),
        "my value,i phi,i eta,z side\n0.5,1,-1,0\n1.25,360,2,0\n3,100,50,-1".to_owned(),
        "IC (2018)\tRaw Id\n0.5\t838861313\n1.25\t838927720\n3\t872421732".to_owned(),
        ",ix,iy,iz,mine\n0,-1,1,0,0.5\n1,2,360,0,1.25\n2,50,100,-1,3".to_owned(),
        ",,-1,1,0,0.5\n,,2,360,0,1.25\n,,50,100,-1,3".to_owned(),
        "-1.000e+00 1.000e+00 0.0 5e-1\n+2 3.60e+02 0 1.25\n50.0 100.0 -1.0 3.".to_owned(),
        "838861313 0.5\n0x32010568 1.25\n872421732 3".to_owned(),
        "-1 1 0 0.5 0.01 838861313\n2 360 0 1.25 0.01 838927720\n50 100 -1 3 0.01 872421732".to_owned(),
        format!("2018 ECAL intercalibration constants\nRun 380000\n{CLEAN}"),
        format!("# x and y count crystals, and z is 0 in the barrel\n{CLEAN}"),
        format!("ix iy iz ic\n-- -- -- --\n{CLEAN}# ix iy iz value\n{CLEAN}"),
        format!("ieta iphi iz ic\n{}", with("\n", " 0.02\n")),
        format!("ieta iphi iz mine error\n{}", with("\n", " 0.02\n")),
        "ix iy iz hashedId mine\n-1 1 0 7 0.5\n2 360 0 8 1.25\n50 100 -1 9 3".to_owned(),
        "-1 1 0 0.5 low since May 2018\n2 360 0 1.25\n50 100 -1 3 high".to_owned(),
        "note\tiphi\tieta\tiz\tic\nlow gain\t1\t-1\t0\t0.5\n\t360\t2\t0\t1.25\nhigh\t100\t50\t-1\t3"
            .to_owned(),
        "iphi,ieta,iz,ic,note\n1,-1,0,0.5,\n360,2,0,1.25,new\n100,50,-1,3,".to_owned(),
    ] {
        assert_eq!(read(&text), ROWS, "{text:?}");
    }
}

#[test]
fn utf16_and_compressed_tables_are_read() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let (gzip, zstd) = (gzip.finish().unwrap(), zstd::encode_all(CLEAN.as_bytes(), 1).unwrap());
    let latin1 = [b"# \xe9talonnage\n", CLEAN.as_bytes()].concat();
    for bytes in [&utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes), &gzip, &zstd, &latin1] {
        assert_eq!(read(bytes), ROWS);
    }
    assert_says(read(&zstd[..zstd.len() - 3]), "@table: incomplete frame");
}

#[test]
fn a_doubtful_table_is_refused_with_file_line_and_cause() {
    for (text, cause) in [
        ("1 1 0 1\n1 2 0 abc", "line 2: intercalibration is \"abc\", but should be a finite number"),
        ("1 1 0 1\r\n\r\n1 2 0 NaN", "line 3: intercalibration is \"NaN\""),
        ("1 1 0 1\n1 2 0", "line 2: intercalibration is missing"),
        ("1,1,0,1,0.1\n1,2,0,,0.1", "line 2: intercalibration is \"\""),
        ("1 1 0 1 0.1\n1 2 0 0.1", "line 2: there are 4 fields, but 5 on line 1"),
        (
            "1 1 0 1,234",
            "line 1: intercalibration is 1,234, in which the comma may mark decimals or thousands",
        ),
        ("I 1 0 1\n1 2 0 1", "line 1: ieta or ix (or a raw id) is \"I\""),
        ("1 1 0 1\nEndcap\n50 100 1 1", "line 2: ieta or ix"),
        ("n/a 1\n838861313 1", "line 1: ieta or ix (or a raw id) is \"n/a\""),
        ("838861313 1\n#REF! 1", "line 2: ieta or ix (or a raw id) is \"#REF!\""),
        ("0 1 0 1", "line 1: there is no crystal at 0 1 0"),
        ("1 1 0 1\n1 1 0 2", "line 2: channel 1 1 0 already has other values on line 1"),
        (
            "1 1 0 1 838861313",
            "line 1: the row is for EB ieta 1 iphi 1, but its raw id is that of EB ieta -1 iphi 1",
        ),
        ("8.38861E+08 1", "line 1: ieta or ix (or a raw id) is \"8.38861E+08\""),
        ("1,1,0,1.5\n1 2 0 1.5", "line 2: ieta or ix (or a raw id) is \"1 2 0 1.5\""),
        (
            "iphi ieta iz ic\n30 40 0 1.2 0.02",
            "line 1: the header has 4 names in another order than the usual one",
        ),
        ("# iphi ieta iz ic (new)\n30 40 0 1.2", "line 1: the header has 5 names in another order"),
        ("ieta iphi iz FED ic\n30 40 0 629 1.2 0.02", "line 1: the header has 5 names in another order"),
        (
            "iphi ieta sign ic\n30 40 0 1.2",
            "line 1: the header names only some columns, and in another order",
        ),
        (
            "ieta,iphi,iz,FED,calib\n30,40,0,629,1.2",
            "line 1: the header does not tell which columns hold the values",
        ),
        ("ieta iphi iz error calib\n30 40 0 0.5 1.2", "line 1: the header does not tell which columns hold"),
        ("ieta iphi iz ic ic\n30 40 0 1.1 1.2", "line 1: the header has a name twice"),
        (
            "iphi ieta iz ic\n30 40 0 1.2\n30 41 0 7 1.2",
            "line 3: there are 5 fields, but the header on line 1 names 4",
        ),
        ("1 2 0 1\n# iphi ieta iz ic\n3 4 0 1", "line 2: this header changes the order of the columns"),
        ("ix iy iz ic\nsee run 5\n1 1 0 1", "line 2: this is no row of the table"),
        (
            "ieta,iphi,iz,ic\n1,1,0,1,05\n1,2,0,1,25",
            "line 2: the comma in 1,05 may mark decimals or start another",
        ),
        ("ix\tiy\tiz\tic\terror\n1\t1\t0\t\t0.5", "line 2: intercalibration is \"\""),
        ("1,1,0,1,05", "line 1: the comma in 1,05 may mark decimals"),
        ("ix iy iz ic", "there are no rows of numbers"),
        (" \n", "the file is empty"),
        ("PK\x03\x04\0\0", "this is no text table"),
        (
            "1 1 0 0\n1 2 0 -1\n1 3 0 1",
            "2 of 3 channels are unusable (for channel 1 1 0, intercalibration is 0 and",
        ),
    ] {
        assert_says(read(text), &format!("ecal.intercalibration from @table: {cause}"));
    }
    assert_says(read("1 ".repeat(600_000)), "a line is longer than the limit of 1 MiB");
}

#[test]
fn an_unusable_constant_leaves_its_channel_without_one() {
    let files = Files::new().with("table", format!("{CLEAN}3 3 0 0"));
    let sources = files.open(&["ecal.intercalibration=@table"], true).unwrap();
    assert_eq!(show(&sources, "ecal.intercalibration", Moment::run(1), &[]).unwrap(), ROWS);
    assert_says(
        &sources.warnings()[0],
        "1 of 4 channels are unusable (for channel 3 3 0, intercalibration is 0",
    );
}

#[test]
fn constants_that_cannot_be_physical_are_unusable() {
    let template = |peak: &str| format!("1 1 0 0 0 {peak}{}", " -0.01".repeat(9));
    let covariance = |variance: &str| format!("1 1 0{} {variance}", " 0".repeat(143));
    let correlation = |first: &str| format!("{first}{}\n", " 0".repeat(7)).repeat(6);
    for (record, usable, unusable, cause) in [
        ("ecal.pulse_shapes", template("0.98"), template("0"), "template must be above 0 at its peak"),
        ("ecal.pulse_shapes", template("1"), template("-1"), "template must be above 0 at its peak"),
        ("ecal.pulse_covariances", covariance("-1e-8"), covariance("-1e-4"), "0 or more on its diagonal"),
        (
            "ecal.samples_correlation",
            correlation("1 0.5 0.2"),
            correlation("1 0.9 -0.9"),
            "positive definite",
        ),
        ("ecal.samples_correlation", correlation("1 -0.4 0"), correlation("1 1 1"), "positive definite"),
        (
            "ecal.pedestals",
            "1 1 0 0 0 1 1 4095 1".into(),
            "1 1 0 0 0 1 1 4096 1".into(),
            "mean_x1 must be within",
        ),
        (
            "ecal.pedestals",
            "1 1 0 1 1 1 1 1 1".into(),
            "1 1 0 -1 1 1 1 1 1".into(),
            "mean_x12 must be within",
        ),
        (
            "hcal.sipm_characteristics",
            "3 9 1 0 0 0".into(),
            "3 9 1 0 0 1".into(),
            "crossTalk must be 0 or more, and below 1",
        ),
    ] {
        let load = |text: &str| {
            let files = Files::new().with("table", text);
            let sources = files.open(&[&format!("{record}=@table")], false).unwrap().allow_unmatched(true);
            let is_unusable = || sources.warnings().iter().any(|warning| warning.contains("unusable"));
            show(&sources, record, Moment::run(1), &[]).map(|_| is_unusable())
        };
        assert!(!load(&usable).unwrap(), "{record}");
        assert_says(load(&unusable).unwrap_err(), cause);
    }
}

#[test]
fn a_header_orders_the_values() {
    let expected = "1 1 0 2 6";
    assert_eq!(read_as("ecal.gain_ratios", "Gain6Over1 rawId Gain12Over6\n6 838926849 2"), expected);
    assert_eq!(read_as("ecal.gain_ratios", "ix iy iz first second\n1 1 0 2 6"), expected);
    assert_says(
        read_as("ecal.gain_ratios", "ix iy iz gain6_over1 other\n1 1 0 6 2"),
        "line 1: the header names only some",
    );
}

#[test]
fn rows_of_more_words_than_numbers_are_no_titles() {
    let modules = "369120277 0 768; 369120278 0 768";
    for (record, text, expected) in [
        (
            "strip.bad_modules",
            "detId,cause,source\n369120278,power cut,shift log\n369120277,hot,monitoring",
            modules,
        ),
        ("strip.bad_modules", "detId\tcause\n369120278\tpower cut\n369120277\thot", modules),
        ("strip.bad_modules", "369120278 cut off in May\n369120277", modules),
        ("strip.bad_modules", "Modules to mask\ndetId", ""),
        (
            "strip.bad_strips",
            "detId,strip,part,cause,source\n369120278,10,TIB,hot,monitoring",
            "369120278 10 1",
        ),
        ("strip.bad_strips", "cause,strip,detId\nhot strip; noisy,10,369120278", "369120278 10 1"),
        ("ecal.time_offset", "EB 0,5\nEE 1", "EB 0.5; EE 1"),
        ("strip.bad_strips", "detId strip\n369120278 10 64", "369120278 10 1"),
        ("ecal.channel_status", "838904321 14 no data since May\n838904322 3", "-85 1 0 14; -85 2 0 3"),
        ("ecal.time_offset", "EB 0.5 from the new fit\nEE 1", "EB 0.5; EE 1"),
        (
            "hcal.channel_quality",
            "eta phi dep det (base) value DetId\n1 1 1 HB (hex) 20 43180401",
            "1 1 1 HB 32",
        ),
        ("hcal.channel_quality", "eta phi dep det base status\n1 1 1 HB (hex) 20", "1 1 1 HB 32"),
    ] {
        assert_eq!(read_as(record, text), expected, "{text:?}");
    }
    for (record, text, cause) in [
        ("strip.bad_modules", "[369120278, 369120277]", "line 1: detId is \"[369120278\""),
        ("strip.bad_modules", "36912O278\n369120277", "line 1: detId is \"36912O278\""),
        ("strip.bad_modules", "all of TIB", "line 1: this is no row of the table"),
        (
            "strip.bad_modules",
            "detId,strip\n369120278,10",
            "its header has the column strip, but this record takes",
        ),
        ("strip.bad_strips", "detId apv\n369120278 2", "its header has the column apv"),
        ("strip.noise", "369120278,0,4,5", "line 1: the comma in 4,5 may mark decimals"),
        (
            "hcal.channel_quality",
            "ieta,iphi,depth,subdet,status\nmaybe -1,1,1,HB,32\n16,3,2,HB,0",
            "line 2: ",
        ),
        (
            "hcal.response_corrections",
            "iphi ieta depth subdet factor\n3 5 1 HB 1.2 43101403",
            "line 1: the header has 5",
        ),
        (
            "ecal.laser_ratios",
            "R 1 1 2 3\n# iphi ieta iz p1 p2 p3\n1 2 0 1 1 1",
            "line 2: the header has 6 names",
        ),
    ] {
        assert_says(read_as(record, text), cause);
    }
}

#[test]
fn a_raw_id_is_not_taken_for_a_lost_laser_value() {
    let text = "R 1 1 2 3\n1 1 0 0.9 0.8 0.7 838926849\n1 2 0 0.9 0.8 838926850";
    assert_says(read_as("ecal.laser_ratios", text), "line 3: there are 6 fields, but 7 on line 2");
}

#[test]
fn the_unit_of_pedestals_is_found_with_any_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let text = ["# Run 1", "#U ADC", "1 1 1 HB 3 3 3 3"].join(end);
        assert_eq!(read_as("hcal.pedestals", &text), "1 1 1 HB 3 3 3 3 1");
        assert_says(read_as("hcal.pedestals", text + end + "#U fC"), "line 4: the unit changes");
    }
}

#[test]
fn the_dumps_of_the_ecal_group_are_read() {
    let pedestals = "1 1 0  201.5 1.1  200 0.7  199 0.5 838926849";
    assert_eq!(read_as("ecal.pedestals", pedestals), "1 1 0 201.5 1.1 200 0.7 199 0.5");
    for text in ["EB= 0.039798  EE= 0.067370", "part,value\nee,0.06737\neb,0.039798"] {
        assert_eq!(read_as("ecal.adc_to_gev", text), "EB 0.039798; EE 0.06737");
    }
    assert_says(read_as("ecal.adc_to_gev", "EB 0.04"), "there is no usable row for EE");
    assert_says(
        read_as("ecal.adc_to_gev", "EB= 1 EE= 1\nEB= 2 EE= 2"),
        "line 2: the file holds more than one interval",
    );

    let laser = read_as("ecal.laser_ratios", format!("T 1 3{}\nP 838926849 0.9 0.8 0.7", " 2".repeat(92)));
    assert!(laser.ends_with("R 92 4294967296 8589934592 12884901888; 1 1 0 0.9 0.8 0.7"), "{laser}");
    assert_says(read_as("ecal.laser_ratios", "1 1 0 0.9 0.8 0.7"), "it has no times");
    assert_says(
        read_as("ecal.time_bias", "EB 10 0\nEB 5 1"),
        "the amplitudes of EB must rise, but 5 follows 10",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_text_makes_a_reader_panic(
        text in r#"((-1|0|1|2|50|1e9|\.5|838926849|369120278|HB|EB|R|T|u|detId|ix|iy|iz|\(hex\)|é|"|#|<)[ ,;\n]){0,40}"#,
    ) {
        let files = Files::new().with("table", text);
        for kind in Kind::all() {
            let answer = files.show(&[&format!("{}=@table", kind.name)], kind.name, Moment::run(1));
            prop_assert!(!answer.contains('\n'), "{answer}");
        }
    }
}

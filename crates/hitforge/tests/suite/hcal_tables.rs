//! HCAL's text tables as people write them, and its nominal constants.

use hitforge_conditions::hcal::*;
use hitforge_conditions::{Kind, Moment, Record, RecordSet, Source, Sources, Text};
use hitforge_kernels::hcal::{ElectronicsId, HcalId, Subdetector, TriggerTowerId};
use hitforge_sim::{Options, Simulation};

crate::tests! {
    host: [
        a_map_has_every_kind_of_row,
        tables_read_the_same_however_they_were_saved,
        each_layout_of_widths_status_and_settings,
        a_mistake_is_told_with_its_line,
        every_record_comes_back_from_its_listing_and_from_a_folder,
        nominal_constants_follow_the_chip,
    ]
}

fn read<R: Record>(text: &str) -> R::Data {
    R::from_text(&Text::decode(text.as_bytes())).unwrap()
}

fn refusal<R: Record>(text: &str) -> String {
    R::from_text(&Text::decode(text.as_bytes())).err().expect(text).to_string()
}

fn hb() -> HcalId {
    HcalId::new(Subdetector::Hb, -1, 2, 1).unwrap()
}

fn a_map_has_every_kind_of_row() {
    let map = read::<ElectronicsMap>(
        "# i cr sl tb dcc spigot fiber/slb fibcha/slbcha subdet ieta iphi depth
         4200458C 30 11 u 0 0 2 7 HB -1 2 1
         0 4 2 t 3 5 1 0 HB -1 2 1
         0 4 2 b 3 6 1 3 HT 7 9
         0 22 1 u 0 0 8 10 HT -41 3 10
         0 4 8 t 0 12 1 0 HB -1 3 -99
         0 4 8 t 0 12 1 1 CALIB_HB 1 3 Mixer-High
         0 4 8 t 0 12 1 2 NA",
    );
    let tower =
        |ieta, iphi, version| Some(Target::Tower(TriggerTowerId::new(ieta, iphi, 0, version).unwrap()));
    assert_eq!(map.get(ElectronicsId::utca(30, 11, 2, 7)), Some(Target::Cell(hb())));
    assert_eq!(map.get(ElectronicsId::vme(3, 5, 1, 0).with_htr(9, 9, false)), Some(Target::Cell(hb())));
    assert_eq!(map.get(ElectronicsId::vme_trigger(3, 6, 1, 3)), tower(7, 9, 0));
    assert_eq!(map.get(ElectronicsId::utca(22, 1, 8, 10).in_trigger_chain()), tower(-41, 3, 1));
    assert_eq!(map.get(ElectronicsId::utca(22, 1, 8, 10)), None);
    assert!((0..3).all(|channel| map.get(ElectronicsId::vme(0, 12, 1, channel)) == Some(Target::Auxiliary)));
    assert_eq!(map.cells(), [hb()]);
}

fn tables_read_the_same_however_they_were_saved() {
    let expected = Cells::from_iter([(hb(), Pedestal::new([1.0, 2.0, 3.0, 4.5], true))]);
    for text in [
        "#U ADC\n-1 2 1 HB 1 2 3 4.5 42004082\n-1 1 -99 ZDC_EM 0 0 0 0 54000111",
        "\u{feff}# u adc << this is the unit\r\n\r\n-1\t2\t1\thb\t1\t2\t3\t4.5\t.1\t.1\t.1\t.1\r\n",
        "#U ADC,,,\ndet,eta,phi,dep,cap0,cap1,cap2,cap3\nHB,-1,2,1,1,2,3,4.5",
        "#U ADC\n-1;2;1;HB;1,0;2;3;4,5",
    ] {
        assert_eq!(read::<Pedestals>(text), expected, "{text}");
    }
}

fn each_layout_of_widths_status_and_settings() {
    for values in ["1 0 4 0 0 9 0 0 0 16", "1 0 0 0 0 4 0 0 0 0 9 0 0 0 0 16 43100402", "7 7 7 7 1 2 3 4"] {
        let table = read::<PedestalWidths>(&format!("#U fC\n-1 2 1 HB {values}"));
        assert_eq!(table.get(hb()), Some(&Pedestal::new([1.0, 2.0, 3.0, 4.0], false)), "{values}");
    }
    for value in ["(hex) 8020 43100402", "(dec) 32800", "32800 42004082"] {
        assert_eq!(read::<ChannelQuality>(&format!("-1 2 1 HB {value}")).get(hb()), Some(&0x8020), "{value}");
    }
    let settings = |values: &str| *read::<RecoParams>(&format!("-1 2 1 HB {values}")).get(hb()).unwrap();
    let spelled_out = settings("0 0 43100402 1 0 6.0 3 2 207 0 0 1 0 1 4 0 1 0 1");
    assert_eq!(spelled_out, settings("54300257 134751264 43100402"));
    let RecoParam { param1, .. } = RecoParam::new(207, 3, 2, Some(6.0), true);
    assert_eq!((spelled_out.param1, spelled_out.pulse_shape(), spelled_out.phase_ns()), (param1, 207, 6.0));
    assert!(spelled_out.corrects_containment() && spelled_out.corrects_time_slew());
    let old = settings("4 2 42004082");
    assert_eq!((old.is_packed(), old.first_sample(), old.samples_to_add()), (false, 4, 2));
}

fn a_mistake_is_told_with_its_line() {
    let map = |row: &str| refusal::<ElectronicsMap>(&format!("0 20 1 u 0 0 0 0 HB 1 1 1\n{row}"));
    let cases = [
        (
            map("0 20 1 u 0 0 0 0 HB 1 2 1"),
            "line 2: channel uTCA crate 20 slot 1 fiber 0 channel 0 already has",
        ),
        (
            map("0 84 1 u 0 0 0 1 HB 1 2 1"),
            "line 2: the crate, slot, DCC, spigot, fiber or channel is out of range",
        ),
        (map("0 4 2 t 0 0 0 1 HB 1 2 1"), "line 2: the crate, slot"),
        (map("0 20 1 x 0 0 0 1 HB 1 2 1"), "line 2: tb is \"x\""),
        (map("0 20 1 u 0 0 0 1 HG 1 2 1"), "line 2: the subdetector is \"HG\""),
        (refusal::<Gains>("1 73 1 HB 1 1 1 1"), "line 1: HB has no cell at ieta 1, iphi 73, depth 1"),
        (
            refusal::<Gains>("1 1 1 HB 1 1 1 1 43100401\n1 2 1 HB 1 1 1 43100402"),
            "line 2: there are 8 fields",
        ),
        (refusal::<Pedestals>("1 1 1 HB 3 3 3 3"), "the unit is not stated"),
        (refusal::<Pedestals>("#U pC\n1 1 1 HB 3 3 3 3"), "line 1: the unit is \"pc\""),
        (
            refusal::<Pedestals>("#U fC\n1 1 1 HB 3 3 3 3\n#U ADC\n1 2 1 HB 3 3 3 3"),
            "line 3: the unit changes",
        ),
        (refusal::<Pedestals>("#U fC\n1 1 1 HB 1 0 4 0 0 9 0 0 0 16"), "line 2: there are 10 values"),
        (refusal::<PedestalWidths>("#U fC\n1 1 1 HB 3 3 3 3"), "line 2: there are 4 values"),
        (refusal::<PedestalWidths>("30 1 1 HF 4 0 4 0 0 4 0 0 0 4"), "the unit is not stated"),
        (refusal::<ChannelQuality>("1 1 1 HB (oct) 17"), "line 1: the base is (oct)"),
        (refusal::<RecoParams>("1 1 1 HB 0 0 0 1 0 40.0 3 2 207 0 0 1 0 1 4 0 1 0 1"), "line 1: a2 is 40"),
    ];
    for (message, expected) in cases {
        assert!(message.starts_with(expected), "{message}");
    }
}

fn every_record_comes_back_from_its_listing_and_from_a_folder() {
    let records = Simulation::new(Options { ecal: false, strip: false, ..Options::default() }).conditions();
    let folder = tempfile::tempdir().unwrap();
    records.write(&folder.path().join("conditions")).unwrap();
    let original = records.snapshot(false).unwrap();
    let kinds = original.sources().select(&[]).unwrap();
    assert_eq!(kinds.len() + 2, RECORDS.len(), "the simulation has all but HF's windows and the covariances");
    let as_text = |kind: &Kind| {
        let (mut text, path) = (String::new(), folder.path().join(kind.name));
        original.show(*kind, &[], &mut |line| text += &format!("{line}\n")).unwrap();
        std::fs::write(&path, text).unwrap();
        Source::record(*kind, path)
    };
    for sources in [kinds.iter().map(as_text).collect(), vec![Source::path(folder.path().join("conditions"))]]
    {
        let again = Sources::open(sources, false).unwrap().at(Moment::run(1));
        for &kind in &kinds {
            assert!(again.arrays(kind).unwrap() == original.arrays(kind).unwrap(), "{kind:?}");
        }
    }
}

/// In 2017 one wedge of HE had the new chips.
fn nominal_constants_follow_the_chip() {
    let he = |iphi, depth| HcalId::new(Subdetector::He, 20, iphi, depth).unwrap();
    let cells = [he(62, 1), he(63, 1), he(66, 5), he(67, 2)];
    let mut records = RecordSet::new("test");
    let link = |(i, cell)| (ElectronicsId::utca(20, 1, 0, i), Target::Cell(cell));
    records.insert::<ElectronicsMap>(Map::from_iter((0..).zip(cells).map(link)));
    let snapshot = records.snapshot(true).unwrap();
    let (settings, widths) =
        (snapshot.get::<RecoParams>().unwrap(), snapshot.get::<EffectivePedestalWidths>().unwrap());
    assert_eq!(cells.map(|cell| settings.get(cell).unwrap().pulse_shape()), [105, 208, 208, 105]);
    assert_eq!(widths.get(cells[0]).unwrap().values[0], 0.9698);
    let dark_variance = 0.01 * 25.0 * 40.0 / (0.83f32 * 0.83 * 0.83);
    assert!((widths.get(cells[1]).unwrap().values[0] - (1.5 * 1.5 + dark_variance).sqrt()).abs() < 1e-5);
    assert_eq!(widths.get(hb()), None);
}

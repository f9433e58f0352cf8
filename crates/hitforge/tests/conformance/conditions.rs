//! Real text tables of the ECAL, and real CondDB files as sources.

use hitforge_conditions::ecal::{
    ChannelStatus, ElectronicsMap, Intercalibration, SamplesCorrelation, nominal,
};
use hitforge_conditions::strip::StripSet;
use hitforge_conditions::{Kind, Moment, Record, Source, Sources};
use hitforge_kernels::ecal::{CRYSTALS, ENDCAP_CRYSTALS, EcalId};
use hitforge_kernels::strip::{APV_STRIPS, ModuleId};

use crate::support::{data, text};

crate::tests! {
    host: [
        real_intercalibrations_load,
        the_real_channel_status_loads,
        the_real_sample_correlations_are_the_nominal_ones,
        crystals_are_named_as_the_real_lists_name_them,
        a_real_tag_of_bad_strips_is_a_source,
        a_database_with_none_of_our_records_says_what_it_has,
        the_ora_format_is_refused_by_name,
    ],
}

fn load<R: Record>(name: &str) -> std::sync::Arc<R::Data> {
    let source = Source::record(Kind::of::<R>(), data(&format!("real/conditions/ecal/{name}")));
    let sources = Sources::open([source], false).unwrap();
    let loaded = sources.at(Moment::run(1)).get::<R>().unwrap();
    assert_eq!(sources.warnings(), [""; 0]);
    loaded
}

fn rows(name: &str) -> Vec<Vec<String>> {
    let text = text(&format!("real/conditions/ecal/{name}"));
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_whitespace().map(str::to_owned).collect()).collect()
}

fn crystal(coordinates: &[String]) -> EcalId {
    let [u, v, iz] = [0, 1, 2].map(|field| coordinates[field].parse().unwrap());
    if iz == 0 { EcalId::barrel(u, v) } else { EcalId::endcap(u, v, iz) }.unwrap()
}

fn by_raw_id(field: &str) -> EcalId {
    EcalId::from_raw(field.parse().unwrap()).unwrap()
}

fn real_intercalibrations_load() {
    for name in ["EcalIntercalibConstants_2012DAbs.dat.zst", "EcalIntercalibConstants_2015Abs.dat.zst"] {
        let (table, rows) = (load::<Intercalibration>(name), rows(name));
        assert_eq!((table.len(), rows.len()), (CRYSTALS, CRYSTALS));
        assert!(rows.iter().all(|row| table.get(crystal(row)) == Some(&row[3].parse().unwrap())));
    }
}

fn the_real_channel_status_loads() {
    let name = "channel_status_172409.dat.zst";
    let (table, rows) = (load::<ChannelStatus>(name), rows(name));
    assert_eq!((table.len(), rows.len()), (CRYSTALS, CRYSTALS));
    assert!(rows.iter().all(|row| table.get(by_raw_id(&row[0])) == Some(&row[1].parse().unwrap())));
    assert!(table.iter().any(|(_, &status)| status > 0x1f), "the bits above the code are kept");
}

fn the_real_sample_correlations_are_the_nominal_ones() {
    assert_eq!(load::<SamplesCorrelation>("EcalSamplesCorrelation.txt").parts(), nominal::NOISE_CORRELATIONS);
}

/// CondDB orders crystals by hashed index, and text names them by coordinates or by raw id.
fn crystals_are_named_as_the_real_lists_name_them() {
    assert!(rows("crystalmap.txt.zst").iter().all(|row| crystal(row) == by_raw_id(&row[7])));
    let in_hashed_order = rows("detidsietaiphi.txt.zst").into_iter().map(|row| by_raw_id(&row[0]));
    assert!(in_hashed_order.eq((0..CRYSTALS).filter_map(EcalId::from_hashed_index)));

    let (map, channels) = (load::<ElectronicsMap>("EEMap.txt.zst"), rows("EE_channels.txt.zst"));
    assert_eq!(channels.len(), ENDCAP_CRYSTALS);
    for row in channels {
        let channel = map.channel(by_raw_id(&row[0])).unwrap();
        let expected = [8, 10, 11, 12].map(|field| row[field].parse::<u32>().unwrap());
        assert_eq!([channel.dcc().fed(), channel.tower(), channel.strip(), channel.xtal()], expected);
    }
}

fn a_real_tag_of_bad_strips_is_a_source() {
    let sources =
        Sources::open([Source::path(data("conddb/sqlite/SiStripBadStrip_pcl_run290198.db"))], false).unwrap();
    let before = StripSet::all_bad(&sources.at(Moment::run(290_197))).unwrap_err().to_string();
    assert!(before.contains("#SiStripBadStrip_pcl has no interval of validity for run 290197"), "{before}");

    let bad = StripSet::all_bad(&sources.at(Moment::run(290_198))).unwrap();
    assert_eq!(bad.iter().map(|(_, strips)| strips.len()).sum::<usize>(), 17_136);
    assert_eq!(sources.provenance()[0].origins[0].sha1, "ce4add5e96fbf27e32a121d01f726e2daff1d978");
    let mut modules: Vec<_> = bad.iter().map(|(module, _)| module).collect();
    modules.dedup();
    assert_eq!(modules.len(), 769);
    let first = ModuleId::from_raw(369_120_366).unwrap();
    assert_eq!(bad.iter().take(2).collect::<Vec<_>>(), [(first, 188..191), (first, 192..195)]);
    let apvs = modules.iter().flat_map(|&module| (0..6).map(move |apv| (module, apv * APV_STRIPS as u16)));
    assert!(
        apvs.filter(|&(module, first)| bad.covers(module, first..first + APV_STRIPS as u16)).count() >= 37
    );
}

fn refusal(path: &str) -> String {
    Sources::open([Source::path(data(path))], false).err().expect("it is refused").to_string()
}

fn a_database_with_none_of_our_records_says_what_it_has() {
    let message = refusal("conddb/sqlite/SiPixelVCal.db");
    assert!(
        message.ends_with("it has none of hitforge's records, but SiPixelVCal_v1 (SiPixelVCal)"),
        "{message}"
    );
}

fn the_ora_format_is_refused_by_name() {
    let message = refusal("conddb/refuse/ora_ecalnoisecorrelation.db");
    assert!(message.contains("it is in the ORA format"), "{message}");
}

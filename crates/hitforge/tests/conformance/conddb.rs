//! Real CondDB payloads. Few are of a type that reconstruction reads, but between them they have all that those
//! types are made of. Each is checked against its hash and must decode to its last byte.

use hitforge_conditions::conddb::Database;
use hitforge_conditions::conddb::archive::{Archive, Load, Map, Name, Numbered, from_binary, from_xml};
use hitforge_conditions::{Invalid, Moment, Validity, payload_class};

use crate::support::{data, text};

crate::tests! {
    host: [
        bad_strips_are_words_with_an_index,
        doubles_equal_their_text_twin,
        floats_strings_and_bools_equal_their_text_twin,
        c_arrays_decode,
        a_tracked_class_with_a_base_decodes,
        a_map_of_classes_decodes,
        intervals_are_found_by_run,
        trigger_objects_decode,
        the_latest_insertion_wins,
        xml_with_hyphens_decodes,
        xml_with_underscores_and_no_end_decodes,
    ],
}

payload_class! {
    struct BadStrips { words: Vec<u32>, modules: Vec<Registry> }
    struct Registry { id: u32, begin: u32, end: u32 }

    struct Alignments { transforms: Vec<Transform> }
    struct Transform { translation: Translation, angles: Angles, id: u32 }
    struct Translation { xyz: Numbered<f64, 3> }
    struct Angles { euler: Numbered<f64, 3> }

    struct JetCollection { levels: Vec<(i32, JetParameters)>, l5: Vec<(i32, JetParameters)>, l7: Vec<(i32, JetParameters)> }
    struct JetParameters { definitions: JetDefinitions, records: Vec<JetRecord>, valid: bool }
    struct JetDefinitions { is_response: bool, level: String, formula: String, variables: Vec<String>, bins: Vec<String> }
    struct JetRecord { variables: u32, minima: Vec<f32>, maxima: Vec<f32>, values: Vec<f32> }

    struct FlatParams { table: Vec<EventPlane> }
    struct EventPlane { floats: Numbered<[f32; 50], 6>, integers: [i32; 50] }

    struct Performance { base: PerformanceBase, formulas: Formulas, results: Vec<Enum<0>>, variables: Vec<Enum<1>> }
    struct PerformanceBase {}
    struct Formulas { limits: Vec<(f32, f32)>, formulas: Vec<String> }

    struct PixelVCal { modules: Map<u32, VCal> }
    struct VCal { slope: f32, offset: f32 }
    struct TriggerBits { paths: Map<String, String> }

    struct OddWeightGroup { base: Groups }
    struct Groups { map: Map<u32, u32> }
    struct OddWeightIdMap { map: Map<u32, Weights> }
    struct Weights { w: Numbered<u32, 5> }
    struct TpMode { switches: Numbered<bool, 6>, modes: Numbered<u16, 12> }

    struct Centrality { m_table: Vec<CentralityBin> }
    struct CentralityBin {
        bin_edge: f32,
        n_part: Spread,
        n_coll: Spread,
        n_hard: Spread,
        b: Spread,
        ecc_rp: Spread,
        ecc2: Spread,
        ecc3: Spread,
        ecc4: Spread,
        ecc5: Spread,
        s: Spread,
        var0: Spread,
        var1: Spread,
        var2: Spread,
    }
    struct Spread { mean: f32, var: f32 }
    struct RunInfo {
        m_run: i32,
        m_start_time_ll: i64,
        m_start_time_str: String,
        m_stop_time_ll: i64,
        m_stop_time_str: String,
        m_fed_in: Vec<i32>,
        m_start_current: f32,
        m_stop_current: f32,
        m_avg_current: f32,
        m_max_current: f32,
        m_min_current: f32,
        m_run_intervall_micros: f32,
        m_current: Vec<f32>,
        m_times_of_currents: Vec<f32>,
    }
}

/// One of several C++ enums. Unlike a vector of integers, a vector of them has a preamble.
struct Enum<const WHICH: u8>(i32);

impl<const WHICH: u8> Load for Enum<WHICH> {
    fn load(archive: &mut impl Archive, name: Name) -> Result<Self, Invalid> {
        i32::load(archive, name).map(Self)
    }
}

/// The payload of each interval of each tag, with its hash.
fn payloads<T: Load>(path: &str) -> Vec<(Validity, String, T)> {
    let database = Database::open(&data(path)).unwrap();
    let mut payloads = Vec::new();
    for tag in database.tags().unwrap() {
        for (validity, hash) in database.intervals(&tag, None).unwrap() {
            let (object_type, bytes) = database.payload(&hash).unwrap();
            assert_eq!(object_type, tag.object_type);
            payloads.push((
                validity,
                hash,
                from_binary(&bytes).unwrap_or_else(|error| panic!("{}: {error}", tag.name)),
            ));
        }
    }
    payloads
}

fn only<T: Load>(name: &str, hash: &str) -> T {
    let mut all = payloads(&format!("conddb/sqlite/{name}"));
    assert_eq!((all.len(), all[0].1.as_str()), (1, hash));
    all.remove(0).2
}

fn numbers<T: std::str::FromStr>(path: &str) -> Vec<Vec<T>> {
    let row =
        |line: &str| line.split_whitespace().map(|field| field.parse().ok()).collect::<Option<Vec<T>>>();
    text(path).lines().filter_map(row).filter(|row| !row.is_empty()).collect()
}

fn sum(values: impl IntoIterator<Item = f32>) -> f64 {
    values.into_iter().map(f64::from).sum()
}

fn bad_strips_are_words_with_an_index() {
    let bad: BadStrips = only("SiStripBadStrip_pcl_run290198.db", "ce4add5e96fbf27e32a121d01f726e2daff1d978");
    assert_eq!(
        (bad.words.len(), bad.words.iter().map(|&word| u64::from(word)).sum::<u64>()),
        (1429, 1_703_263_797_248)
    );
    assert_eq!(bad.words[..3], [0x2f00_3000, 0x3000_3000, 0x82c0_1000]);
    let modules: Vec<_> = bad.modules.iter().map(|module| (module.id, module.begin, module.end)).collect();
    assert!(modules.len() == 769 && modules.is_sorted());
    assert_eq!(
        [modules[0], modules[1], modules[768]],
        [(369_120_366, 0, 2), (369_120_457, 2, 3), (470_444_260, 1428, 1429)]
    );
}

fn doubles_equal_their_text_twin() {
    let all = only::<Alignments>("EBAlign_2018.db", "19c9a82eeb40acc7f29763da6372a754091c8376").transforms;
    let twin = numbers::<f64>("conddb/sqlite/EBAlign_2018.txt");
    assert!(
        all.len() == 36 && all.iter().map(|own| &own.translation.xyz.0).eq(twin.iter().map(|row| &row[3..6]))
    );
    assert!(all.iter().all(|own| own.angles.euler.0 == [0.0; 3]));
    assert_eq!(
        (all[0].id, all.iter().map(|own| u64::from(own.id)).sum::<u64>()),
        (838_926_868, 30_200_193_378)
    );
}

fn floats_strings_and_bools_equal_their_text_twin() {
    let all = payloads::<JetCollection>("conddb/sqlite/JEC_Summer16_MC.db.zst");
    assert_eq!(all.len(), 8);
    let (.., jets) =
        all.iter().find(|(_, hash, _)| hash == "63979a6e9222af0d35347aa8284a941de49591dc").unwrap();
    let sizes: Vec<_> = jets.levels.iter().map(|(key, level)| (*key, level.records.len())).collect();
    assert_eq!(sizes, [(1, 2499), (2, 1), (8, 1), (9, 40), (10, 82), (34, 82)]);
    assert!(jets.l5.is_empty() && jets.l7.is_empty());
    let level = &jets.levels[0].1;
    assert!(level.valid && level.definitions.level == "L2Relative");

    let row = |own: &JetRecord| {
        [
            &[own.minima[0], own.maxima[0], own.minima[1], own.maxima[1], own.values.len() as f32],
            &own.values[..],
        ]
        .concat()
    };
    let twin = numbers("conddb/sqlite/JEC_Summer16_MC_L2Relative_AK8PFchs.txt.zst");
    let [ours, twin] = [level.records.iter().map(row).collect(), twin].map(|rows: Vec<Vec<f32>>| {
        let mut bits: Vec<Vec<u32>> = rows.into_iter().map(bytemuck::cast_vec).collect();
        bits.sort();
        bits
    });
    assert!(ours == twin);
}

fn c_arrays_decode() {
    let table =
        only::<FlatParams>("RPFlatParams_74x.db.zst", "b8d71d1e9fe435ce3ab149d44449821eccce406a").table;
    assert_eq!(
        (table.len(), &table[0].floats.0[0][..3]),
        (4602, &[-0.205_763_77, -0.269_287_9, 0.022_128_962][..])
    );
    assert!((sum(table.iter().flat_map(|own| own.floats.0[0])) - 24_766.904_428_469_16).abs() < 1e-7);
    assert_eq!(table.iter().flat_map(|own| own.integers).sum::<i32>(), 1_868_412);
}

fn a_tracked_class_with_a_base_decodes() {
    let payload: Performance = only("PFCalibration_2025.db", "d24933a095a9800d6fe4ab10311b4d0c62b6f350");
    let Formulas { limits, formulas } = &payload.formulas;
    assert_eq!((limits.len(), limits[0], formulas.len()), (20, (0.0, 1000.0), 20));
    assert!(formulas[0].starts_with("-4.99553+((("));
    let results: Vec<_> = payload.results.iter().map(|own| own.0).collect();
    assert_eq!((results.len(), &results[..3], results[19]), (20, &[3001, 3003, 3005][..], 3024));
    assert!(matches!(payload.variables[..], [Enum(2)]));
}

fn a_map_of_classes_decodes() {
    let all = only::<PixelVCal>("SiPixelVCal.db", "53cb425066a50f11588bd983471be28fdbc066fb").modules.0;
    assert_eq!(
        (all.len(), all[0].0, all[0].1.slope, all[0].1.offset, all[1855].0),
        (1856, 303_042_564, 55.5, -670.0, 353_339_396)
    );
    assert_eq!(sum(all.iter().map(|(_, own)| own.slope)), 93_099.184_082_031_25);
    assert_eq!(sum(all.iter().map(|(_, own)| own.offset)), -169_920.0);
}

fn intervals_are_found_by_run() {
    let all = payloads::<TriggerBits>("conddb/sqlite/AlCaRecoTriggerBits_107iovs.db.zst");
    assert_eq!(all.iter().map(|(_, hash, _)| hash).collect::<std::collections::HashSet<_>>().len(), 99);
    let at = |run| all.iter().find(|(validity, ..)| validity.contains(Moment::run(run))).unwrap();
    for (runs, hash) in [
        ([1, 129_304], "6e47381d4393e41fe67ddcf88f21d992494c2acc"),
        ([129_305, 131_504], "947330f20cd4943bd98884ebb284e9ff159021db"),
        ([294_599, 304_819], "ee5132a9f913e6c9bc25d4dfc6496ea2689e73c2"),
        ([327_051, u32::MAX], "ed4ec60766e739b49a828fb22bd1421afccddfbe"),
    ] {
        assert_eq!(runs.map(|run| at(run).1.as_str()), [hash; 2]);
    }
    assert_eq!([1, 129_305, 327_051].map(|run| at(run).2.paths.0.len()), [28, 28, 79]);
    assert_eq!(at(1).2.paths.0[0].0, "EcalCalElectron");
}

fn trigger_objects_decode() {
    let (_, hash, groups) =
        payloads::<OddWeightGroup>("real/conditions/conddb/OneEBOneEEset_adding2021Strips.db").remove(0);
    assert_eq!(hash, "e266cfe59c469f4e3a48e1ef65dc11741ef36a33");
    let mut twin = numbers::<u32>("real/conditions/conddb/OneEBOneEEset_adding2021Strips.txt.zst");
    twin.sort();
    assert!(
        twin.len() == 15_049 && groups.base.map.0.into_iter().eq(twin.iter().map(|row| (row[0], row[1])))
    );

    let weights =
        payloads::<OddWeightIdMap>("real/conditions/conddb/MinDelta_2p5_OddWeights.db").remove(0).2.map.0;
    assert!(!weights.is_empty() && weights.iter().all(|(_, own)| own.w.0.iter().all(|&weight| weight < 128)));
}

fn the_latest_insertion_wins() {
    let all = payloads::<TpMode>("real/conditions/conddb/EcalTPGTPMode_Run3_zeroing.db");
    let [(validity, hash, _)] = &all[..] else { panic!("two payloads with one start make one interval") };
    assert_eq!((*validity, hash.as_str()), (Validity::ALWAYS, "4970b44bdb9b72bd88a1bc403160d3aba33a9aed"));
    let database = Database::open(&data("real/conditions/conddb/EcalTPGTPMode_Run3_zeroing.db")).unwrap();
    let frozen = database.intervals(&database.tags().unwrap()[0], Some("2021-02-12 12:00:00")).unwrap();
    let (_, earlier) = database.payload(&frozen[0].1).unwrap();
    assert!(frozen[0].1 != *hash && from_binary::<TpMode>(&earlier).is_ok());
}

fn xml_with_hyphens_decodes() {
    let bins = from_xml::<Centrality>(&text("conddb/xml/CentralityTable_2018.xml.zst")).unwrap().m_table;
    assert_eq!((bins.len(), bins[0].bin_edge, bins[199].bin_edge), (200, 4524.6475, 0.0));
    assert!((sum(bins.iter().map(|bin| bin.bin_edge)) - 203_392.543_401_57).abs() < 1e-3);
}

fn xml_with_underscores_and_no_end_decodes() {
    let run: RunInfo = from_xml(&text("conddb/xml/RunInfo_113547.xml")).unwrap();
    assert_eq!((run.m_run, run.m_fed_in.len(), run.m_fed_in[0]), (113_547, 33, 640));
    assert_eq!(run.m_start_time_str, "2009-09-19T12:34:39.367000");
}

//! The ECAL group's XML. The texts follow the writers in CMSSW's `CondTools/Ecal/src` (55ed5498ff47).

use hitforge_conditions::{Form, Kind, Moment, Validity};

use crate::{Files, assert_says, show};

const HEADER: &str = "<EcalCondHeader>\n<method>m</method><version/><datasource/><since>0</since><tag/><date/></EcalCondHeader>";

fn document(root: &str, body: &str) -> String {
    format!("\n<{root}>\n\n{HEADER}\n\n{body}\n</{root}>\n")
}

fn read(record: &str, text: &str) -> String {
    Files::new().with("a.xml", text).show(&[&format!("{record}=@a.xml")], record, Moment::run(1))
}

fn floats(cells: &str) -> String {
    read("ecal.intercalibration", &document("EcalFloatCondObjectContainer", cells))
}

#[test]
fn members_and_attributes_are_taken_by_name() {
    let pedestals = r#"<cell iPhi="2" iEta="-85"><mean_x12>201</mean_x12><mean_x6>202</mean_x6><mean_x1>203</mean_x1>
        <rms_x12>1.5</rms_x12><rms_x6>1.25</rms_x6><rms_x1> 7.5e-01 </rms_x1></cell>"#;
    assert_eq!(
        read("ecal.pedestals", &document("EcalPedestals", pedestals)),
        "-85 2 0 201 1.5 202 1.25 203 0.75"
    );
    let ratios =
        "<cell ix='1' iy='41' zside='-1'><Gain6Over1>6.5</Gain6Over1><Gain12Over6>1.75</Gain12Over6></cell>";
    assert_eq!(read("ecal.gain_ratios", &document("EcalGainRatios", ratios)), "1 41 -1 1.75 6.5");
    let parts = "<BarrelValue>0.039</BarrelValue><!-- new --><EndcapValue>0.063</EndcapValue>";
    let declared =
        format!("<?xml version=\"1.0\"?><!DOCTYPE XML>{}", document("EcalADCToGeVConstant", parts));
    assert_eq!(read("ecal.adc_to_gev", &declared), "EB 0.039; EE 0.063");
}

#[test]
fn a_status_that_is_left_out_is_0_but_not_in_a_patch() {
    let status = |iphi, code| {
        let cell =
            format!(r#"<cell iEta="1" iPhi="{iphi}"><ChannelStatusCode>{code}</ChannelStatusCode></cell>"#);
        document("EcalChannelStatus", &cell)
    };
    let files = Files::new().with("whole.xml", status(1, 13)).with("patch.xml", status(2, 3));
    let sources =
        files.open(&["ecal.channel_status=@whole.xml", "ecal.channel_status+=@patch.xml"], false).unwrap();
    let rows = show(&sources, "ecal.channel_status", Moment::run(1), &["1,1,0", "1,2,0", "1,3,0"]).unwrap();
    let values: Vec<_> = rows.split("; ").map(|row| row.split(' ').nth(3).unwrap()).collect();
    assert_eq!(values, ["13", "3", "0"]);
    assert_says(read("ecal.channel_status", "<html></html>"), "it holds <html>");
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let cell = |place: &str, value: &str| format!("<cell {place}><Value>{value}</Value></cell>");
    let first = r#"iEta="1" iPhi="1""#;
    let cases = [
        (cell(first, "1,05"), "line 7: Value is \"1,05\""),
        (cell(first, "nan"), "should be a finite number"),
        (cell(r#"iEta="86" iPhi="1""#, "1"), "is no crystal"),
        (cell(r#"ixSC="5" iySC="5" zside="1""#, "1"), "is no crystal"),
        (format!("<cell {first}/>"), "<Value> is missing"),
        (cell(first, "1</Value><Value>2"), "<Value> comes twice"),
        (cell(first, "1") + "\n" + &cell(first, "2"), "line 8: "),
        (String::new(), "it has no <cell>"),
    ];
    for (cells, message) in cases {
        assert_says(floats(&cells), message);
    }
    let whole = document("EcalFloatCondObjectContainer", &cell(first, "1"));
    assert_says(
        read("ecal.intercalibration", whole.trim_end().rsplit_once('\n').unwrap().0),
        "the file ends before",
    );
    assert_says(read("ecal.intercalibration", &whole.repeat(2)), "there is more after the root");
    assert_says(read("ecal.pedestals", &whole), "this record is <EcalPedestals>");
    assert_says(read("ecal.sample_mask", &whole), "that of `conddb dump`");
}

#[test]
fn every_record_that_is_written_reads_back_bit_for_bit() {
    let patch = "-85 1 0 0.98765432\n1 41 -1 1.0000001";
    let files = Files::new().with("patch.txt", patch);
    let sources = files.open(&["ecal.intercalibration+=@patch.txt"], true).unwrap();
    let kinds: Vec<_> = Kind::all().filter(|&kind| Form::EcalXml.holds(kind)).collect();
    assert_eq!(kinds.len(), 12);
    for kind in kinds {
        let exported = sources.export_as(Form::EcalXml, &[kind.name.into()], Validity::ALWAYS).unwrap();
        std::fs::write(files.path("own.xml"), exported.bytes).unwrap();
        assert!(Form::is_written_here(&files.path("own.xml")));
        let again = files.open(&[&format!("{}=@own.xml", kind.name)], false).unwrap();
        let [written, read] = [&sources, &again].map(|own| own.at(Moment::run(1)).arrays(kind).unwrap());
        assert!(written == read, "{}", kind.name);
    }
}

//! `hitforge report`. The test called `browser` looks at the page as it is drawn.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use hitforge::table::read_ids;
use hitforge_kernels::hcal::HcalId;

use crate::edit::Edit;
use crate::support::Folder;

fn page(folder: &Folder, arguments: &str) -> String {
    assert!(folder.run(&format!("report {arguments} -o page.html")).succeeds().contains("page.html"));
    String::from_utf8(folder.read("page.html")).unwrap()
}

#[test]
fn a_hot_and_a_dead_channel_are_found_among_healthy_ones() {
    let folder = Folder::new();
    folder.run("simulate --detectors hcal --events 20 -o hcal").succeeds();
    folder.run("reco hcal/events.raw --detectors hcal -c hcal/conditions -o a.arrow").succeeds();
    assert!(page(&folder, "a.arrow").contains("<td>HCAL forward</td><td>0</td><td>0</td><td>0</td>"));

    let mut edit = Edit::open(&folder, "a.arrow");
    let ids = edit.rows(0, "RecHitHF")["detId"].as_primitive::<UInt32Type>().clone();
    for event in 0..edit.events.len() {
        edit.change_energies(event, "RecHitHF", |energies| {
            energies.iter_mut().for_each(|energy| *energy /= 10.0);
            energies[1] = 500.0;
        });
        edit.drop_first_row(event, "RecHitHF");
    }
    edit.save(&folder, "b.arrow");
    let page = page(&folder, "b.arrow");
    let [dead, hot] = [0, 1].map(|row| HcalId::from_raw(ids.value(row)).unwrap());
    assert!(page.contains("<td>HCAL forward</td><td>1</td><td>1</td>"));
    assert!(page.contains(&format!("<td>{dead}</td><td>Dead</td><td>0</td><td>19.44</td>")));
    assert!(page.contains(&format!("<td>{hot}</td><td>Hot above 10 GeV</td><td>20</td>")));
}

#[test]
fn wide_noise_is_told_from_a_few_pulses() {
    let folder = Folder::new();
    folder.run("simulate --detectors hcal --events 30 -o hcal").succeeds();
    folder.run("reco hcal/events.raw -c hcal/conditions --columns RecHitHF -o a.arrow").succeeds();
    let mut edit = Edit::open(&folder, "a.arrow");
    for event in 0..edit.events.len() {
        edit.change_energies(event, "RecHitHF", |energies| {
            energies.fill(if event % 2 == 0 { 0.4 } else { -0.4 });
            energies[0] *= 3.0;
            energies[1] += if event % 10 == 0 { 8.0 } else { 0.0 };
        });
    }
    edit.save(&folder, "b.arrow");
    let page = page(&folder, "b.arrow");
    let noisy = edit.rows(0, "RecHitHF")["detId"].as_primitive::<UInt32Type>().value(0);
    assert!(page.contains("<td>HCAL forward</td><td>0</td><td>0</td><td>1</td><td>–</td>"));
    assert!(page.contains(&format!("<td>{}</td><td>Noisy: 3.0 times", HcalId::from_raw(noisy).unwrap())));
    // The spectrum has a place for the negative half.
    assert!(page.contains("HF: energy <small></small>"));
}

#[test]
fn nominal_conditions_come_first_and_names_stay_text() {
    let folder = Folder::new();
    folder.reco("events.raw -o a.arrow").succeeds();
    assert!(!page(&folder, "a.arrow").contains("Nominal"));

    let mut edit = Edit::open(&folder, "a.arrow");
    let record = &mut edit.metadata.conditions[0];
    (record.record, record.warning) = ("<u>record".into(), Some("<u>warning".into()));
    (record.origins[0].source, record.origins[0].nominal) = ("<u>source".into(), true);
    edit.metadata.lost.push("<u>loss".into());
    edit.save(&folder, "<u>&.arrow");
    let page = page(&folder, "<u>&.arrow");
    assert!(page.find("Nominal records: &lt;u&gt;record").unwrap() < page.find("<figure>").unwrap());
    folder.run("compare a.arrow <u>&.arrow -o differences.html").succeeds();
    for page in [page, String::from_utf8(folder.read("differences.html")).unwrap()] {
        assert!(
            !page.contains("<u>")
                && page.contains("&lt;u&gt;&amp;.arrow")
                && page.contains("&lt;u&gt;source")
        );
    }
}

#[test]
fn the_event_and_its_pulses_follow_the_options() {
    let folder = Folder::new();
    for (keep, pulses, words) in [
        ("", 0, "Reconstruct with --keep digis"),
        ("--keep digis", 6, "fitted again"),
        ("--keep digis,uncalibrated", 6, "the job fitted"),
    ] {
        folder.reco(&format!("events.raw {keep} -o a.parquet")).succeeds();
        let page = page(&folder, "a.parquet");
        assert!(page.matches("Pulse of").count() == pulses && page.contains(words), "{keep}");
    }
    let id = read_ids(&Edit::open(&folder, "a.parquet").events[5]).unwrap()[0];
    assert!(page(&folder, &format!("a.parquet --event {id}")).contains(&format!("Event {id}.")));
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let folder = Folder::new();
    folder.reco("events.raw -o a.parquet").succeeds();
    folder.run("report a.parquet -o report.html").succeeds();
    let earlier = folder.read("report.html");
    let mut damaged = folder.read("a.parquet");
    let middle = damaged.len() / 4..damaged.len() / 2;
    damaged[middle].fill(0xff);
    folder.write("damaged.parquet", damaged);
    let (names, hits) = (folder.names(), folder.read("a.parquet"));

    folder.run("report a.parquet --event 9:9:9").fails(2, &["no event 9:9:9"]);
    folder.run("report a.parquet -o damaged.parquet").fails(2, &[".html"]);
    folder.run("report events.raw").fails(1, &["events.raw", "holds no hits"]);
    folder.run("report damaged.parquet").fails(1, &["damaged.parquet"]);
    folder.run("compare a.parquet damaged.parquet -o report.html").fails(1, &["damaged.parquet"]);
    assert!((folder.names(), folder.read("report.html")) == (names, earlier));
    assert!(folder.read("a.parquet") == hits);
}

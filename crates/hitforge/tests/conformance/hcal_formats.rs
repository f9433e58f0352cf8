//! HCAL ids and frames: every accessor gives what CMSSW's does.

use hitforge_kernels::hcal::frame::{
    self, ChannelHeader, Encoding, Frame, Qie8Frame, Qie8Sample, Sample, flags,
};
use hitforge_kernels::hcal::{ElectronicsId, HcalId, Subdetector, TriggerTowerId};

use crate::support::table::{Cell, Table};

crate::tests! { host: [cell_ids, trigger_tower_ids, electronics_ids, qie8_samples, qie10_and_qie11_frames, flavor5_frames] }

/// One row of a table.
struct Row<'a>(&'a Table, usize);

impl Row<'_> {
    fn get<T: Cell>(&self, name: &str) -> T {
        self.0.get(name, self.1)
    }

    /// Compares numbers with their columns. `None` is CMSSW's -1.
    fn has(&self, values: &[(&str, Option<i64>)]) {
        for (name, value) in values {
            let expected = match self.0.0.column_by_name(name).unwrap().data_type() {
                arrow_schema::DataType::Boolean => self.get::<bool>(name).into(),
                _ => self.get::<i64>(name),
            };
            assert_eq!(value.unwrap_or(-1), expected, "{name} in row {}", self.1);
        }
    }

    /// Compares one number for each sample with a column of lists.
    fn has_each<T: Cell + PartialEq + std::fmt::Debug>(
        &self,
        name: &str,
        samples: &[Sample],
        field: fn(Sample) -> T,
    ) {
        let found: Vec<T> = samples.iter().copied().map(field).collect();
        assert_eq!(found, self.get::<Vec<T>>(name), "{name} in row {}", self.1);
    }
}

fn for_rows(file: &str, kinds: &[&str], check: impl Fn(Row)) {
    let table = Table::reference(&format!("reference/hcal/{file}.parquet"));
    let rows = (0..table.len()).filter(|&row| kinds.contains(&table.get::<String>("kind", row).as_str()));
    assert!(rows.map(|row| check(Row(&table, row))).count() > 0, "no rows of {kinds:?}");
}

fn n(value: impl Into<i64>) -> Option<i64> {
    Some(value.into())
}

fn cell_ids() {
    for_rows("ids", &["det"], |row| {
        let id = HcalId::from_raw(row.get("raw")).unwrap();
        row.has(&[
            ("canonical", n(id.raw())),
            ("subdet", n(id.subdetector() as u8)),
            ("zside", n(id.zside())),
            ("ieta", n(id.ieta())),
            ("iphi", n(id.iphi())),
            ("depth", n(id.depth())),
            ("hf_depth", n(id.first_anode().depth())),
            ("mask_depth", n(id.tower())),
            ("other_form", n(id.old_raw())),
            ("base_id", n(id.first_anode().raw())),
            ("second_anode_id", n(id.second_anode().raw())),
        ]);
        if let Some([subdetector, ieta, iphi, depth]) = row.get::<Option<[i32; 4]>>("ctor_args") {
            assert_eq!(HcalId::new(Subdetector::ALL[subdetector as usize - 1], ieta, iphi, depth), Some(id));
        }
    });
}

fn trigger_tower_ids() {
    for_rows("ids", &["trig_tower"], |row| {
        let id = TriggerTowerId::from_raw(row.get("raw")).unwrap();
        row.has(&[
            ("zside", n(id.zside())),
            ("ieta", n(id.ieta())),
            ("iphi", n(id.iphi())),
            ("depth", n(id.depth())),
            ("version", n(id.version())),
        ]);
        if let Some([ieta, iphi, depth, version]) = row.get::<Option<[i32; 4]>>("ctor_args") {
            assert_eq!(TriggerTowerId::new(ieta, iphi, depth, version), Some(id));
        }
    });
}

fn electronics_ids() {
    for_rows("ids", &["electronics"], |row| {
        let id = ElectronicsId::from_raw(row.get("raw"));
        row.has(&[
            ("is_vme", n(!id.is_utca())),
            ("is_utca", n(id.is_utca())),
            ("is_trigger_chain", n(id.is_trigger_chain())),
            ("subtype", id.subtype().and_then(n)),
            ("fiber_chan", n(id.fiber_channel())),
            ("fiber", n(id.fiber())),
            ("slb_chan", n(id.slb_channel())),
            ("slb_site", n(id.slb_site())),
            ("htr_chan", n(id.htr_channel().unwrap_or(0))),
            ("spigot", n(id.spigot())),
            ("dcc", n(id.dcc())),
            ("slot", n(id.slot())),
            ("top_bottom", id.is_top().and_then(n)),
            ("crate", n(id.crate_id())),
            ("linear_index", n(id.linear_index() as u32)),
            ("max_linear_index", n(ElectronicsId::MAX_LINEAR_INDEX as u32)),
        ]);
        let built = match row.get::<Option<Vec<u32>>>("ctor_args").as_deref() {
            None => id,
            Some(&[crate_id, slot, fiber, channel, 0]) => ElectronicsId::utca(crate_id, slot, fiber, channel),
            Some(&[crate_id, slot, fiber, channel, _]) => {
                ElectronicsId::utca(crate_id, slot, fiber, channel).in_trigger_chain()
            }
            Some(&[channel, fiber, spigot, dcc, crate_id, slot, top]) => {
                let precision = row.get::<String>("origin") == "ctor_vme";
                let make = if precision { ElectronicsId::vme } else { ElectronicsId::vme_trigger };
                make(dcc, spigot, fiber, channel).with_htr(crate_id, slot, top == 1)
            }
            Some(other) => panic!("no constructor takes {other:?}"),
        };
        assert_eq!(built, id);
    });
}

fn has_qie8_fields(row: &Row, samples: &[Sample]) {
    row.has_each("adc", samples, |sample| sample.adc);
    row.has_each("capid", samples, |sample| sample.capid);
    row.has_each("dv", samples, |sample| !sample.has(Sample::INVALID));
    row.has_each("er", samples, |sample| sample.has(Sample::ERROR));
    row.has_each("nominal_fc", samples, |sample| Qie8Sample::new(sample, 1, 0).nominal_fc());
}

fn qie8_samples() {
    for_rows("frames", &["qie8_sample"], |row| {
        let [word] = row.get("words");
        let sample = Qie8Sample(word);
        has_qie8_fields(&row, &[sample.decode()]);
        row.has(&[
            ("fiber", n(sample.fiber())),
            ("fiber_chan", n(sample.fiber_channel())),
            ("fiber_and_chan", n(sample.fiber_and_channel())),
        ]);
        if let Some([adc, capid, fiber, channel, valid, error]) = row.get::<Option<[u8; 6]>>("ctor_args") {
            let fields = Sample {
                adc,
                capid,
                marks: Sample::marks(false, error == 1, valid == 0),
                ..Sample::default()
            };
            assert_eq!(Qie8Sample::new(fields, fiber.into(), channel.into()), sample);
        }
    });
}

fn qie10_and_qie11_frames() {
    for_rows("frames", &["qie10", "qie11"], |row| {
        let (words, is_qie10) = (row.get::<Vec<u16>>("words"), row.get::<String>("kind") == "qie10");
        let header = ChannelHeader(words[0]);
        let encoding = if is_qie10 { Encoding::Qie10 } else { Encoding::of(header).unwrap() };
        let frame = Frame::new(encoding, &words, 0);
        let samples: Vec<_> = (0..frame.samples()).map(|i| frame.sample(i)).collect();
        row.has(&[
            ("flavor", n(header.flavor())),
            ("samples", n(samples.len() as u32)),
            ("presamples", frame.soi().map(|soi| soi as i64)),
            ("link_error", n(frame.flags() & flags::LINK_ERROR != 0)),
            ("mark_and_pass", n(frame.flags() & flags::MARK_AND_PASS != 0)),
        ]);
        row.has_each("adc", &samples, |sample| sample.adc);
        row.has_each("capid", &samples, |sample| sample.capid);
        row.has_each("tdc", &samples, |sample| sample.tdc);
        row.has_each("tdc_time", &samples, Sample::tdc_time);
        row.has_each("soi", &samples, |sample| sample.has(Sample::SOI));
        if is_qie10 {
            row.has_each("te_tdc", &samples, |sample| sample.trailing_tdc);
            row.has_each("ok", &samples, |sample| !sample.has(Sample::INVALID));
        } else {
            row.has(&[("capid_error", n(frame.flags() & flags::CAPID_ERROR != 0))]);
            row.has_each("sample_link_error", &samples, |sample| sample.has(Sample::ERROR));
        }
        if row.get::<String>("origin") == "well_formed" {
            let ((fiber, channel), mut written) = (header.fiber_and_channel(encoding), vec![0; words.len()]);
            frame::write(
                encoding,
                ElectronicsId::utca(0, 0, fiber, channel),
                frame.flags(),
                &samples,
                &mut written,
            );
            assert_eq!(written, words, "row {} written back", row.1);
        }
    });
}

fn flavor5_frames() {
    for_rows("frames", &["flavor5"], |row| {
        let words = row.get::<Vec<u16>>("words");
        let frame = Qie8Frame::new(Encoding::Qie8Packed, &words, 0);
        has_qie8_fields(&row, &Vec::from_iter((0..frame.samples()).map(|i| frame.sample(i))));
        let packed: Vec<_> = (0..frame.samples()).map(|i| frame.packed(i).0).collect();
        assert_eq!(packed, row.get::<Vec<u16>>("qie8_samples"));
    });
}

//! HCAL's stored digis, as far as a file has their fields, and the plots of their samples.

use arrow_array::cast::AsArray;
use hitforge::Metadata;
use hitforge_conditions::hcal::QieType;
use hitforge_kernels::hcal::frame::Encoding;
use hitforge_kernels::hcal::qie::Scale;
use hitforge_runtime::{Rows, numbers};

use crate::part::Part;
use crate::plot::{Axis, Plot, Series, Style};

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// 0 if there was no map.
    pub det_id: u32,
    pub electronics_id: Option<u32>,
    pub adc: &'a [u8],
    pub layout: Layout,
}

/// What the frames of one readout have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layout {
    /// The number of its [`Encoding`].
    encoding: u8,
    samples: usize,
    /// The sample of interest, or -1.
    soi: i16,
}

/// The frames of a collection. Without `adc` or `encoding` there are none.
pub fn of(digis: &Rows) -> impl Iterator<Item = Frame<'_>> {
    let lists = digis.fields.column_by_name("adc").and_then(|column| column.as_list_opt::<i32>());
    let codes = numbers::<u8>(lists.map(|lists| lists.values()), "adc").ok();
    let ends = lists.filter(|_| codes.is_some()).map_or(&[][..], |lists| lists.value_offsets());
    let [det_ids, electronics_ids] =
        ["detId", "electronicsId"].map(|name| digis.numbers(name).unwrap_or_default());
    let sois = digis.numbers("soi").unwrap_or_default();
    let rows = ends.windows(2).zip(digis.numbers("encoding").unwrap_or_default()).enumerate();
    rows.filter_map(move |(row, (ends, &encoding))| {
        let adc = codes?.get(ends[0] as usize..ends[1] as usize).filter(|adc| !adc.is_empty())?;
        Some(Frame {
            det_id: det_ids.get(row).copied().unwrap_or(0),
            electronics_id: electronics_ids.get(row).copied(),
            adc,
            layout: Layout { encoding, samples: adc.len(), soi: sois.get(row).copied().unwrap_or(-1) },
        })
    })
}

impl Frame<'_> {
    /// Its samples in units of the QIE's narrowest bin, which are linear in the charge.
    pub fn levels(&self) -> impl Iterator<Item = f64> {
        let scale = Scale::of(Encoding::from_code(self.layout.encoding));
        self.adc.iter().map(move |&adc| scale.bin(adc).centre.into())
    }
}

impl Layout {
    pub fn chip(self) -> &'static str {
        QieType::NAMES[usize::from(Encoding::from_code(self.encoding).qie_type())]
    }

    /// The same, with one encoding for each chip.
    pub fn by_chip(self) -> Self {
        let encoding = match Encoding::from_code(self.encoding).qie_type() {
            0 => Encoding::Qie8Packed,
            1 => Encoding::Qie10,
            _ => Encoding::Qie11He,
        };
        Self { encoding: encoding as u8, ..self }
    }

    /// A plot of a level for each sample, with a line at the sample of interest that the job took.
    pub fn plot(self, title: String, levels: &[f64], part: Part, metadata: &Metadata) -> Plot {
        let table = part.name().to_lowercase();
        let mut presets = metadata.configuration.values();
        let chosen =
            presets.find_map(|all| all.get("hcal")?.get(&table)?.get("sample_of_interest")?.as_integer());
        let soi = chosen.filter(|&soi| soi >= 0).unwrap_or(self.soi.into());
        let top = 1.25 * levels.iter().copied().fold(1.0, f64::max);
        let points = || (0..).map(f64::from).zip(levels.iter().copied());
        let marker = Series::new("Sample of interest", Style::Marker, [0.0, top].map(|y| (soi as f64, y)));
        let series = [Series::new("", Style::Line, points()), Series::new("", Style::Dots, points())];
        let x = Axis::counting("Sample");
        Plot::new(
            title,
            x,
            Axis::linear("Linearised ADC counts"),
            series.into_iter().chain((soi >= 0).then_some(marker)),
        )
    }
}

//! The ECAL group's own XML, which CMSSW's `Ecal…XMLTranslator` classes read and write.
//!
//! The root holds a header, and then a `cell` for each crystal, or a value for each part. The names are those of
//! `CondTools/Ecal/interface/XMLTags.h`, and the layout that of `src/DOMHelperFunctions.cc` and of the translators beside
//! it, in CMSSW 55ed5498ff47.

use std::collections::BTreeMap;
use std::fmt::Display;

use bytemuck::Pod;
use hitforge_kernels::ecal::{EcalId, Place};
use quick_xml::events::{BytesStart, Event};

use super::*;
use crate::error::invalid;
use crate::record::Erased;
use crate::{Field, Invalid, Record, Scalar, Table};

/// The element of the header by which a file is known for one of ours.
pub(crate) const SIGNATURE: &str = "<method>hitforge</method>";

const FLOATS: &str = "EcalFloatCondObjectContainer";
const PEDESTALS: &[&str] = &["mean_x12", "rms_x12", "mean_x6", "rms_x6", "mean_x1", "rms_x1"];
const SAMPLES: &[&str] = &[
    "sample_0",
    "sample_1",
    "sample_2",
    "sample_3",
    "sample_4",
    "sample_5",
    "sample_6",
    "sample_7",
    "sample_8",
    "sample_9",
    "sample_10",
    "sample_11",
];

const LAYOUTS: &[Layout] = &[
    Layout::crystals::<Pedestals, _, f32>("EcalPedestals", PEDESTALS),
    Layout::crystals::<GainRatios, _, f32>("EcalGainRatios", &["Gain12Over6", "Gain6Over1"]),
    Layout::crystals::<PulseShapes, _, f32>("EcalPulseShapes", SAMPLES),
    Layout::crystals::<Intercalibration, _, f32>(FLOATS, &["Value"]),
    Layout::crystals::<TimeCalibration, _, f32>(FLOATS, &["Value"]),
    Layout::crystals::<TimeCalibrationCc, _, f32>(FLOATS, &["Value"]),
    Layout::crystals::<LaserAlpha, _, f32>(FLOATS, &["Value"]),
    Layout::crystals::<LaserReference, _, f32>(FLOATS, &["Value"]),
    Layout::crystals::<ChannelStatus, _, u16>("EcalChannelStatus", &["ChannelStatusCode"]),
    Layout::parts::<AdcToGev>("EcalADCToGeVConstant"),
    Layout::parts::<TimeOffset>("EcalTimeOffsetConstant"),
    Layout::parts::<TimeOffsetCc>("EcalTimeOffsetConstant"),
];

/// The constants of the crystals that a whole record's file leaves out. CMSSW writes no cell for a status of 0.
pub(crate) fn implied(kind: Kind) -> Option<Box<Erased>> {
    let sound = || Box::new(Table::uniform(0_u16, EcalId::all())) as Box<Erased>;
    (kind == Kind::of::<ChannelStatus>()).then(sound)
}

/// How the XML holds one record.
pub(crate) struct Layout {
    kind: Kind,
    root: &'static str,
    /// The elements of a crystal's or the parts' numbers, in the order that those have in memory.
    members: &'static [&'static str],
    read: fn(&Self, &mut Reader) -> Result<Box<Erased>, Invalid>,
    /// What follows the header.
    write: fn(&Self, &Erased) -> String,
}

impl Layout {
    pub fn of(kind: Kind) -> Option<&'static Self> {
        LAYOUTS.iter().find(|layout| layout.kind == kind)
    }

    /// A record with constants `V` for each crystal, which are made of numbers `T`.
    const fn crystals<R, V, T>(root: &'static str, members: &'static [&'static str]) -> Self
    where
        R: Record<Data = Table<EcalId, V>>,
        V: Pod + Send + Sync,
        T: Scalar + Display,
    {
        assert!(members.len() * size_of::<T>() == size_of::<V>());
        Self {
            kind: Kind::of::<R>(),
            root,
            members,
            read: |layout, reader| match reader.cells::<V, T>(layout.members)? {
                table if table.is_empty() && implied(layout.kind).is_none() => {
                    Err(invalid!("it has no <cell>"))
                }
                table => Ok(Box::new(table)),
            },
            write: |layout, data| {
                let cell = |(crystal, values): (EcalId, &V)| {
                    let place = match crystal.place() {
                        Place::Barrel { ieta, iphi } => format!(r#"iEta="{ieta}" iPhi="{iphi}""#),
                        Place::Endcap { ix, iy, iz } => format!(r#"ix="{ix}" iy="{iy}" zside="{iz}""#),
                    };
                    let numbers: &[T] = bytemuck::cast_slice(std::slice::from_ref(values));
                    format!("  <cell {place}>\n{}  </cell>\n", layout.elements("    ", numbers))
                };
                of_record::<R>(data).iter().map(cell).collect()
            },
        }
    }

    const fn parts<R: Record<Data = Table<Part, f32>>>(root: &'static str) -> Self {
        Self {
            kind: Kind::of::<R>(),
            root,
            members: &["BarrelValue", "EndcapValue"],
            read: |layout, reader| {
                Ok(Box::new(Table::of_parts(reader.members::<[f32; 2], f32>(layout.members)?)))
            },
            write: |layout, data| layout.elements("  ", &of_record::<R>(data).parts()),
        }
    }

    fn elements(&self, indent: &str, numbers: &[impl Display]) -> String {
        let element = |(name, number)| format!("{indent}<{name}>{number}</{name}>\n");
        self.members.iter().zip(numbers).map(element).collect()
    }

    /// A whole file. CMSSW needs all six elements of the header.
    pub fn write(&self, data: &Erased, since: u32) -> String {
        let (root, version) = (self.root, env!("CARGO_PKG_VERSION"));
        let header = format!(
            "  <EcalCondHeader>\n    {SIGNATURE}\n    <version>{version}</version>\n    <datasource></datasource>\n    \
             <since>{since}</since>\n    <tag></tag>\n    <date></date>\n  </EcalCondHeader>\n"
        );
        format!("<{root}>\n{header}{}</{root}>\n", (self.write)(self, data))
    }

    pub fn read(&self, text: &str) -> Result<Box<Erased>, Invalid> {
        let mut reader = Reader { text, events: quick_xml::Reader::from_str(text) };
        reader.events.config_mut().expand_empty_elements = true;
        let root = reader.child()?.ok_or_else(|| invalid!("it has no root element"))?;
        let name = root.name().0;
        // CMSSW takes a root of any name. Where a file needs no cell, only that name tells what it is.
        let is_of_another = LAYOUTS.iter().any(|other| other.root == name);
        if name != self.root && (is_of_another || implied(self.kind).is_some()) {
            return Err(reader.invalid(format!("it holds <{name:.40}>, and this record is <{}>", self.root)));
        }
        let data = (self.read)(self, &mut reader)?;
        loop {
            match reader.next()? {
                Event::Eof => return Ok(data),
                Event::Start(_) => return Err(reader.invalid("there is more after the root; give one table")),
                _ => {}
            }
        }
    }
}

fn of_record<R: Record>(data: &Erased) -> &R::Data {
    data.downcast_ref().expect("the layout is that of the record")
}

struct Reader<'a> {
    text: &'a str,
    events: quick_xml::Reader<&'a [u8]>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, Invalid> {
        self.events.read_event().map_err(|error| self.invalid(error))
    }

    /// Enters the next child of the open element, or leaves that at its end.
    fn child(&mut self) -> Result<Option<BytesStart<'a>>, Invalid> {
        loop {
            match self.next()? {
                Event::Start(start) => return Ok(Some(start)),
                Event::End(_) => return Ok(None),
                Event::Eof => return Err(self.invalid("the file ends before its elements are closed")),
                _ => {}
            }
        }
    }

    /// Leaves an element, and gives all that is in it.
    fn contents(&mut self, element: &BytesStart) -> Result<String, Invalid> {
        let text = self.events.read_text(element.name()).map_err(|error| self.invalid(error))?;
        Ok(text.trim().to_owned())
    }

    fn number<T: Field>(&self, name: &str, text: &str) -> Result<T, Invalid> {
        T::parse(text)
            .ok_or_else(|| self.invalid(format!("{name} is \"{text:.40}\", but should be {}", T::expected())))
    }

    /// Leaves the open element, and gives the numbers in those of its children that have these names.
    fn members<V: Pod, T: Scalar>(&mut self, names: &[&str]) -> Result<V, Invalid> {
        let mut numbers = vec![None; names.len()];
        while let Some(child) = self.child()? {
            let (name, text) = (child.name().0, self.contents(&child)?);
            if let Some(place) = names.iter().position(|own| *own == name)
                && numbers[place].replace(self.number::<T>(name, &text)?).is_some()
            {
                return Err(self.invalid(format!("<{name}> comes twice")));
            }
        }
        let given = |(number, name): (Option<T>, _)| {
            number.ok_or_else(|| self.invalid(format!("<{name}> is missing")))
        };
        let numbers = numbers.into_iter().zip(names).map(given).collect::<Result<Vec<_>, _>>()?;
        Ok(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&numbers)))
    }

    /// Leaves the root, and gives its crystals. One may be repeated only with the same constants.
    fn cells<V: Pod, T: Scalar>(&mut self, names: &[&str]) -> Result<Table<EcalId, V>, Invalid> {
        let mut cells = BTreeMap::new();
        while let Some(child) = self.child()? {
            match child.name().0 {
                "EcalCondHeader" => drop(self.contents(&child)?),
                "cell" => {
                    let crystal = self.crystal(&child)?;
                    let values: V = self.members::<V, T>(names)?;
                    let (_, first) = cells.entry(crystal.raw()).or_insert((crystal, values));
                    if bytemuck::bytes_of(first) != bytemuck::bytes_of(&values) {
                        return Err(self.invalid(format!("{crystal} already has other values")));
                    }
                }
                other => {
                    return Err(self.invalid(format!("there is <{other:.40}> where this record has <cell>")));
                }
            }
        }
        Ok(cells.into_values().collect())
    }

    fn crystal(&self, cell: &BytesStart) -> Result<EcalId, Invalid> {
        let coordinate = |name| match cell.try_get_attribute(name).map_err(|error| self.invalid(error))? {
            Some(attribute) => self.number(name, attribute.value.trim()),
            None => Ok(0),
        };
        let crystal = match coordinate("iEta")? {
            0 => EcalId::endcap(coordinate("ix")?, coordinate("iy")?, coordinate("zside")?),
            ieta => EcalId::barrel(ieta, coordinate("iPhi")?),
        };
        crystal
            .ok_or_else(|| self.invalid("this <cell> is no crystal; give iEta and iPhi, or ix, iy and zside"))
    }

    fn invalid(&self, cause: impl Display) -> Invalid {
        let read = &self.text.as_bytes()[..self.text.len() - self.events.get_ref().len()];
        Invalid::at(1 + read.iter().filter(|&&byte| byte == b'\n').count(), cause)
    }
}

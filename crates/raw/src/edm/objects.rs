//! The classes of CMSSW that make a RAW event, as ROOT serialises them in EDM and streamer files.
//!
//! Their members are those of `DataFormats/Provenance` and `DataFormats/FEDRawData` in francescobrivio/BeamSpot
//! 55ed5498ff47, and of real files from CMSSW 4_2 to 13_1.

use crate::EventId;
use crate::batch::PendingEvent;
use crate::error::{Result, malformed};
use crate::root::object::{Cursor, last_object, object, version};

/// Decodes the members of an `edm::EventAuxiliary`.
pub(crate) fn event_id(members: &mut Cursor<'_>) -> Result<EventId> {
    object(members)?; // processHistoryID_
    let mut numbers = object(members)?.members;
    object(members)?; // processGUID_
    let time = timestamp(members)?;
    let old_lumi = members.u32()?;
    let is_real = members.u8()? != 0;
    let trigger_type = u8::try_from(members.i32()?).unwrap_or(0);
    let bunch_crossing = u16::try_from(members.i32()?).unwrap_or(0);

    let run = numbers.u32()?;
    let (lumi, event) = match numbers.remaining() {
        12 => (numbers.u32()?, numbers.u64()?),
        8 => (numbers.u32()?, numbers.u32()?.into()),
        4 => (old_lumi, numbers.u32()?.into()),
        _ => return Err(malformed!("an edm::EventID has an unknown layout")),
    };
    Ok(EventId { bunch_crossing, time, is_real, trigger_type, ..EventId::new(run, lumi, event) })
}

/// Decodes the members of an `edm::LuminosityBlockAuxiliary`: its run and block, and when that began.
pub(super) fn lumi_start(members: &mut Cursor<'_>) -> Result<([u32; 2], Option<u64>)> {
    object(members)?; // processHistoryID_
    let mut numbers = object(members)?.members;
    Ok(([numbers.u32()?, numbers.u32()?], timestamp(members)?))
}

/// Takes an `edm::Timestamp`, which is 0 if it is unknown.
fn timestamp(cursor: &mut Cursor<'_>) -> Result<Option<u64>> {
    let mut halves = object(cursor)?.members;
    let time = u64::from(halves.u32()?) | u64::from(halves.u32()?) << 32;
    Ok((time != 0).then_some(time))
}

/// The bunch spacing in an `edm::Wrapper<int>` or in its member `obj`, either of which ends with the number. That is 0
/// if the product is absent.
pub(crate) fn bunch_spacing(cursor: &mut Cursor<'_>) -> Result<Option<u16>> {
    cursor.skip(cursor.remaining().saturating_sub(size_of::<i32>()))?;
    let spacing = cursor.i32()?;
    Ok((spacing > 0).then(|| spacing.try_into().unwrap_or(u16::MAX)))
}

/// Adds the fragments in the members of an `edm::Wrapper<FEDRawDataCollection>`.
pub(crate) fn wrapper(members: &mut Cursor<'_>, event: &mut PendingEvent<'_>) -> Result<()> {
    collection_members(&mut last_object(members)?.members, event)
}

pub(super) fn collection(cursor: &mut Cursor<'_>, event: &mut PendingEvent<'_>) -> Result<()> {
    collection_members(&mut object(cursor)?.members, event)
}

/// Its one member is a vector, indexed by FED id, of `FEDRawData`, whose one member is a vector of bytes.
fn collection_members(members: &mut Cursor<'_>, event: &mut PendingEvent<'_>) -> Result<()> {
    let vector = last_object(members)?;
    let mut elements = vector.members;
    if vector.member_wise {
        version(&mut elements)?;
        let slots = elements.u32()? as usize;
        let found = if slots == 0 { 0 } else { column(&mut elements, event)? };
        if found != slots {
            return Err(malformed!("a FEDRawDataCollection of {slots} FEDs holds {found}"));
        }
    } else {
        for fed in 0..elements.u32()? as usize {
            let mut bytes = object(&mut object(&mut elements)?.members)?.members;
            fragment(&mut bytes, fed, event)?;
        }
    }
    Ok(())
}

/// Adds the fragments in the byte vectors of all FEDs, stored one after the other, and returns their number.
pub(super) fn column(cursor: &mut Cursor<'_>, event: &mut PendingEvent<'_>) -> Result<usize> {
    let mut vectors = object(cursor)?.members;
    let mut fed = 0;
    while !vectors.at_end() {
        fragment(&mut vectors, fed, event)?;
        fed += 1;
    }
    Ok(fed)
}

fn fragment(cursor: &mut Cursor<'_>, fed: usize, event: &mut PendingEvent<'_>) -> Result<()> {
    let size = cursor.u32()? as usize;
    event.push_fed(fed, cursor.bytes(size)?);
    Ok(())
}

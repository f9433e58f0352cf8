//! One FED's words in one event as text, with the header and the trailer decoded and each fault beside its word.

use hitforge_kernels::fault::Fault;
use hitforge_kernels::fed::{FedId, Header, Trailer};
use hitforge_raw::{Batch, crc16, subdetector_of};

use super::checks::{Checked, Found};
use super::kind::{Kind, throttle_state};

/// What the event with the index `event` has of a FED: its fragment, and what was dropped for its framing.
pub(super) fn text(batch: &Batch, event: usize, checked: &Checked, fed: FedId) -> String {
    let Checked { id, whereabouts, .. } = checked;
    let mut lines =
        vec![format!("Event {id}, entry {} of {}", whereabouts.entry, whereabouts.path.display())];
    if whereabouts.fails_checksum {
        lines.push(format!("{}: {}", name(Kind::EVENT_CHECKSUM), Kind::EVENT_CHECKSUM.cause));
    }
    let titles = lines.len();
    if let Some(&fragment) = batch.event_fragments(event).iter().find(|own| own.fed == fed.get()) {
        let words = fragment.words(batch.words());
        let faults = checked.faults.iter().filter(|own| own.is_in_fragment && own.fed == Some(fed.get()));
        let title = format!("FED {fed} ({})", subdetector_of(fed.get(), words));
        lines.extend(listing(&title, words, whereabouts.offset_of(fragment), faults.collect()));
    }
    for &damage in batch.damage().iter().filter(|own| own.event as usize == event && own.fed == Some(fed)) {
        let title = format!("FED {fed}, dropped ({})", name(Fault::from(damage).kind.into()));
        match whereabouts.dropped(batch, damage) {
            Some(words) => {
                lines.extend(listing(&title, words, whereabouts.offset_of_damage(damage), Vec::new()))
            }
            None => lines.push(title),
        }
    }
    if lines.len() == titles {
        lines.push(format!("FED {fed} is not in this event"));
    }
    lines.join("\n")
}

/// `words` must not be empty.
fn listing(title: &str, words: &[u64], offset: Option<u64>, mut faults: Vec<&Found>) -> Vec<String> {
    let place = offset.map(|offset| format!(", from byte {offset} of the file")).unwrap_or_default();
    let mut lines = vec![
        format!("{title}: {} words{place}", words.len()),
        format!("Header: {}", header(Header(words[0]))),
        format!("Trailer: {}", trailer(words)),
        format!("{:>7}{:>9}  Value", "Word", "Byte"),
    ];
    // A fault of what should follow the last word stands beside that.
    let word_of = |fault: &Found| (fault.byte as usize / 8).min(words.len() - 1);
    faults.sort_by_key(|fault| fault.byte);
    let mut faults = faults.into_iter().peekable();
    for (index, word) in words.iter().enumerate() {
        let own = std::iter::from_fn(|| faults.next_if(|fault| word_of(fault) == index));
        let remarks: String = own.map(|fault| format!("  <- {}", name(fault.kind))).collect();
        lines.push(format!("{index:>7}{:>9}  {word:016x}{remarks}", 8 * index));
    }
    lines
}

fn name(kind: Kind) -> String {
    format!("{}: {} {}", kind.severity.name(), kind.detector.name(), kind.name)
}

fn header(header: Header) -> String {
    let fields = format!(
        "source id {}, Level-1 id {}, bunch crossing {}, trigger type {}, version {}",
        header.source_id(),
        header.l1_id(),
        header.bunch_crossing(),
        header.trigger_type(),
        header.version()
    );
    fields
        + &remarks([
            (header.more_headers(), "more headers follow"),
            (!header.is_marked(), "NO HEADER'S MARKER"),
        ])
}

fn trailer(words: &[u64]) -> String {
    let trailer = Trailer(words[words.len() - 1]);
    let verdict = match crc16(words) {
        right if right == trailer.crc() => "right".to_owned(),
        right => format!("the words give {right:#06x}"),
    };
    let state = trailer.throttle_state();
    let fields = format!(
        "length {}, CRC-16 {:#06x} ({verdict}), TTS state {state} ({}), status {}",
        trailer.length(),
        trailer.crc(),
        throttle_state(state).0,
        trailer.status()
    );
    let flags = [
        (trailer.crc_modified(), "the link replaced a wrong CRC"),
        (trailer.slink_error(), "transmission error"),
        (trailer.wrong_source_id(), "unexpected source id"),
        (trailer.more_trailers(), "more trailers"),
        (!trailer.is_marked(), "NO TRAILER'S MARKER"),
    ];
    fields + &remarks(flags)
}

fn remarks<const N: usize>(flags: [(bool, &str); N]) -> String {
    flags.into_iter().filter(|&(is_set, _)| is_set).map(|(_, remark)| format!(", {remark}")).collect()
}

//! The channels that are out of line with their peers: hot, dead, noisy or stuck.
//!
//! The peers of a calorimeter's channel are its ring round the beam, and those of a strip module its layer. A test stand
//! or a local run reads only some slices of a ring, so the others do not count towards what is usual.

use std::collections::BTreeMap;

use super::calorimeter::{Calorimeter, Hits, threshold_gev};
use super::digis::{Digis, Readings};
use super::strips::Strips;
use crate::page::Page;
use crate::part::{Channel, Part};
use crate::plot::{Colours, Plot, maps, short};
use crate::spread::Spread;

/// A hot channel has at least this many times the usual count.
const HOT_FACTOR: f64 = 10.0;
/// A count is believed to be no chance if its Poisson probability is below e to the minus this, about 1e-7.
const SURPRISE: f64 = 16.0;
/// A noisy channel has at least this many times the width that the given share of its peers stay below. That is near
/// their median for mere noise, and far above it where pile-up makes the widths scatter.
const NOISY_FACTOR: f64 = 2.5;
const NOISY_PERCENTILE: usize = 85;
/// The fewest events that must make up the width of a noisy channel. With fewer, it had some pulses.
const NOISY_EVENTS: f64 = 5.0;
/// The fewest peers that noise is judged by, and the fewest events that each of them needs.
const NOISE_PEERS: usize = 8;
const NOISE_EVENTS: u64 = 16;
/// The frames with one code, and the hits with one energy, that make a channel stuck.
const STUCK_FRAMES: u64 = 16;
const STUCK_HITS: u64 = 64;
/// The channels of each kind that are listed for each part.
const LISTED: usize = 20;

/// The counts of some peers.
struct Peers {
    median: f64,
    /// The mean, with the highest counts cut down so that hot channels do not hide each other.
    usual: f64,
}

impl Peers {
    fn of(counts: impl Iterator<Item = u64>) -> Self {
        let mut counts: Vec<_> = counts.collect();
        counts.sort_unstable();
        let cap = 2 * counts[counts.len() * 9 / 10] + 3;
        let sum: u64 = counts.iter().map(|&count| count.min(cap)).sum();
        Self { median: counts[counts.len() / 2] as f64, usual: sum as f64 / counts.len() as f64 }
    }

    /// By Chernoff's bound on the tail of a Poisson distribution.
    fn is_hot(&self, count: u64) -> bool {
        let count = count as f64;
        count > HOT_FACTOR * self.usual && count * (count / self.usual).ln() - count + self.usual > SURPRISE
    }

    /// Whether it would be no chance to have no hits.
    fn can_tell_dead(&self) -> bool {
        self.median > SURPRISE
    }
}

/// A channel's values without signal, and the number of events that they are from.
#[derive(Clone, Copy)]
struct Noise(Spread, u64);

impl Noise {
    fn width(self) -> Option<f64> {
        self.0.width().filter(|_| self.1 >= NOISE_EVENTS && !self.0.is_constant())
    }
}

/// The widths of some peers.
struct UsualNoise {
    median: f64,
    high: f64,
    unit: &'static str,
}

impl UsualNoise {
    fn of(peers: impl Iterator<Item = Noise>, unit: &'static str) -> Option<Self> {
        let mut widths: Vec<_> = peers.filter_map(Noise::width).collect();
        widths.sort_unstable_by(f64::total_cmp);
        let percentile = |percent: usize| widths[widths.len() * percent / 100];
        (widths.len() >= NOISE_PEERS).then(|| Self {
            median: percentile(50),
            high: percentile(NOISY_PERCENTILE),
            unit,
        })
    }

    fn judge(&self, noise @ Noise(spread, events): Noise) -> Option<Finding> {
        let contributing_events = spread.contributors() * events as f64 / spread.count as f64;
        let width = noise
            .width()
            .filter(|&own| own > NOISY_FACTOR * self.high && contributing_events >= NOISY_EVENTS)?;
        let [own, peers] = [width, self.median].map(|width| format!("{width:.3} {}", self.unit));
        let size = width / self.median;
        Some(Finding {
            kind: Kind::Noisy,
            size,
            cells: [format!("Noisy: {size:.1} times the usual"), own, peers],
        })
    }
}

/// In the order of the map's colours.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Dead,
    Stuck,
    Noisy,
    Hot,
}

impl Kind {
    const NAMES: [&str; 4] = ["Dead", "Stuck", "Noisy", "Hot"];
    /// In the order of the tables.
    const ALL: [Self; 4] = [Self::Hot, Self::Dead, Self::Noisy, Self::Stuck];
}

struct Finding {
    kind: Kind,
    /// The larger ones of a kind are listed first.
    size: f64,
    /// What was found, the channel's own value, and that of its peers.
    cells: [String; 3],
}

impl Finding {
    fn of_count(kind: Kind, remark: &str, count: u64, peers: &Peers) -> Self {
        Self { kind, size: count as f64, cells: [remark.into(), count.to_string(), short(peers.usual)] }
    }

    fn of_stuck_digis(readings: &Readings) -> Option<Self> {
        let code = readings.only_code().filter(|_| readings.frames >= STUCK_FRAMES)?;
        Some(Self::stuck(format!("{code} ADC counts"), readings.frames))
    }

    fn stuck(reading: String, count: u64) -> Self {
        Self {
            kind: Kind::Stuck,
            size: 0.0,
            cells: [format!("Always reads {reading}"), count.to_string(), "–".into()],
        }
    }
}

struct Member {
    index: usize,
    channel: Channel,
    hits: Hits,
    readings: Readings,
    /// Whether its slice was read out.
    is_read: bool,
}

/// What is usual for the counts of some members of a ring.
struct UsualCounts {
    all: Peers,
    above: Peers,
}

impl UsualCounts {
    fn of<'a>(members: impl Iterator<Item = &'a Member> + Clone) -> Self {
        Self {
            all: Peers::of(members.clone().map(|own| own.hits.count())),
            above: Peers::of(members.map(|own| own.hits.above)),
        }
    }
}

impl Member {
    fn noise_of_hits(&self) -> Noise {
        Noise(self.hits.noise, self.hits.noise.count)
    }

    fn noise_of_digis(&self) -> Noise {
        Noise(self.readings.pedestal, self.readings.frames)
    }

    /// Whether it would be found if it were stuck.
    fn can_tell_stuck(&self) -> bool {
        self.readings.frames >= STUCK_FRAMES || self.hits.noise.count >= STUCK_HITS
    }

    fn stuck(&self) -> Option<Finding> {
        let Self { hits, readings, .. } = self;
        if readings.frames > 0 {
            return Finding::of_stuck_digis(readings);
        }
        let is_stuck = self.can_tell_stuck() && hits.noise.count == hits.count() && hits.noise.is_constant();
        let energy = hits.noise.mean().filter(|_| is_stuck)?;
        Some(Finding::stuck(format!("{} GeV", short(energy)), hits.count()))
    }

    fn hot(&self, part: Part, usual: &UsualCounts) -> Option<Finding> {
        if usual.above.is_hot(self.hits.above) {
            let remark = format!("Hot above {} GeV", threshold_gev(part));
            return Some(Finding::of_count(Kind::Hot, &remark, self.hits.above, &usual.above));
        }
        let count = self.hits.count();
        usual.all.is_hot(count).then(|| Finding::of_count(Kind::Hot, "Hot", count, &usual.all))
    }

    fn dead(&self, peers: &Peers) -> Option<Finding> {
        let is_flagged = self.hits.unmeasured > 0;
        let remark = if is_flagged { "Flagged as dead or recovered" } else { "Dead" };
        let is_dead = self.hits.count() == 0 && (is_flagged || peers.can_tell_dead());
        is_dead.then(|| Finding::of_count(Kind::Dead, remark, 0, peers))
    }
}

/// The outliers of one part, with their names, by dense index or detector id.
#[derive(Default)]
struct Outliers {
    found: BTreeMap<usize, (String, Finding)>,
    /// Those that have only an electronics id.
    unmapped: Vec<(String, Finding)>,
    /// For each [`Kind`], whether the file has enough to find any.
    can_tell: [bool; 4],
    /// The channels whose peers have so many hits that they would be found if they were dead.
    judged: usize,
}

impl Outliers {
    fn of_calorimeter(part: Part, totals: &Calorimeter, digis: &Digis) -> Self {
        let channels = part.channels();
        // One channel alone does not show that its slice was read: it may be the only one that is hot.
        let mut with_hits = BTreeMap::<_, usize>::new();
        for (index, channel) in &channels {
            *with_hits.entry(channel.slice()).or_default() += usize::from(totals.channel(*index).count() > 0);
        }
        let mut rings = BTreeMap::<_, Vec<_>>::new();
        for (index, channel) in channels {
            let is_read = with_hits[&channel.slice()] > 1;
            let member = Member {
                index,
                channel,
                hits: totals.channel(index),
                readings: digis.channel(index),
                is_read,
            };
            rings.entry(channel.ring()).or_default().push(member);
        }
        let mut outliers = Self::default();
        rings.values().for_each(|ring| outliers.judge(part, ring));
        for (id, readings) in digis.unmapped() {
            outliers.can_tell[Kind::Stuck as usize] |= readings.frames >= STUCK_FRAMES;
            outliers
                .unmapped
                .extend(Finding::of_stuck_digis(readings).map(|finding| (id.to_string(), finding)));
        }
        outliers
    }

    fn judge(&mut self, part: Part, ring: &[Member]) {
        let whole = UsualCounts::of(ring.iter());
        let read = ring.iter().filter(|own| own.is_read);
        let read = read.clone().next().map(|_| UsualCounts::of(read));
        let of_hits = UsualNoise::of(ring.iter().map(Member::noise_of_hits), "GeV");
        let of_digis = UsualNoise::of(ring.iter().map(Member::noise_of_digis), "ADC counts");
        self.judged += if whole.all.can_tell_dead() { ring.len() } else { 0 };
        self.can_tell[Kind::Hot as usize] |= ring.iter().any(|own| own.hits.count() > 0);
        self.can_tell[Kind::Dead as usize] |= whole.all.can_tell_dead();
        self.can_tell[Kind::Noisy as usize] |= of_hits.is_some() || of_digis.is_some();
        self.can_tell[Kind::Stuck as usize] |= ring.iter().any(Member::can_tell_stuck);
        for member in ring {
            let finding = member
                .stuck()
                .or_else(|| member.hot(part, read.as_ref().filter(|_| member.is_read).unwrap_or(&whole)))
                .or_else(|| member.dead(&whole.all))
                .or_else(|| of_digis.as_ref()?.judge(member.noise_of_digis()))
                .or_else(|| of_hits.as_ref()?.judge(member.noise_of_hits()));
            self.found.extend(finding.map(|finding| (member.index, (member.channel.to_string(), finding))));
        }
    }

    fn of_strips(strips: &Strips) -> Self {
        let mut outliers = Self::default();
        for (layer, clusters) in &strips.layers {
            let peers = Peers::of(clusters.modules.values().copied());
            for (&module, &count) in clusters.modules.iter().filter(|&(_, &count)| peers.is_hot(count)) {
                let finding = Finding::of_count(Kind::Hot, "Hot", count, &peers);
                outliers.found.insert(module as usize, (format!("{layer} module {module}"), finding));
            }
        }
        outliers
    }

    fn of_kind(&self, kind: Kind) -> Vec<&(String, Finding)> {
        self.found.values().chain(&self.unmapped).filter(|(_, finding)| finding.kind == kind).collect()
    }

    /// How many there are of a kind, or a dash if none could have been found.
    fn count(&self, kind: Kind) -> String {
        match self.of_kind(kind).len() {
            0 if !self.can_tell[kind as usize] => "–".into(),
            count => count.to_string(),
        }
    }

    /// The worst channels of each kind.
    fn rows(&self) -> impl Iterator<Item = [String; 4]> {
        let listed = Kind::ALL.into_iter().flat_map(|kind| {
            let mut own = self.of_kind(kind);
            own.sort_by(|(_, a), (_, b)| b.size.total_cmp(&a.size));
            own.into_iter().take(LISTED)
        });
        listed.map(|(name, Finding { cells: [remark, own, peers], .. })| {
            [name, remark, own, peers].map(String::clone)
        })
    }

    fn maps(&self, part: Part) -> Vec<Plot> {
        maps(part, "odd channels", Colours::Named(&Kind::NAMES), |index| {
            self.found.get(&index).map(|(_, finding)| f64::from(finding.kind as u8))
        })
    }
}

pub fn draw(
    page: &mut Page,
    hits: &BTreeMap<Part, Calorimeter>,
    digis: &BTreeMap<Part, Digis>,
    strips: &Strips,
) {
    page.section("Odd channels");
    page.text(&format!(
        "A hot channel has {HOT_FACTOR} times the hits of the others in its ring or layer, beyond chance. A dead one has \
         no measured hit, and is either flagged or in a ring whose median is above {SURPRISE}; with few events, most \
         rings are not. A noisy one has {NOISY_FACTOR} times the noise of most of its ring, and a stuck one always reads \
         the same. Up to {LISTED} of each kind are listed for each part. A dash means too little data to tell."
    ));
    let (no_hits, no_digis) = Default::default();
    let parts = Part::ALL.into_iter().filter(|part| hits.contains_key(part) || digis.contains_key(part));
    let outliers = |part| {
        let own = Outliers::of_calorimeter(
            part,
            hits.get(&part).unwrap_or(&no_hits),
            digis.get(&part).unwrap_or(&no_digis),
        );
        (part, own)
    };
    let found: Vec<_> = parts.map(outliers).collect();
    let modules = (!strips.layers.is_empty()).then(|| Outliers::of_strips(strips));

    let counts = found.iter().map(|(part, own)| {
        let [hot, dead, noisy, stuck] = Kind::ALL.map(|kind| own.count(kind));
        [part.title().into(), hot, dead, noisy, stuck, own.judged.to_string()]
    });
    let hot_modules = |own: &Outliers| {
        ["Strip modules", &own.found.len().to_string(), "–", "–", "–", "–"].map(str::to_owned)
    };
    let head =
        ["Part", "Hot", "Dead", "Noisy", "Stuck", "Channels in rings with enough hits to tell dead ones"];
    page.table(head, counts.chain(modules.iter().map(hot_modules)));
    page.plots(found.iter().flat_map(|(part, own)| own.maps(*part)));
    let all = found.iter().map(|(_, own)| own).chain(&modules);
    page.table(
        ["Channel", "Finding", "Hits or noise", "Usual among its peers"],
        all.flat_map(Outliers::rows),
    );
}

//! Hot and dead channels: those whose count of hits is out of line with their peers'.
//!
//! The peers of a calorimeter's channel are its ring round the beam, and those of a strip module its layer.

use std::collections::BTreeMap;

use super::calorimeter::{Calorimeter, threshold_gev};
use super::strips::Strips;
use crate::page::Page;
use crate::part::Part;
use crate::plot::{Colours, Plot, maps, short};

/// A hot channel has at least this many times the usual count.
const HOT_FACTOR: f64 = 10.0;
/// A count is believed to be no chance if its Poisson probability is below e to the minus this, about 1e-7.
const SURPRISE: f64 = 16.0;
/// The channels of each kind that are listed for each part.
const LISTED: usize = 10;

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

struct Outlier {
    name: String,
    count: u64,
    usual: f64,
    remark: String,
}

/// The outliers of one part, by dense index or detector id.
#[derive(Default)]
struct Outliers {
    hot: BTreeMap<usize, Outlier>,
    dead: BTreeMap<usize, Outlier>,
    /// The channels whose peers have so many hits that they would be found if they were dead.
    judged: usize,
}

impl Outliers {
    fn of_calorimeter(part: Part, totals: &Calorimeter) -> Self {
        let mut rings = BTreeMap::<_, Vec<_>>::new();
        for (index, channel) in part.channels() {
            rings.entry(channel.ring()).or_default().push((index, channel, totals.channel(index)));
        }
        let mut found = Self::default();
        for ring in rings.values() {
            let all = Peers::of(ring.iter().map(|(.., hits)| hits.energy.count));
            let above = Peers::of(ring.iter().map(|(.., hits)| hits.above));
            found.judged += if all.can_tell_dead() { ring.len() } else { 0 };
            for &(index, channel, hits) in ring {
                let outlier =
                    |count, usual, remark| Outlier { name: channel.to_string(), count, usual, remark };
                if above.is_hot(hits.above) {
                    let remark = format!("Hot above {} GeV", threshold_gev(part));
                    found.hot.insert(index, outlier(hits.above, above.usual, remark));
                } else if all.is_hot(hits.energy.count) {
                    found.hot.insert(index, outlier(hits.energy.count, all.usual, "Hot".into()));
                } else if hits.energy.count == 0 && (hits.flagged > 0 || all.can_tell_dead()) {
                    let remark = if hits.flagged > 0 { "Flagged as dead or recovered" } else { "Dead" };
                    found.dead.insert(index, outlier(0, all.usual, remark.into()));
                }
            }
        }
        found
    }

    fn of_strips(strips: &Strips) -> Self {
        let mut found = Self::default();
        for (layer, clusters) in &strips.layers {
            let peers = Peers::of(clusters.modules.values().copied());
            for (&module, &count) in clusters.modules.iter().filter(|&(_, &count)| peers.is_hot(count)) {
                let name = format!("{layer} module {module}");
                found.hot.insert(
                    module as usize,
                    Outlier { name, count, usual: peers.usual, remark: "Hot".into() },
                );
            }
        }
        found
    }

    /// The hottest channels, and the first dead ones.
    fn rows(&self) -> impl Iterator<Item = [String; 4]> {
        let mut hot: Vec<_> = self.hot.values().collect();
        hot.sort_by_key(|outlier| std::cmp::Reverse(outlier.count));
        let listed = hot.into_iter().take(LISTED).chain(self.dead.values().take(LISTED));
        listed.map(|own| [own.name.clone(), own.remark.clone(), own.count.to_string(), short(own.usual)])
    }

    fn maps(&self, part: Part) -> Vec<Plot> {
        maps(part, "hot and dead channels", Colours::Signed("Dead (−1) or hot (+1)"), |index| {
            self.hot.get(&index).map(|_| 1.0).or(self.dead.get(&index).map(|_| -1.0))
        })
    }
}

pub fn draw(page: &mut Page, calorimeters: &BTreeMap<Part, Calorimeter>, strips: &Strips) {
    page.section("Hot and dead channels");
    page.text(&format!(
        "A hot channel has {HOT_FACTOR} times the hits of the others in its ring or layer, beyond chance. A dead one has \
         no measured hit, and is either flagged or in a ring whose median is above {SURPRISE}; with few events, most \
         rings are not. Up to {LISTED} of each kind are listed for each part."
    ));
    let found: Vec<_> =
        calorimeters.iter().map(|(&part, totals)| (part, Outliers::of_calorimeter(part, totals))).collect();
    let modules = (!strips.layers.is_empty()).then(|| Outliers::of_strips(strips));

    let counts = found.iter().map(|(part, own)| {
        [part.title().into(), own.hot.len().to_string(), own.dead.len().to_string(), own.judged.to_string()]
    });
    let hot_modules =
        |own: &Outliers| ["Strip modules".into(), own.hot.len().to_string(), "–".into(), "–".into()];
    let head = ["Part", "Hot", "Dead", "Channels in rings with enough hits"];
    page.table(head, counts.chain(modules.iter().map(hot_modules)));
    page.plots(found.iter().flat_map(|(part, own)| own.maps(*part)));
    let all = found.iter().map(|(_, own)| own).chain(&modules);
    page.table(["Channel", "Finding", "Hits", "Usual among its peers"], all.flat_map(Outliers::rows));
}

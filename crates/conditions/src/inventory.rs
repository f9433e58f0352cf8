//! What each source has, for `hitforge conditions list`.

use crate::layer::Layer;
use crate::prefetch::several_at_a_time;
use crate::{Kind, Mode, Result, Source};

/// Describes what each source offers, without reading any constants. With no sources, it describes
/// every record that hitforge knows.
pub fn inventory(sources: &[Source]) -> Result<Vec<String>> {
    let width = Kind::all().map(|kind| kind.name.len()).max().unwrap_or(0);
    if sources.is_empty() {
        let nominal = |kind: Kind| if kind.has_nominal() { "nominal" } else { "-" };
        return Ok(Kind::all()
            .map(|kind| format!("{:width$}  {:7}  {}", kind.name, nominal(kind), kind.about))
            .collect());
    }
    let offers = sources.iter().map(Source::open).collect::<Result<Vec<_>>>()?;
    let mut lines = Vec::new();
    for (index, (source, offer)) in sources.iter().zip(&offers).enumerate() {
        lines.push(source.to_string());
        lines.extend(offer.preset.iter().map(|preset| format!("  {:width$}  {preset}", "preset")));
        lines.extend(offer.global_tag.iter().map(|name| format!("  {:width$}  {name}", "global tag")));
        lines.extend(offer.is_patch.then(|| format!("  {:width$}  of the sources before it", "patch")));
        for (layer, intervals) in offer.layers.iter().zip(several_at_a_time(&offer.layers, Layer::describe)?)
        {
            let mut later = sources
                .iter()
                .zip(&offers)
                .skip(index + 1)
                .filter(|(later, offer)| later.mode_of(offer) == Mode::Replace);
            let winner = later.rfind(|(_, offer)| offer.layers.iter().any(|own| own.kind == layer.kind));
            let fate = winner.map(|(winner, _)| format!("; replaced by {winner}")).unwrap_or_default();
            lines.push(format!("  {:width$}  {intervals}{fate}", layer.kind.name));
        }
        lines.extend(offer.unused.iter().map(|tag| format!("  {:width$}  {tag}", "not used")));
    }
    Ok(lines)
}

//! What a job or a step did, as JSON.

use std::collections::BTreeMap;

use hitforge::Summary;
use hitforge::job::Outcome;
use hitforge::pedestals::{Flagged, Pedestals};
use serde_json::json;

/// The fields of `hitforge.Outcome`.
pub fn describe(outcome: &Outcome) -> String {
    fields(outcome).to_string()
}

/// The fields of `hitforge.PedestalOutcome`.
pub fn describe_pedestals(pedestals: &Pedestals) -> String {
    let channel = |Flagged { detector, det_id, channel, flaw, reason }: &Flagged| {
        json!({
            "detector": detector.name(),
            "det_id": det_id,
            "channel": channel,
            "flaw": flaw.to_string(),
            "reason": reason,
        })
    };
    let mut fields = fields(&pedestals.outcome);
    fields["records"] = json!(pedestals.records);
    fields["parts"] = json!(pedestals.parts);
    fields["flagged"] = pedestals.flagged.iter().map(channel).collect();
    fields["summary"] = pedestals.to_string().into();
    fields.to_string()
}

fn fields(outcome: &Outcome) -> serde_json::Value {
    let Outcome { summary, .. } = outcome;
    let warnings = [outcome.alerts.clone(), summary.alerts(), outcome.warnings.clone()].concat();
    json!({
        "events": summary.events,
        "collections": summary.collections.iter().cloned().collect::<BTreeMap<_, _>>(),
        "counts": counts(summary),
        "warnings": warnings,
        "metadata": outcome.metadata,
        "device": outcome.device,
        "threads": outcome.threads,
        "seconds": outcome.elapsed.as_secs_f64(),
        "_unused": outcome.unused,
        "summary": outcome.to_string(),
    })
}

/// The fields of each `hitforge.Count`.
pub fn counts(summary: &Summary) -> serde_json::Value {
    let count = |(kind, times): (&hitforge_kernels::fault::Kind, &u64)| {
        let about = kind.describe();
        json!({
            "detector": kind.origin().name(),
            "kind": about.name,
            "severity": format!("{:?}", about.severity).to_lowercase(),
            "times": times,
            "meaning": about.meaning,
        })
    };
    summary.counts.iter().map(count).collect()
}

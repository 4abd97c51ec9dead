//! One thing that the doctor has to say.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Warning,
    /// A job would fail.
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub status: Status,
    pub summary: String,
    pub details: Vec<String>,
    pub hint: Option<String>,
}

impl Finding {
    pub fn ok(topic: &'static str, summary: impl Into<String>) -> Self {
        Self { topic, status: Status::Ok, summary: summary.into(), details: vec![], hint: None }
    }

    pub fn warning(topic: &'static str, summary: impl Into<String>) -> Self {
        Self { status: Status::Warning, ..Self::ok(topic, summary) }
    }

    pub fn failed(topic: &'static str, summary: impl Into<String>) -> Self {
        Self { status: Status::Failed, ..Self::ok(topic, summary) }
    }

    pub fn hint(self, advice: impl Into<String>) -> Self {
        Self { hint: Some(advice.into()), ..self }
    }

    /// The finding about `culprits`, if there are any.
    pub fn about(self, culprits: impl IntoIterator<Item = impl ToString>) -> Option<Self> {
        let details: Vec<_> = culprits.into_iter().map(|culprit| culprit.to_string()).collect();
        (!details.is_empty()).then_some(Self { details, ..self })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
        };
        write!(f, "{status:7} {}: {}", self.topic, self.summary)?;
        let more = self.details.len().saturating_sub(SHOWN);
        let more = (more > 0).then(|| format!("and {more} more, which --json lists"));
        let hint = self.hint.as_ref().map(|advice| format!("hint: {advice}"));
        let mut lines = self.details.iter().take(SHOWN).chain(&more).chain(&hint);
        lines.try_for_each(|line| write!(f, "\n          {line}"))
    }
}

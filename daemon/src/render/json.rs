//! A report as JSON, within the same budget as its text.

use serde_json::{Value as Json, json};

use super::{BUDGET, fit, mask};
use crate::error::Error;
use crate::model::Report;

pub fn render(report: &Report, error: Option<&Error>, masked: bool) -> String {
    let mut json = json!(report);
    if let Some(error) = error {
        json["error"] = json!(error);
    }
    if masked {
        mask::json(&mut json);
    }
    loop {
        let text = json.to_string();
        if text.len() <= BUDGET {
            return text;
        }
        json["cut"] = true.into();
        shrink(&mut json);
    }
}

/// Takes about a third off the largest list or string.
fn shrink(json: &mut Json) {
    let size = |json: &Json| json.to_string().len();
    match json {
        Json::Object(fields) => fields.values_mut().max_by_key(|field| size(field)).map_or((), shrink),
        Json::Array(items) if items.len() > 1 => items.truncate(items.len() * 2 / 3),
        Json::Array(items) => items.iter_mut().for_each(shrink),
        Json::String(text) => *text = fit::clip(text, text.len() * 2 / 3),
        _ => {}
    }
}

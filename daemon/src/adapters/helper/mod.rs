//! Packs a helper's Python modules into one expression that a debugger can evaluate.

use crate::model::hex;

/// Each module may import the shared one and those before it.
pub fn loading_expression(modules: &[(&str, &str)]) -> String {
    let all = [&[("dapmcp_helper", include_str!("dapmcp_helper.py"))], modules].concat();
    // A JSON list of strings is also a Python one.
    let script = format!("{}\nload({})\n", include_str!("loader.py"), serde_json::json!(all));
    format!("__import__('builtins').exec(b''.fromhex('{}'), {{}})", hex(&script))
}

//! Patterns that users type. They match in time linear in the text, so none can hang.

use regex::{Regex, RegexBuilder};

const COMPILED_BYTES: usize = 1 << 20;

pub fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).size_limit(COMPILED_BYTES).build().map_err(|error| {
        let text = error.to_string();
        let cause =
            text.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        format!("The pattern `{pattern}` is not a valid regular expression: {cause}.")
    })
}

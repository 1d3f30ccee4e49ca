//! Numbers for people: three significant digits, in a unit that suits them.

/// Three significant digits, without dropping any before the point.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if !value.is_finite() {
        "–".to_owned()
    } else if size >= 99.95 || value.fract() == 0.0 {
        count(value.round() as i64)
    } else {
        let decimals = (2 - (size * 1.0005).log10().floor() as i32).clamp(1, 9) as usize;
        format!("{value:.decimals$}")
    }
}

/// A whole number with its thousands apart: `12,820`.
pub fn count(value: impl TryInto<i64>) -> String {
    let value = value.try_into().unwrap_or(i64::MAX);
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 kernel`, `1,323 kernels`, `2 launches`, `3 copies`.
pub fn counted(value: usize, noun: &str) -> String {
    let plural = match noun.strip_suffix('y') {
        _ if value == 1 => noun.to_owned(),
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if noun.ends_with("ch") || noun.ends_with(['s', 'x']) => format!("{noun}es"),
        _ => format!("{noun}s"),
    };
    format!("{} {plural}", count(value))
}

fn scaled(value: f64, units: &[&str]) -> String {
    let mut value = value;
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let digits = match value.abs() {
        size if unit == 0 || size >= 99.95 => number(value),
        size if size >= 9.995 => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    };
    format!("{digits} {}", units[unit])
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "µs", "ms", "s"])
}

pub fn bytes(value: f64) -> String {
    scaled(value, &["B", "kB", "MB", "GB", "TB"])
}

/// A fraction as a percentage. Only the whole reads as `100%`, and only nothing as `0%`.
pub fn percent(share: f64) -> String {
    let value = share * 100.0;
    match value.abs() {
        size if !size.is_finite() => "–".to_owned(),
        0.0 => "0%".to_owned(),
        size if size < 0.005 => "<0.01%".to_owned(),
        size if size < 0.995 => format!("{value:.2}%"),
        size if size < 9.95 => format!("{value:.1}%"),
        size if (99.5..100.0).contains(&size) => format!("{:.1}%", (value * 10.0).trunc() / 10.0),
        _ => format!("{value:.0}%"),
    }
}

/// Puts a plus before text that shows a positive `value`.
pub fn signed(value: f64, text: String) -> String {
    if value > 0.0 { format!("+{text}") } else { text }
}

/// Cuts `text` to `limit` characters, the last being an ellipsis.
pub fn ellipsis(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_pick_their_unit() {
        let written = [881.0, 999.6, 12_000.0, 463_064_000.0, 41_579_901_000.0, -1_500.0].map(duration);
        assert_eq!(written, ["881 ns", "1.00 µs", "12.0 µs", "463 ms", "41.6 s", "-1.50 µs"]);
    }

    #[test]
    fn shares_never_round_to_all_or_nothing() {
        let written = [0.0, 0.000_01, 0.0024, 0.0426, 0.8, 0.9999, 1.0].map(percent);
        assert_eq!(written, ["0%", "<0.01%", "0.24%", "4.3%", "80%", "99.9%", "100%"]);
    }

    #[test]
    fn nouns_agree_with_their_count() {
        assert_eq!(counted(1, "launch"), "1 launch");
        assert_eq!(counted(12_820, "launch"), "12,820 launches");
        assert_eq!(counted(2, "copy"), "2 copies");
        assert_eq!(counted(0, "replay"), "0 replays");
    }
}

//! Short forms of long names.

use crate::protocol::Cell;
use crate::units::format::ellipsis;

const LONGEST: usize = 64;

/// A kernel's name without its return type, namespaces, template arguments and parameters.
pub fn short_name(full: &str) -> String {
    let bare = full.trim_start_matches("void ").replace("(anonymous namespace)::", "");
    let stem = bare.split(['<', '(']).next().unwrap_or_default();
    let is_function = !stem.is_empty() && !stem.contains(' ');
    ellipsis(if is_function { stem.rsplit("::").next().unwrap_or(stem) } else { full }, LONGEST)
}

/// A host event's name, with a Python frame's directories left out.
pub fn short_host_name(full: &str) -> String {
    let file_end = full.find(".py(").unwrap_or(0);
    let file_start = full[..file_end].rfind(['/', '\\']).map_or(0, |slash| slash + 1);
    ellipsis(&full[file_start..], LONGEST)
}

pub fn kernel_cell(full: &str) -> Cell {
    Cell::Name { short: short_name(full), full: full.to_owned() }
}

pub fn host_cell(full: &str) -> Cell {
    Cell::Name { short: short_host_name(full), full: full.to_owned() }
}

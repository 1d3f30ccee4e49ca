//! The data of a one-file report. It takes the place of [`SLOT`] in the single-file app, where
//! `static/report.js` reads it. Only base64 and percent-encoded text go in, so nothing from a trace
//! can be taken for markup.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::import::recognise::{REPORT_MARK, REPORT_VERSION};
use crate::protocol::Params;

pub const SLOT: &str = "<!--data-->";
/// The page puts a download of this type into the app before it saves it.
pub const MIME: &str = "application/x-longpole-report";

pub enum Content<'a> {
    /// Gzip of the file.
    Packed(&'a [u8]),
    /// The page fetches the file from beside itself, by this number.
    Served(usize),
}

/// As `encodeURIComponent` does, and more.
fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'.' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// `files` have their names beside them. The app opens on `view`.
pub fn data<'a>(files: impl IntoIterator<Item = (&'a str, Content<'a>)>, view: &Params) -> String {
    let pairs: Vec<String> =
        view.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value))).collect();
    let mut html =
        format!(r#"{REPORT_MARK} content="{REPORT_VERSION}" data-fragment="{}">"#, pairs.join("&amp;"));
    for (name, content) in files {
        html += &format!("\n<script type=\"application/octet-stream\" data-file=\"{}\"", encoded(name));
        match content {
            Content::Packed(bytes) => {
                html.push('>');
                STANDARD.encode_string(bytes, &mut html);
            }
            Content::Served(number) => html += &format!(r#" data-served="{number}">"#),
        }
        html += "</script>";
    }
    html
}

/// The bytes that a file takes in a report, given those of its gzip.
pub fn size_of(packed: u64) -> u64 {
    packed.div_ceil(3) * 4
}

use crate::engine::{Extractor, View};

pub const VIEWS: &[View] = &[];
pub const EXTRACTS: &[Extractor] = &[];

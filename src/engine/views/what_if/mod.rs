use crate::engine::View;

pub const VIEWS: &[View] = &[];

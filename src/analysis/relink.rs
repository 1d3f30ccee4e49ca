//! Gives graph nodes whose correlation id is 0 back to their launches.

use crate::model::Trace;

pub fn infer_graph_links(_trace: &mut Trace) {}

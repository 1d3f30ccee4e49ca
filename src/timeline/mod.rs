//! Tracks, lanes and the zoom index. Knows no DOM.

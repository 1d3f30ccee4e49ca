//! Traces and reports, written for other tools and for colleagues.

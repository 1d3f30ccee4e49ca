//! Many ranks: collectives, clocks and stragglers.

//! Seeded programs run forward and written as traces. Shares no code with the analyses.

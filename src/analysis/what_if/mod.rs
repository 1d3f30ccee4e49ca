//! Times the dependency graph again with changed durations.

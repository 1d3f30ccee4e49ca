//! Two runs, like step against like step.

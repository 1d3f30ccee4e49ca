//! Everything that is wrong with a capture: the reader's warnings, and those that analysis finds.

use super::dependencies::Dependencies;
use super::links::Links;
use super::names::short_name;
use super::path::{Cause, WholePath};
use super::{Derived, Run};
use crate::model::{OpKind, Warning, WarningCode, Warnings};

pub struct Health(pub Warnings);

impl Derived for Health {
    fn derive(run: &Run) -> Self {
        let trace = &run.trace;
        let mut warnings = trace.warnings.clone();
        warnings.add_many(WarningCode::NoGpu, usize::from(trace.ops.is_empty()), || {
            "no kernels, copies or fills".to_owned()
        });
        for op in trace.ops.iter() {
            let example = || format!("{} at {}", short_name(&trace[op.name]), op.start);
            warnings.add_many(WarningCode::MissingLaunch, usize::from(op.launch.is_none()), example);
            warnings.add_many(WarningCode::OpaqueGraph, usize::from(op.kind == OpKind::Graph), example);
        }
        for event in run.get::<Links>().lost.iter().map(|&call| trace.call_event(call)) {
            warnings
                .add(WarningCode::MissingKernels, || format!("{} at {}", &trace[event.name], event.start));
        }
        for op in run.get::<Dependencies>().contradicted.iter().map(|&op| &trace[op]) {
            warnings
                .add(WarningCode::ClockSkew, || format!("{} at {}", short_name(&trace[op.name]), op.start));
        }
        for segment in run.get::<WholePath>().0.segments().filter(|segment| segment.cause == Cause::Unknown) {
            warnings.add(WarningCode::UnrecordedWork, || {
                format!("{} from {}", segment.span.length(), segment.span.start)
            });
        }
        Self(warnings)
    }
}

/// One sentence that says what was found.
pub fn message(warning: &Warning) -> String {
    format!("{:?}: {}", warning.code, warning.examples.join("; "))
}

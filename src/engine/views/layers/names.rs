//! Operators and shapes for replayed kernels, from an eager or a capture trace that is also open.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::analysis::Run;
use crate::analysis::align::Match;
use crate::analysis::layers::Pass;
use crate::analysis::layers::naming::{Carried, Donor, Naming, Origin};
use crate::analysis::names::kernel_cell;
use crate::engine::views::overview::path::evidence;
use crate::engine::{Arity, Context, Extract, Opt, Outcome};
use crate::model::{EventRef, OpId};
use crate::protocol::*;
use crate::units::format::{count, counted, percent};

pub const CAPTURE: Opt = Opt::new(
    "capture",
    Arity::Document("FILE"),
    "A trace of the graphs' capture, or a folder of them, to give replayed kernels operators and shapes",
);
pub const EAGER: Opt = Opt::new(
    "eager",
    Arity::Document("FILE"),
    "A trace of the same model run without graphs, for the same purpose",
);

impl Extract for Donor {
    const NAME: &'static str = "layers-donor";

    fn make(context: &Context<'_>) -> Outcome<Self> {
        Ok(Self::of(context.run()?))
    }
}

/// The trace chosen to lend names, or else every open capture trace, each with its file's name.
pub fn donors<'a>(context: &Context<'a>) -> Outcome<Vec<(&'a str, Rc<Donor>)>> {
    let (eager, capture) = (context.document_at(EAGER.name)?, context.document_at(CAPTURE.name)?);
    let is_wanted = |info: &&DocInfo| {
        [eager, capture].iter().flatten().any(|chosen| chosen.id == info.id)
            || (eager.is_none() && info.role == Some(TraceRole::Capture))
    };
    let wanted: Vec<&DocInfo> = context
        .roster()
        .iter()
        .filter(is_wanted)
        .filter(|info| info.id != context.document.info.id)
        .collect();
    let ids: Vec<DocId> = wanted.iter().map(|info| info.id).collect();
    let made = context.extracts::<Donor>(&ids, &Params::default())?;
    wanted.iter().zip(made).map(|(info, donor)| Ok((&info.name[..], donor?))).collect()
}

/// What other open traces say of this one's replayed operations. It reads the options [`EAGER`] and
/// [`CAPTURE`], and is `None` when no trace lends any.
pub fn carried(context: &Context<'_>) -> Outcome<Option<Rc<Carried>>> {
    let donors = donors(context)?;
    let donors: Vec<(&str, &Donor)> = donors.iter().map(|(name, donor)| (*name, &**donor)).collect();
    let make = || context.kept(&[EAGER.name, CAPTURE.name], || Ok(Carried::new(context.run()?, &donors)));
    (!donors.is_empty()).then(make).transpose()
}

pub fn control(context: &Context<'_>) -> Option<Control> {
    let others = context.roster().iter().enumerate();
    let others = others.filter(|(_, info)| info.role.is_some() && info.id != context.document.info.id);
    let mut choices: Vec<(String, String)> =
        others.map(|(at, info)| (at.to_string(), info.name.clone())).collect();
    choices.first()?;
    choices.insert(0, (String::new(), "Any capture trace".to_owned()));
    let chosen = context.params.get(EAGER.name).unwrap_or_default();
    Some(Control::new(EAGER.name, "Name graph kernels from", chosen, Input::Choice(choices)))
}

/// A typical step's replayed operations against the trace that fits them best.
pub struct Named<'a> {
    pub run: &'a Run,
    pub pass: &'a Pass,
    pub file: &'a str,
    pub naming: Naming<'a>,
}

impl Named<'_> {
    pub fn origin_at(&self, position: usize) -> Option<&Origin> {
        self.naming.matches[position].filter(|_| self.naming.is_related()).map(|(lent, _)| lent.origin)
    }

    fn replayed(&self) -> impl Iterator<Item = (usize, OpId)> + Clone {
        self.pass.ops.iter().copied().enumerate().filter(|&(_, op)| self.run.trace.is_replayed(op))
    }

    fn count(&self, holds: fn(&Origin) -> bool) -> usize {
        self.replayed().filter(|&(at, _)| self.origin_at(at).is_some_and(holds)).count()
    }

    fn how(&self, position: usize) -> &'static str {
        match self.naming.matches[position].filter(|_| self.naming.is_related()) {
            None => "no match",
            Some((_, how)) => how.map_or("by order", Match::label),
        }
    }

    fn row(&self, (position, op): (usize, OpId)) -> Row {
        let (trace, origin) = (&self.run.trace, self.origin_at(position));
        let cells = vec![
            position.into(),
            kernel_cell(&trace[trace[op].name]),
            self.pass.layout.place(position).layer().map(f64::from).into(),
            origin.and_then(|origin| origin.operator.as_deref()).into(),
            origin.and_then(|origin| origin.shapes.as_deref()).into(),
            self.how(position).into(),
        ];
        let link = evidence(trace[op].span(), Some(EventRef::Op(op)));
        Row { flag: origin.is_none().then_some(Tone::Warning), ..Row::new(cells).linked(link) }
    }

    fn columns() -> Vec<Column> {
        let numbers = ["Position", "Layer"].map(|title| Column::number(title, Unit::Index));
        let [position, layer] = numbers;
        let rest = ["Operator", "Shapes", "Match"].map(Column::text);
        [position, Column::text("Kernel"), layer].into_iter().chain(rest).collect()
    }

    fn leftovers(&self) -> Vec<Row> {
        let unused = self.naming.unused.iter().map(|lent| {
            Row::new(vec![
                Cell::Empty,
                lent.origin.kernel.as_deref().map(kernel_cell).into(),
                lent.layer.map(f64::from).into(),
                lent.origin.operator.as_deref().into(),
                lent.origin.shapes.as_deref().into(),
                "not replayed".into(),
            ])
        });
        self.replayed()
            .filter(|&(at, _)| self.origin_at(at).is_none())
            .map(|own| self.row(own))
            .chain(unused)
            .collect()
    }

    pub fn write(&self, page: &mut Page) {
        let (all, file) = (self.replayed().count(), self.file);
        page.push(Block::Heading("Names for graph kernels".to_owned()));
        if !self.naming.is_related() {
            let share = percent(self.naming.found);
            let text = format!(
                "These share little: only {share} of the replayed kernels are in {file}, so nothing was carried over."
            );
            return page.push(Block::Note(text, Tone::Warning));
        }
        let (found, shaped) = (self.count(|_| true), self.count(|origin| origin.shapes.is_some()));
        page.push(Block::Text(format!(
            "Of {}, {} have an operator and {} have shapes, inferred by aligning them with {} in {file}. Shapes are as that trace recorded them.",
            counted(all, "replayed operation"),
            count(self.count(|origin| origin.operator.is_some())),
            count(shaped),
            self.naming.sequence.label,
        )));
        let parts = [
            ("With shapes", shaped, Tone::Good),
            ("Matched, without shapes", found - shaped, Tone::Neutral),
            ("No match", all - found, Tone::Warning),
        ];
        let parts = parts
            .into_iter()
            .filter(|part| part.1 > 0)
            .map(|(label, count, tone)| Part::new(label, count as f64, tone));
        page.chart("Replayed operations", Plot::Split { unit: Unit::Count, parts: parts.collect() });
        match self.leftovers() {
            rows if rows.is_empty() => page.note("Everything matched, on both sides."),
            rows => page.table(Table::new("What did not match", Self::columns(), rows)),
        }
        page.table(Table::new(
            "Graph kernels and their operators",
            Self::columns(),
            self.replayed().map(|own| self.row(own)),
        ));
    }

    pub fn data(&self) -> Value {
        let trace = &self.run.trace;
        let kernels = self.replayed().map(|(position, op)| {
            let origin = self.origin_at(position);
            let shapes = origin.and_then(|origin| origin.shapes.as_deref());
            json!({
                "position": position,
                "name": &trace[trace[op].name],
                "layer": self.pass.layout.place(position).layer(),
                "operator": origin.and_then(|origin| origin.operator.as_deref()),
                "shapes": shapes.map(|text| serde_json::from_str::<Value>(text).unwrap_or_else(|_| text.into())),
                "match": self.how(position),
            })
        });
        json!({
            "file": self.file,
            "graph_ops": self.replayed().count(),
            "with_operator": self.count(|origin| origin.operator.is_some()),
            "with_shapes": self.count(|origin| origin.shapes.is_some()),
            "unmatched": self.replayed().count() - self.count(|_| true),
            "not_replayed": self.naming.unused.len(),
            "kernels": kernels.collect::<Value>(),
        })
    }
}

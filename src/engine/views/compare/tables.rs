//! A comparison's tables and charts.

use super::sides::Sides;
use crate::analysis::compare::{Comparison, Delta, PositionChange};
use crate::analysis::layers::Place;
use crate::analysis::names::{host_cell, kernel_cell, short_name};
use crate::api::compare::Report;
use crate::engine::Context;
use crate::engine::views::common::class_cell;
use crate::model::{Map, Sort};
use crate::protocol::{Axis, Cell, Column, Link, Part, Plot, Row, Stack, Table, Tone, Unit};

const MAX_BARS: usize = 10;
const MAX_NAMES: usize = 4;
const MAX_COLUMNS: usize = 500;

pub struct Tables<'a> {
    pub context: &'a Context<'a>,
    pub sides: &'a Sides<'a>,
    pub report: &'a Report<'a>,
    pub comparison: &'a Comparison<'a>,
    /// How many processes were measured in a file.
    pub processes: usize,
}

fn tone_of(delta: Delta) -> Tone {
    match delta.change() > 0.0 {
        _ if !delta.significant && delta.noise.is_some() => Tone::Neutral,
        true => Tone::Bad,
        false => Tone::Good,
    }
}

fn stack(label: String, delta: Delta) -> Stack {
    let part =
        Part::new(["Faster", "Slower"][usize::from(delta.change() > 0.0)], delta.change(), tone_of(delta));
    let part =
        if part.tone == Tone::Neutral { Part { label: "Within noise".to_owned(), ..part } } else { part };
    Stack { noise: delta.noise, ..Stack::new(label, vec![part]) }
}

fn bars(rows: impl Iterator<Item = (String, Delta)>) -> Plot {
    Plot::Bars {
        unit: Unit::TimeChange,
        bars: rows.take(MAX_BARS).map(|(label, delta)| stack(label, delta)).collect(),
    }
}

/// `before` come before the columns of the change, and `after` after them.
pub fn row(before: Vec<Cell>, delta: Delta, after: Vec<Cell>) -> Row {
    let significant = delta.noise.map_or("unknown", |_| if delta.significant { "yes" } else { "no" });
    let own = [delta.change().into(), delta.noise.into(), significant.into(), delta.a.into(), delta.b.into()];
    let cells = before.into_iter().chain(own).chain(after).collect();
    Row { flag: delta.significant.then(|| tone_of(delta)), ..Row::new(cells) }
}

fn names_cell(names: &[&str]) -> Cell {
    let mut short: Vec<String> = names.iter().take(MAX_NAMES).map(|name| short_name(name)).collect();
    short.extend((names.len() > MAX_NAMES).then(|| format!("{} more", names.len() - MAX_NAMES)));
    if names.is_empty() {
        Cell::Empty
    } else {
        Cell::Name { short: short.join(" + "), full: names.join(" + ") }
    }
}

/// The first of B's names, or else of A's.
fn first_name(names: &[Vec<&str>; 2]) -> String {
    names.iter().rev().flatten().next().map(|name| short_name(name)).unwrap_or_default()
}

impl Tables<'_> {
    pub fn names(&self) -> [&str; 2] {
        [&self.report.a.name, &self.report.b.name]
    }

    pub fn table(
        &self,
        title: &str,
        before: Vec<Column>,
        after: Vec<Column>,
        rows: impl Iterator<Item = Row>,
    ) -> Table {
        let [a, b] = self.names();
        let own = [
            Column::number("Change", Unit::TimeChange).with_bar().help(&format!("{b} less {a}, per step")),
            Column::number("Noise", Unit::Time)
                .help("The largest change that the spread between steps or recordings would explain"),
            Column::text("Significant"),
            Column::number(a, Unit::Time),
            Column::number(b, Unit::Time),
        ];
        Table::new(title, before.into_iter().chain(own).chain(after).collect(), rows)
    }

    /// Gives, for a key, a link to the position with that key that changed most.
    fn links<'a, K: Eq + std::hash::Hash>(
        &'a self,
        key: impl Fn(&'a PositionChange) -> K,
    ) -> impl Fn(K) -> Option<Link> {
        let mut largest = Map::default();
        for change in self.comparison.positions_by_change() {
            largest.entry(key(change)).or_insert(change);
        }
        move |key| self.evidence(largest.get(&key)?)
    }

    pub fn waterfall(&self) -> Plot {
        let changed = self.comparison.shares.iter().filter(|(_, delta)| delta.change() != 0.0);
        Plot::Waterfall {
            unit: Unit::Time,
            start: Part::new(self.names()[0], self.comparison.step.a, Tone::Neutral),
            changes: changed
                .map(|(share, delta)| Part::new(share.label(), delta.change(), share.tone()))
                .collect(),
            end_label: self.names()[1].to_owned(),
        }
    }

    pub fn causes(&self) -> (Plot, Table) {
        let causes = &self.comparison.causes;
        let rows = causes.iter().map(|&(cause, delta)| {
            row(vec![Cell::Tag(cause.label().to_owned(), cause.tone())], delta, vec![])
        });
        let chart = bars(causes.iter().map(|&(cause, delta)| (cause.label().to_owned(), delta)));
        (chart, self.table("By cause", vec![Column::text("Cause")], vec![], rows))
    }

    pub fn classes(&self) -> (Plot, Table) {
        let (classes, links) =
            (&self.comparison.classes, self.links(|change| self.comparison.kernel_of(&change.pairing).class));
        let rows = classes
            .iter()
            .map(|&(class, delta)| Row { link: links(class), ..row(vec![class_cell(class)], delta, vec![]) });
        let chart = bars(classes.iter().map(|&(class, delta)| (class.label().to_owned(), delta)));
        (chart, self.table("By class", vec![Column::text("Class")], vec![], rows))
    }

    pub fn kernels(&self) -> (Plot, Table) {
        self.first_kernels(usize::MAX)
    }

    pub fn first_kernels(&self, count: usize) -> (Plot, Table) {
        let (kernels, links) = (
            &self.comparison.kernels,
            self.links(|change| &self.comparison.kernel_of(&change.pairing).name[..]),
        );
        let rows = kernels.iter().take(count).map(|kernel| {
            let after = vec![kernel.counts[0].into(), kernel.counts[1].into(), class_cell(kernel.class)];
            Row { link: links(kernel.name), ..row(vec![kernel_cell(kernel.name)], kernel.delta, after) }
        });
        let after = vec![
            Column::number("Runs in A", Unit::Count),
            Column::number("Runs in B", Unit::Count),
            Column::text("Class"),
        ];
        let chart = bars(kernels.iter().map(|kernel| (short_name(kernel.name), kernel.delta)));
        (chart, self.table("By kernel", vec![Column::text("Kernel")], after, rows))
    }

    pub fn operators(&self) -> (Plot, Table) {
        let operators = &self.comparison.operators;
        let rows = operators.iter().map(|&(name, delta)| row(vec![host_cell(name)], delta, vec![]));
        let chart = bars(operators.iter().map(|&(name, delta)| (name.to_owned(), delta)));
        (chart, self.table("By operator", vec![Column::text("Operator")], vec![], rows))
    }

    pub fn layers(&self) -> (Plot, Table) {
        let (mut places, links) = (self.comparison.places.clone(), self.links(|change| change.place));
        let linked = |&(place, delta): &(Place, Delta)| Row {
            link: links(place),
            ..row(vec![place.label().into()], delta, vec![])
        };
        let table = self.table("By layer", vec![Column::text("Layer")], vec![], places.iter().map(linked));
        places.order_by_key(|&(place, _)| place);
        let column = |&(place, delta): &(Place, Delta)| {
            let label = place
                .layer()
                .map_or(if place == Place::Before { "before" } else { "after" }.to_owned(), |layer| {
                    layer.to_string()
                });
            Stack { link: links(place), ..stack(label, delta) }
        };
        let columns = places.iter().take(MAX_COLUMNS).map(column).collect();
        (
            Plot::Columns { x_title: "Layer".to_owned(), y: Axis::new("Change", Unit::TimeChange), columns },
            table,
        )
    }

    pub fn substitutions(&self) -> (Plot, Table) {
        let changes = &self.comparison.substitutions;
        let rows = changes.iter().map(|own| {
            let names = own.names.iter().map(|names| names_cell(names));
            row(names.chain([own.how.label().into()]).collect(), own.delta, vec![own.count.into()])
        });
        let before = ["Kernel in A", "Kernel in B", "Match"].map(Column::text).to_vec();
        let chart = bars(changes.iter().map(|own| (first_name(&own.names), own.delta)));
        (chart, self.table("Kernels that differ", before, vec![Column::number("Places", Unit::Count)], rows))
    }

    pub fn replacements(&self) -> (Plot, Table) {
        let groups = &self.comparison.replacements;
        let rows = groups
            .iter()
            .map(|own| row(own.names.iter().map(|names| names_cell(names)).collect(), own.delta, vec![]));
        let before = ["Fewer in B", "More in B"].map(Column::text).to_vec();
        let chart = bars(groups.iter().map(|own| (first_name(&own.names), own.delta)));
        (chart, self.table("Replaced groups", before, vec![], rows))
    }

    pub fn host(&self) -> (Plot, Table) {
        let changes = &self.comparison.host;
        let rows = changes.iter().map(|own| {
            row(vec![own.name.into(), own.level.label().into()], own.on_path, vec![own.total.change().into()])
        });
        let total = Column::number("Change in all its time", Unit::TimeChange).help(
            "On the critical path or not. If this is small, the code only came onto the path, or left it",
        );
        let chart = bars(changes.iter().map(|own| (own.name.to_owned(), own.on_path)));
        (
            chart,
            self.table("By host code", ["Host code", "Kind"].map(Column::text).to_vec(), vec![total], rows),
        )
    }

    /// Each rank has rows of its own, where there are several.
    pub fn phases(&self) -> Table {
        let (has_ranks, has_gate) = (!self.report.ranks.is_empty(), self.report.gate.is_some());
        let mut changes: Vec<_> =
            if has_ranks { &self.report.ranks } else { &self.report.phases }.iter().collect();
        changes.order_by_key(|own| std::cmp::Reverse(own.item.outcome));
        let rows = changes.into_iter().map(|own| {
            let rank = has_ranks.then(|| own.item.rank.map(f64::from).into());
            let before = [own.item.phase.label().into()].into_iter().chain(rank).collect();
            let outcome = has_gate.then(|| own.item.outcome.label().into());
            row(
                before,
                own.delta,
                [own.item.a_steps.into(), own.item.b_steps.into()].into_iter().chain(outcome).collect(),
            )
        });
        let before =
            [Column::text("Phase")].into_iter().chain(has_ranks.then(|| Column::number("Rank", Unit::Index)));
        let after = ["Steps in A", "Steps in B"].map(|title| Column::number(title, Unit::Count));
        let after = after.into_iter().chain(has_gate.then(|| Column::text("Outcome")));
        self.table("By phase", before.collect(), after.collect(), rows)
    }

    pub fn left_out(&self) -> Table {
        let all = [&self.report.a, &self.report.b].into_iter().flat_map(|side| &side.left_out);
        let rows = all.map(|own| {
            let steps: Vec<String> = own.steps.iter().map(u32::to_string).collect();
            Row::new(vec![own.file.into(), own.reason.into(), steps.join(", ").into()])
        });
        Table::new("Steps left out", ["File", "Reason", "Steps"].map(Column::text).to_vec(), rows)
    }
}

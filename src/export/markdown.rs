//! A view's sentences, figures and findings as Markdown, for an issue or a chat.

use super::Redactor;
use crate::protocol::{Block, Card, Cell, Page, Part, Plot, Table, Unit};
use crate::units::format;

pub struct Markdown<'a>(pub &'a Redactor);

impl Markdown<'_> {
    /// Of each table.
    pub const ROWS: usize = 5;

    /// Text from a trace stays text: it makes no link, image, tag, mention or table cell.
    pub fn text(&self, text: &str) -> String {
        let mut safe = String::new();
        for letter in self.0.clean(text.trim()).chars() {
            match letter {
                '<' => safe += "&lt;",
                '&' => safe += "&amp;",
                '@' => safe += "@&#8203;",
                '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '#' | '|' | '~' | '$' => {
                    safe.extend(['\\', letter])
                }
                _ if letter.is_control() => safe.push(' '),
                _ => safe.push(letter),
            }
        }
        safe.replace("://", r"\://")
    }

    /// Each title says whether its column holds numbers.
    fn grid(&self, titles: &[(&str, bool)], rows: impl Iterator<Item = Vec<String>>) -> String {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let heading = line(titles.iter().map(|(title, _)| self.text(title)).collect());
        let rule =
            line(titles.iter().map(|&(_, numbers)| if numbers { "--:" } else { "---" }.to_owned()).collect());
        let rows = rows.map(|row| line(row.iter().map(|cell| self.text(cell)).collect()));
        [heading, rule].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
    }

    fn table(&self, table: &Table) -> String {
        let text = |cell: &Cell, unit: Option<Unit>| match cell {
            Cell::Text(text) | Cell::Tag(text, _) | Cell::Name { short: text, .. } => text.clone(),
            Cell::Number(number) => unit.unwrap_or(Unit::Number).format(*number),
            Cell::Empty | Cell::Spark(_) => String::new(),
        };
        let titles: Vec<_> =
            table.columns.iter().map(|column| (column.title.as_str(), column.unit.is_some())).collect();
        let rows = table.rows.iter().take(Self::ROWS);
        let rows = rows.map(|row| {
            row.cells.iter().zip(&table.columns).map(|(cell, column)| text(cell, column.unit)).collect()
        });
        format!("### {}\n\n{}", self.text(&table.title), self.grid(&titles, rows))
    }

    fn split(&self, title: &str, unit: Unit, parts: &[Part]) -> String {
        let whole: f64 = parts.iter().map(|part| part.value).sum();
        let row = |part: &Part| {
            vec![part.label.clone(), unit.format(part.value), format::percent(part.value / whole)]
        };
        self.grid(&[(title, false), ("", true), ("Share", true)], parts.iter().map(row))
    }

    fn card(&self, card: &Card) -> String {
        let badge =
            if card.badge.is_empty() { String::new() } else { format!(" ({})", self.text(&card.badge)) };
        let lines = card.lines.iter().map(|(lead, text)| match lead.as_str() {
            "" => format!("\n  - {}", self.text(text)),
            _ => format!("\n  - {}: {}", self.text(lead), self.text(text)),
        });
        format!("- **{}**{badge}{}", self.text(&card.title), lines.collect::<String>())
    }

    /// Of a table only the first rows are given.
    pub fn paragraphs(&self, page: &Page) -> Vec<String> {
        let of_block = |block: &Block| match block {
            Block::Verdict { text, detail, .. } => {
                vec![format!("**{}**", self.text(text)), self.text(detail)]
            }
            Block::Note(text, _) => vec![format!("> {}", self.text(text))],
            Block::Chart(chart) => match &chart.plot {
                Plot::Split { unit, parts } => vec![self.split(&chart.title, *unit, parts)],
                _ => Vec::new(),
            },
            Block::Table(table) if !table.rows.is_empty() => vec![self.table(table)],
            Block::Cards(cards) => {
                vec![cards.iter().map(|card| self.card(card)).collect::<Vec<_>>().join("\n")]
            }
            Block::Beside(pages) => pages.iter().flat_map(|page| self.paragraphs(page)).collect(),
            _ => Vec::new(),
        };
        page.blocks.iter().flat_map(of_block).filter(|text| !text.is_empty()).collect()
    }
}

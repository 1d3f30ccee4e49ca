//! A comparison as a workbook, as CSV, and as Markdown for a pull request.

use super::sides::Sides;
use super::tables::Tables;
use super::{MARKDOWN, page, with_tables, workbook};
use crate::engine::{Context, Outcome, rows};
use crate::export::{Markdown, Redactor};
use crate::protocol::{Block, Column, ExportedFile, Page, Row, RowQuery, Table, TextFormat};

pub const CSV: &str = "csv";

fn summary(page: &Page) -> Table {
    let lines = page.blocks.iter().flat_map(|block| match block {
        Block::Verdict { text, detail, .. } => vec![text, detail],
        Block::Note(text, _) => vec![text],
        _ => Vec::new(),
    });
    Table::new(
        "Summary",
        vec![Column::text("Comparison")],
        lines.map(|line| Row::new(vec![line.clone().into()])),
    )
}

/// The outcome comes first, then the verdict, and the details are folded away.
pub fn markdown(tables: &Tables<'_>) -> String {
    let (report, redactor) = (tables.report, Redactor::default());
    let markdown = Markdown(&redactor);
    let mut head = Page::from(page::notes(tables));
    head.blocks.insert(0, page::verdict(tables));
    head.table(tables.phases());
    let details =
        [tables.first_kernels(Markdown::ROWS), tables.replacements(), tables.host(), tables.layers()];
    let details = Page::from(Vec::from(details.map(|(_, table)| Block::Table(table))));
    let outcome = report.gate.as_deref().unwrap_or("No threshold was given.");
    let mut paragraphs = vec![format!("## {}", markdown.text(outcome))];
    paragraphs.extend(markdown.paragraphs(&head));
    paragraphs.push("<details><summary>The largest changes</summary>".to_owned());
    paragraphs.extend(markdown.paragraphs(&details));
    paragraphs.push("</details>\n".to_owned());
    paragraphs.join("\n\n")
}

fn file_of(tables: &Tables<'_>, file: &str) -> Outcome<ExportedFile> {
    let page = page::page(tables);
    let summary = summary(&page);
    let sheets = [vec![&summary], page.tables()].concat();
    let (ending, mime, bytes) = if file == MARKDOWN.name {
        ("md", "text/markdown", markdown(tables).into_bytes())
    } else if file == CSV {
        let texts = sheets
            .iter()
            .map(|own| format!("{}\n{}", own.title, rows::text(own, &RowQuery::default(), TextFormat::Csv)));
        ("csv", "text/csv", texts.collect::<Vec<_>>().join("\n").into_bytes())
    } else {
        let bytes = workbook::workbook(&sheets)
            .map_err(|error| format!("The workbook cannot be written: {error}."))?;
        ("xlsx", workbook::MIME, bytes)
    };
    Ok(ExportedFile { name: format!("comparison.{ending}"), mime: mime.to_owned(), bytes })
}

pub fn download(context: &Context<'_>, file: &str) -> Outcome<ExportedFile> {
    with_tables(context, &Sides::of(context)?, |tables| file_of(tables, file))?
}

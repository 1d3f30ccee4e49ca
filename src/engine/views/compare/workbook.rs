//! Tables as an Excel workbook. Text is stored as inline strings, which no spreadsheet evaluates.

use std::io::Write;

use crate::engine::rows::{export_title, full_text, inert};
use crate::protocol::{Cell, Table};

pub const MIME: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
const HEAD: &str = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";
/// Excel's limits, with room for characters that it counts twice.
const LONGEST_TEXT: usize = 16_000;
const LONGEST_SHEET_NAME: usize = 31;

/// The styles that cells name by position: plain, bold, and a number with its thousands apart.
const STYLES: &str = r#"<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="3"><xf/><xf fontId="1" applyFont="1"/><xf numFmtId="3" applyNumberFormat="1"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>"#;

fn escaped(text: &str) -> String {
    let allowed = inert(text)
        .chars()
        .filter(|letter| !matches!(letter, '\u{FFFE}' | '\u{FFFF}'))
        .take(LONGEST_TEXT)
        .collect::<String>();
    allowed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Tables here have fewer than 26 columns, so one letter names each.
fn row(number: usize, cells: &[Cell], text_style: u8) -> String {
    let cell = |(letter, cell): (char, &Cell)| match (cell, full_text(cell)) {
        (Cell::Number(value), _) => format!(
            r#"<c r="{letter}{number}" s="{}"><v>{value}</v></c>"#,
            if value.abs() < 100.0 { 0 } else { 2 }
        ),
        (_, Some(text)) => format!(
            r#"<c r="{letter}{number}" s="{text_style}" t="inlineStr"><is><t>{}</t></is></c>"#,
            escaped(text)
        ),
        _ => String::new(),
    };
    format!(r#"<row r="{number}">{}</row>"#, ('A'..='Z').zip(cells).map(cell).collect::<String>())
}

fn sheet(table: &Table) -> String {
    let titles: Vec<Cell> = table.columns.iter().map(|column| export_title(column).into()).collect();
    let width = |(number, column): (usize, usize)| {
        let longest =
            table.rows.iter().filter_map(|row| full_text(row.cells.get(column)?)).map(str::len).max();
        format!(
            r#"<col min="{number}" max="{number}" width="{}" customWidth="1"/>"#,
            longest.unwrap_or(0).clamp(16, 60) + 2
        )
    };
    format!(
        r#"{HEAD}<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><cols>{}</cols><sheetData>{}{}</sheetData></worksheet>"#,
        (1..).zip(0..titles.len()).map(width).collect::<String>(),
        row(1, &titles, 1),
        (2..).zip(&table.rows).map(|(number, own)| row(number, &own.cells, 0)).collect::<String>(),
    )
}

fn parts(tables: &[&Table]) -> Vec<(String, String)> {
    let each = |write: &dyn Fn(usize, &Table) -> String| {
        (1..).zip(tables).map(|(number, table)| write(number, table)).collect::<String>()
    };
    let relations = format!("{SCHEMAS}/officeDocument/2006/relationships");
    let relation = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{relations}/{kind}" Target="{target}"/>"#)
    };
    let related = |list: String| {
        format!(r#"{HEAD}<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{list}</Relationships>"#)
    };
    let typed = |part: &str, kind: &str| {
        format!(r#"<Override PartName="/xl/{part}.xml" ContentType="{TYPE}.{kind}+xml"/>"#)
    };
    let types = format!(
        r#"{HEAD}<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>{}{}{}</Types>"#,
        typed("workbook", "sheet.main"),
        typed("styles", "styles"),
        each(&|number, _| typed(&format!("worksheets/sheet{number}"), "worksheet")),
    );
    let names = each(&|number, table| {
        let name = escaped(&table.title.chars().take(LONGEST_SHEET_NAME).collect::<String>());
        format!(r#"<sheet name="{name}" sheetId="{number}" r:id="sheet{number}"/>"#)
    });
    let targets = each(&|number, _| {
        relation(&format!("sheet{number}"), "worksheet", &format!("worksheets/sheet{number}.xml"))
    });
    let main = format!("{SCHEMAS}/spreadsheetml/2006/main");
    let fixed = [
        ("[Content_Types].xml", types),
        ("_rels/.rels", related(relation("book", "officeDocument", "xl/workbook.xml"))),
        (
            "xl/workbook.xml",
            format!(
                r#"{HEAD}<workbook xmlns="{main}" xmlns:r="{relations}"><sheets>{names}</sheets></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels", related(targets + &relation("styles", "styles", "styles.xml"))),
        ("xl/styles.xml", format!(r#"{HEAD}<styleSheet xmlns="{main}">{STYLES}</styleSheet>"#)),
    ];
    let sheets =
        (1..).zip(tables).map(|(number, table)| (format!("xl/worksheets/sheet{number}.xml"), sheet(table)));
    fixed.into_iter().map(|(name, text)| (name.to_owned(), text)).chain(sheets).collect()
}

/// One sheet for each table, named by its title.
pub fn workbook(tables: &[&Table]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, text) in parts(tables) {
        let (mut entry, config) =
            archive.new_file(&name).compression_method(rawzip::CompressionMethod::DEFLATE).start()?;
        let mut counted = config.wrap(std::io::sink());
        counted.write_all(text.as_bytes())?;
        entry.write_all(&miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6))?;
        entry.finish(counted.finish()?.1)?;
    }
    Ok(archive.finish()?)
}

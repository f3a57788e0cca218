//! `list` for a terminal.

use std::fmt::Write;

use super::rows::{Item, Row};

const COLUMNS: usize = 8;

pub fn of(rows: &[Row], only_outdated: bool) -> String {
    let last = if only_outdated { "OUTDATED" } else { "ITEMS" };
    let header = [
        "NAMESPACE",
        "WORKLOAD",
        "PODS",
        "MODE",
        "TOKEN",
        "AUTO-RESTART",
        "OLDEST-FETCH",
        last,
    ]
    .map(String::from);
    let lines: Vec<[String; COLUMNS]> = std::iter::once(header)
        .chain(rows.iter().map(|row| cells(row, only_outdated)))
        .collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].len())
            .max()
            .unwrap_or(0)
    });
    let mut text = String::new();
    for [cells @ .., last] in &lines {
        for (cell, width) in cells.iter().zip(widths) {
            write!(text, "{cell:width$}  ").expect("a String accepts every write");
        }
        text.extend([last, "\n"]);
    }
    text
}

fn cells(row: &Row, only_outdated: bool) -> [String; COLUMNS] {
    let shown = row
        .items
        .iter()
        .filter(|item| !only_outdated || item.outdated == Some(true));
    let name = |item: &Item| {
        format!(
            "{}{}",
            item.item,
            if item.refreshed { " (refreshed)" } else { "" }
        )
    };
    let items: Vec<String> = shown
        .map(name)
        .chain(row.partial.then(|| "(partial)".into()))
        .collect();
    let cells = [
        row.namespace.clone(),
        row.workload(),
        row.pods.to_string(),
        Vec::from_iter(row.modes.clone()).join(","),
        Vec::from_iter(row.token_secrets.clone()).join(","),
        if row.auto_restart { "on" } else { "off" }.into(),
        row.oldest_fetch.clone().unwrap_or_default(),
        items.join(", "),
    ];
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
}

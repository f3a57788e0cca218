//! Prints the rows of `list` as a table for a terminal.

use super::rows::Row;
use crate::cli::output::align_columns;

const COLUMNS: usize = 8;

/// With `only_outdated`, the last column leaves out the items that are not known to be outdated.
pub fn of(rows: &[Row], only_outdated: bool) -> String {
    let mut lines = vec![header(only_outdated)];
    for row in rows {
        lines.push(cells(row, only_outdated));
    }
    align_columns(&lines)
}

fn header(only_outdated: bool) -> [String; COLUMNS] {
    let titles = [
        "NAMESPACE",
        "WORKLOAD",
        "PODS",
        "MODE",
        "TOKEN",
        "AUTO-RESTART",
        "OLDEST-FETCH",
        if only_outdated { "OUTDATED" } else { "ITEMS" },
    ];
    titles.map(String::from)
}

fn cells(row: &Row, only_outdated: bool) -> [String; COLUMNS] {
    let cells = [
        row.namespace.clone(),
        row.workload(),
        row.pods.to_string(),
        Vec::from_iter(row.modes.clone()).join(","),
        Vec::from_iter(row.token_secrets.clone()).join(","),
        auto_restart_cell(row).into(),
        row.oldest_fetch.clone().unwrap_or_default(),
        items_cell(row, only_outdated),
    ];
    // A dash keeps the columns in place for tools that split a line at white space.
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
}

fn auto_restart_cell(row: &Row) -> &'static str {
    if row.auto_restart_ignored {
        "no-effect"
    } else if row.auto_restart {
        "on"
    } else {
        "off"
    }
}

fn items_cell(row: &Row, only_outdated: bool) -> String {
    let mut names = Vec::new();
    for held in &row.items {
        if only_outdated && !held.is_outdated() {
            continue;
        }
        let suffix = if held.refreshed { " (refreshed)" } else { "" };
        names.push(format!("{}{suffix}", held.item));
    }
    if row.partial {
        names.push("(partial)".into());
    }
    names.join(", ")
}

//! Each scanner gets 16 MB that would take it hours if it searched the rest of the text at each step.

use op_contract::{document, expansion, reference, template, value};

fn repeated(part: &str) -> (String, usize) {
    let count = (16 << 20) / part.len();
    (part.repeat(count), count)
}

#[test]
fn expansion_is_linear() {
    assert_eq!(expansion::variables(&repeated("$(.......").0).count(), 0);
    let (text, count) = repeated("$$$(NAME)");
    assert_eq!(expansion::variables(&text).count(), count);
}

#[test]
fn values_are_cut_in_linear_time() {
    let pieces = |text: &str| {
        value::embedded(text.as_bytes())
            .map(|pieces| pieces.len())
            .ok()
    };
    let (unclosed, _) = repeated("{{op://v/i/f?a=");
    assert_eq!(pieces(&unclosed), None);
    assert_eq!(pieces(&(unclosed + "}}")), Some(3));
    assert_eq!(pieces(&repeated("{{      ").0), Some(1));
}

#[test]
fn references_are_found_and_judged_in_linear_time() {
    let (text, count) = repeated("    op://v/i/f");
    assert_eq!(reference::embedded(&text).count(), count);
    assert_eq!(
        reference::flaw(&format!("op://v/i/f?{}attr=id", repeated("attr=otp&").0)),
        None
    );
}

#[test]
fn templates_are_read_in_linear_time() {
    let found = |text: &str| template::references(text).count();
    assert_eq!(
        [
            found(&repeated(" op://${").0),
            found(&repeated(" op://$(").0)
        ],
        [1, 1]
    );
    assert_eq!(found(&repeated("{{ \"op://\" }}").0), 0);
    let (text, count) = repeated("${     A");
    assert_eq!(template::variables(&text).count(), count);
    assert_eq!(template::with_variables(&text, |_| None), text);
    let (text, count) = repeated("{{ \"\" }}o{ ");
    assert_eq!(template::pieces(&text).count(), 2 * count);
}

#[test]
fn files_are_read_in_linear_time() {
    let (text, count) = repeated("{{ op://vault/item/field | json }}\n");
    assert_eq!(
        document::read((text + "{{ op://v }}").as_bytes())
            .err()
            .map(|fault| fault.line),
        Some(count + 1)
    );
    assert_eq!(
        document::first_mention(repeated("hadoop://").0.as_bytes()),
        None
    );
}

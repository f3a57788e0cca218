//! The manual's examples, so that tests run them as they are written.

use crate::support::PROJECT;

/// The code blocks under one heading of a page in `docs`.
pub fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{PROJECT}/docs/{page}")).unwrap();
    let section = text.split("\n## ").find(|section| section.starts_with(&format!("{heading}\n"))).expect(heading);
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.into()).collect()
}

//! The largest pods of each shape are answered. `make bench` measures how the work grows.

use crate::support::server::{Server, review};
use crate::support::shapes::SHAPES;

#[test]
fn every_list_and_text_is_handled_at_its_largest() {
    let server = Server::start(&[]);
    let mut faults = Vec::new();
    for shape in SHAPES {
        let asked = review(&shape.pod("isolated", shape.largest));
        let (status, answer) =
            server.post("/inject?timeout=30s", "application/json", asked.to_string());
        // Any other denial would mean that the shape never reached the code that it is for.
        let is_handled = answer.contains("JSONPatch") || answer.contains("1.5 MiB");
        faults.extend(
            (status != 200 || !is_handled).then(|| format!("{}: {answer:.300}", shape.name)),
        );
    }
    assert_eq!(faults, [""; 0]);
}

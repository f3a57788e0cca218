//! The largest pod of each shape is answered. `make bench` measures how the work grows.

use crate::support::server::{Server, review};
use crate::support::shapes::SHAPES;

#[test]
fn every_list_and_text_is_handled_at_its_largest() {
    let server = Server::start(&[]);
    let mut faults = Vec::new();
    for shape in SHAPES {
        let body = review(&shape.pod("isolated", shape.largest)).to_string();
        let (status, answer) = server.post("/inject?timeout=30s", "application/json", body);
        // Any other denial would mean that the shape never reached the code that it is made for.
        let is_handled = answer.contains("JSONPatch") || answer.contains("1.5 MiB");
        if status != 200 || !is_handled {
            faults.push(format!("{}: {answer:.300}", shape.name));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

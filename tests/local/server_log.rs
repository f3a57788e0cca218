//! The server's log holds nothing of a pod's own env values and commands.

use crate::support::random_pods::{self, INJECTOR_FLAGS, PRIVATE};
use crate::support::server::Server;
use crate::support::until;

#[test]
fn random_pods_leave_no_private_text_in_the_log() {
    let server = Server::start(&INJECTOR_FLAGS);
    let mut reviews = 0;
    for seed in 0..1000 {
        let answer = server.admit(&random_pods::pod(seed));
        reviews += 1;
        if answer.denial.is_none() {
            server.admit(&answer.pod);
            reviews += 1;
        }
    }
    until("a log line for each review", || {
        server.log().matches("random-").count() >= reviews
    });
    assert!(!server.log().contains(PRIVATE));
}

//! What the audit line says, and that no answer goes without one.

use std::io::{self, Write};
use std::net::IpAddr;

use serde_json::json;

use super::fake_store::Kind;
use super::harness::{TestGateway, advance};
use crate::audit::{AuditLog, AuditRecord};

#[tokio::test(start_paused = true)]
async fn each_entry_has_its_decision_and_a_found_item_has_its_real_names() {
    let gateway = TestGateway::new(Kind::Connect);
    let id = gateway.account().add_item("shared", "stripe \"live\"\nkey");
    let vault_id = gateway.account().vaults[0].id.clone();
    let by_id = format!("op://SHARED/{id}/f");
    gateway.read("shop", &by_id).await;
    advance(3).await;

    let references = [
        &by_id,
        "op://shared/stripe/s/f?attribute=otp",
        "op://hunter2",
    ];
    let request = json!({"references": references, "items": [{"vault": "k8s-bank", "item": "db"}]});
    let answer = gateway.answer("shop", request).await;
    assert_eq!(
        json!(answer.audit_entries),
        json!([
            {"vault": "shared", "item": "stripe \"live\"\nkey", "field": "f", "decision": "allowed",
             "vaultId": vault_id, "itemId": id, "version": 1, "rule": "payments", "ageSeconds": 3},
            {"vault": "shared", "item": "stripe", "field": "s/f?attribute=otp", "decision": "failed",
             "code": "no-such-item"},
            {"vault": "", "item": "", "field": "", "decision": "failed", "code": "unusable-reference"},
            {"vault": "k8s-bank", "item": "db", "field": "*", "decision": "denied", "code": "not-allowed"},
        ])
    );
}

/// Takes a few bytes of its first line and then fails, as a full disk would.
struct FailingOnce {
    writes: usize,
    written: std::sync::mpsc::Sender<Vec<u8>>,
}

impl Write for FailingOnce {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writes += 1;
        let taken = match self.writes {
            1 => &bytes[..5],
            2 => return Err(io::ErrorKind::StorageFull.into()),
            _ => bytes,
        };
        self.written.send(taken.into()).unwrap();
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_line_that_is_cut_short_is_an_error_and_does_not_spoil_the_next() {
    let (written, chunks) = std::sync::mpsc::channel();
    let log = AuditLog::start(FailingOnce { writes: 0, written }).unwrap();
    let record = AuditRecord {
        caller: None,
        peer: IpAddr::from([127, 0, 0, 1]),
        refusal: Some("busy"),
        references: &[],
    };
    assert!(log.write(&record).await.is_err());
    log.write(&record).await.unwrap();
    let text = String::from_utf8(chunks.try_iter().flatten().collect()).unwrap();
    let second: serde_json::Value = serde_json::from_str(text.lines().nth(1).unwrap()).unwrap();
    assert_eq!(second["refusal"], "busy");
}

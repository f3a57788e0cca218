//! What a fetch says that it read.

use std::time::{Duration, SystemTime};

use op_contract::receipt::Receipt;
use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::connect::id_of;
use crate::support::resolvers::{Resolver, account_with, all_with_account};
use crate::support::{assert_mentions, pod, without_records, yaml};

const ITEMS: [&str; 7] = [
    "composed",
    "file",
    "imported",
    "in-config",
    "mounted",
    "template",
    "whole",
];

fn kubelet(resolver: &Resolver, imported: &Value) -> Kubelet {
    let settings = "inject: app, mode: isolated, connect-secret: op, render-volumes: c, env-from-item: op://v/whole, \
        file.f: op://v/file/hidden-field, template.t: '{{ op://$VAULT/template/hidden-field }}'";
    let spec = "containers: [{name: app, command: [x], envFrom: [{configMapRef: {name: c}}], \
        env: [{name: VAULT, value: v}, {name: A, value: 'x{{ op://$(VAULT)/composed/hidden-field }}'}], \
        volumeMounts: [{name: c, mountPath: /c}]}], volumes: [{name: c, configMap: {name: c}}]";
    let injected = resolver.inject(&pod(settings, &format!("{{{spec}}}")));
    let kubelet = Kubelet::new(
        &injected,
        [
            ("op".into(), yaml("token: test-t0ken")),
            ("c".into(), imported.clone()),
        ],
    );
    kubelet.put("c", "whole", "op://v/mounted/hidden-field");
    kubelet.put("c", "config", "a = {{ op://v/in-config/hidden-field }}");
    kubelet
}

fn account() -> Value {
    account_with(&ITEMS.map(|item| format!("op://v/{item}/hidden-field")))
}

#[test]
fn it_names_every_item_wherever_its_reference_stood_and_no_field_or_value() {
    for resolver in all_with_account(&account()) {
        let kubelet = kubelet(&resolver, &json!({"B": "op://v/imported/hidden-field"}));
        let before = SystemTime::now() - Duration::from_secs(1);
        kubelet.fetch("op-fetch-app", &[]).ok();
        let text = kubelet.receipt();
        assert!(
            !["hidden-field", "s3cret", "t0ken"]
                .iter()
                .any(|private| text.contains(private)),
            "{text}"
        );

        let receipt = Receipt::decode(&text).unwrap();
        assert!(!receipt.is_partial && (before..SystemTime::now()).contains(&receipt.fetched));
        assert_eq!(
            receipt
                .entries
                .iter()
                .map(|entry| &*entry.name.item)
                .collect::<Vec<_>>(),
            ITEMS
        );
        for entry in receipt.entries {
            let edition = entry
                .item_version
                .map(|edition| (edition.vault_id, edition.item_id, edition.version));
            let is_known = resolver.name() != "op" || entry.name.item == "whole";
            assert_eq!(
                edition,
                is_known.then(|| (id_of("v"), id_of(&entry.name.item), Some(1))),
                "{text}"
            );
        }
    }
}

#[test]
fn a_failed_fetch_leaves_no_receipt_and_does_not_hide_its_message() {
    for resolver in all_with_account(&account()) {
        let kubelet = kubelet(&resolver, &json!({"B": "op://v/absent/f"}));
        let log = kubelet.fetch("op-fetch-app", &[]).failure();
        assert_mentions(&log, &["cannot fetch variable B", "no such item"]);
        let termination_message = kubelet.receipt();
        assert!(Receipt::decode(&termination_message).is_none());
        // The kubelet shows the log only if the termination message is empty.
        assert_eq!(without_records(&termination_message), log);
    }
}

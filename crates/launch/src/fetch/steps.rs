//! The calls that a fetch makes, in their order.

use op_contract::item_path::ItemName;

use super::last_failure::{Question, Suspect};
use super::wanted::{Account, File};

/// So many references are reported to cost no more than one.
const CHEAP_BATCH: usize = 24;

pub struct Step<'a> {
    /// Its index.
    pub account: usize,
    pub call: Call<'a>,
}

pub enum Call<'a> {
    Values(Vec<&'a [u8]>),
    /// With its index among the account's files.
    File(usize, &'a File<'a>),
    /// With its index among the account's items, and whether its attachments are wanted.
    Item(usize, &'a ItemName, bool),
}

/// What failed last time goes first, so that while it still fails, nothing else is paid for.
pub fn in_order<'a>(accounts: &'a [Account<'a>], suspect: Option<&Suspect>) -> Vec<Step<'a>> {
    let (mut first, mut others) = (Vec::new(), Vec::new());
    for (index, account) in accounts.iter().enumerate() {
        let step = |call| Step {
            account: index,
            call,
        };
        let failed = suspect
            .filter(|suspect| suspect.account == index)
            .map(|suspect| &suspect.question);
        let has_failed = |reference: &&[u8]| matches!(failed, Some(Question::Values(all)) if all.contains(&*String::from_utf8_lossy(reference)));
        let (suspects, rest): (Vec<&[u8]>, Vec<&[u8]>) =
            account.values.keys().copied().partition(has_failed);
        first.extend(
            suspects
                .chunks(CHEAP_BATCH)
                .map(|batch| step(Call::Values(batch.into()))),
        );
        if !rest.is_empty() {
            others.push(step(Call::Values(rest)));
        }
        for (number, file) in account.files.keys().enumerate() {
            let list = if failed == Some(&Question::File(number)) {
                &mut first
            } else {
                &mut others
            };
            list.push(step(Call::File(number, file)));
        }
        for (number, (name, (_, with_attachments))) in account.items.iter().enumerate() {
            let list = if failed == Some(&Question::Item(number)) {
                &mut first
            } else {
                &mut others
            };
            list.push(step(Call::Item(number, name, *with_attachments)));
        }
    }
    first.append(&mut others);
    first
}

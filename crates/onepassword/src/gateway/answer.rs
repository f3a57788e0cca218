//! Reads the body of the gateway's answer.

use std::io::{self, BufRead, BufReader, Read};

use op_contract::gateway::v1::{
    AnswerHead, FailedEntry, FetchRequest, MAX_ANSWER_BYTES, Outcome, ServedItem, ServedValue,
};

/// The gateway's limit is on an estimate of the answer's size, so the real size may be a little more.
const MAX_BODY_BYTES: u64 = 2 * MAX_ANSWER_BYTES as u64;

pub type EntryOutcome<T> = Result<T, Box<FailedEntry>>;
pub type ValueOutcome = EntryOutcome<(ServedValue, Vec<u8>)>;
/// An item has one value for each of its keys.
pub type ItemOutcome = EntryOutcome<(ServedItem, Vec<Vec<u8>>)>;

/// Each list has one outcome for each entry of the request's list. This type has no `Debug`, so
/// that a value cannot be printed by accident.
pub struct Answer {
    pub references: Vec<ValueOutcome>,
    pub items: Vec<ItemOutcome>,
    /// See [`AnswerHead::stale_seconds`].
    pub stale_seconds: Option<u64>,
}

impl Answer {
    /// An answer that ends early, or that does not fit `request`, is an error as a whole.
    pub fn read(body: impl Read, request: &FetchRequest) -> io::Result<Self> {
        let mut body = BufReader::new(body.take(MAX_BODY_BYTES));
        let mut line = Vec::new();
        body.read_until(b'\n', &mut line)?;
        let head: AnswerHead = serde_json::from_slice(&line)?;
        if head.references.len() != request.references.len()
            || head.items.len() != request.items.len()
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut answer = Self {
            references: Vec::new(),
            items: Vec::new(),
            stale_seconds: head.stale_seconds,
        };
        for outcome in head.references {
            answer.references.push(match outcome {
                Outcome::Served(served) => {
                    let value = read_value(&mut body, served.bytes)?;
                    Ok((served, value))
                }
                Outcome::Failed(failed) => Err(failed),
            });
        }
        for outcome in head.items {
            answer.items.push(match outcome {
                Outcome::Served(served) => {
                    let keys = served.keys.iter();
                    let values = keys.map(|key| read_value(&mut body, key.bytes));
                    let values = values.collect::<io::Result<_>>()?;
                    Ok((served, values))
                }
                Outcome::Failed(failed) => Err(failed),
            });
        }
        Ok(answer)
    }

    pub fn failures(&self) -> impl Iterator<Item = &FailedEntry> {
        let of_references = self.references.iter().map(|entry| entry.as_ref().err());
        let of_items = self.items.iter().map(|entry| entry.as_ref().err());
        of_references.chain(of_items).flatten().map(Box::as_ref)
    }
}

fn read_value(body: &mut impl Read, bytes: usize) -> io::Result<Vec<u8>> {
    if bytes > MAX_ANSWER_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut value = vec![0; bytes];
    body.read_exact(&mut value)?;
    Ok(value)
}

//! Makes the calls of one attempt.

use super::answers::Answers;
use super::home::Home;
use super::last_failure::Suspect;
use super::request::Request;
use super::resolver::Resolver;
use super::setup::Setup;
use super::wanted::Account;
use super::{blame, steps};

pub type Open = fn(Setup<'_>) -> Box<dyn Resolver + '_>;

/// One for each account.
pub fn resolvers<'a>(
    request: &'a Request,
    accounts: &'a [Account<'a>],
    home: &Home,
    open: Open,
) -> std::io::Result<Vec<Box<dyn Resolver + 'a>>> {
    let mut resolvers = Vec::new();
    for (index, account) in accounts.iter().enumerate() {
        resolvers.push(open(Setup::new(
            request,
            account,
            home.folder_for_account(index)?,
        )));
    }
    Ok(resolvers)
}

/// Stops at the first call that fails.
pub fn ask<'a>(
    accounts: &'a [Account<'a>],
    resolvers: &[Box<dyn Resolver + 'a>],
    suspect: Option<&Suspect>,
) -> Result<Vec<Answers<'a>>, (Suspect, String)> {
    let mut answers: Vec<Answers<'a>> = accounts.iter().map(|_| Answers::default()).collect();
    for step in steps::in_order(accounts, suspect) {
        let outcome = answers[step.account].ask(&*resolvers[step.account], &step.call);
        outcome.map_err(|failure| blame::blame(&step, &accounts[step.account], &failure))?;
    }
    Ok(answers)
}

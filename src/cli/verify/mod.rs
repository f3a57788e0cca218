//! `op-injector verify`: runs real pods through the installed webhook, and reports whether each got its secret.

mod diagnosis;
mod interruption;
mod output;
mod pods;
mod preflight;
mod rights;
mod runner;
mod trial;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use op_contract::reference;

use super::connection::Connection;
use super::output::{Format, print};
use interruption::Interruption;
use op_core::settings::options;
use output::{Report, Verdict, progress};
use preflight::Survey;
use runner::Runner;
use trial::{TRIALS, Trial};

/// As a shell reports a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Args {
    /// A reference to any secret that the token can read. Its value is never shown
    #[arg(long, value_parser = plain_reference, value_name = "REFERENCE")]
    reference: String,
    /// Where to run the pods [default: the context's namespace]
    #[arg(short, long)]
    namespace: Option<String>,
    /// A Secret with a service account's token [default: the namespace's credentials]
    #[arg(long, conflicts_with_all = ["connect_secret", "connect_host"], value_parser = setting("service-account-secret"), value_name = "NAME[/KEY]")]
    service_account_secret: Option<String>,
    /// A Secret with a Connect token
    #[arg(long, value_parser = setting("connect-secret"), value_name = "NAME[/KEY]")]
    connect_secret: Option<String>,
    /// The Connect server's URL
    #[arg(long, value_name = "URL")]
    connect_host: Option<String>,
    /// op, or connect to read a Connect server directly [default: the namespace's]
    #[arg(long, value_parser = setting("resolver"))]
    resolver: Option<String>,
    /// The tag of the op image [default: the namespace's]
    #[arg(long, value_parser = setting("version"), value_name = "TAG")]
    op_version: Option<String>,
    /// How long each pod may take
    #[arg(long, default_value = "3m", value_parser = humantime::parse_duration, value_name = "DURATION")]
    timeout: Duration,
    /// The install's injector.applicationName [default: the one that selects the namespace]
    #[arg(long)]
    name: Option<String>,
    /// The form of the output
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    fn settings(&self) -> BTreeMap<String, String> {
        let flags = [
            ("service-account-secret", &self.service_account_secret),
            ("connect-secret", &self.connect_secret),
            ("connect-host", &self.connect_host),
            ("resolver", &self.resolver),
            ("version", &self.op_version),
        ];
        flags
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value.clone()?)))
            .collect()
    }
}

fn setting(name: &'static str) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |value| {
        options::check_value(name, value)
            .map(|()| value.into())
            .map_err(|remedy| format!("it {remedy}"))
    }
}

fn plain_reference(text: &str) -> Result<String, String> {
    match reference::flaw(text) {
        Some(flaw) => Err(format!("it has {flaw}")),
        None if text.contains('$') => Err("it has a variable; write the names out".into()),
        None => Ok(text.into()),
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.open().await?;
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let mut report = Report::new(namespace);
    if let Err(verdict) = rights::check(&client, namespace).await? {
        report.add("rights", None, verdict);
    } else {
        match preflight::take(&client, namespace, args.name.as_deref(), args.settings()).await? {
            Ok(survey) => {
                let runner = Runner::new(&client, namespace, args.timeout, Interruption::listen()?);
                run_trials(runner, &survey, &args.reference, &mut report).await;
            }
            Err(verdict) => report.add("webhook", None, verdict),
        }
    }
    print(&match args.output {
        Format::Text => report.to_string(),
        Format::Json => format!("{:#}\n", report.to_json()),
    })?;
    Ok(match (report.was_interrupted, report.is_ok()) {
        (true, _) => ExitCode::from(INTERRUPTED),
        (false, true) => ExitCode::SUCCESS,
        (false, false) => ExitCode::FAILURE,
    })
}

/// One at a time, so that a small quota is enough, and a hopeless run can stop before it has cost much.
async fn run_trials(mut runner: Runner, survey: &Survey, reference: &str, report: &mut Report) {
    if survey.uses_connect {
        progress("This goes through Connect, and costs no requests of a service account's quota.");
    } else {
        report.most_requests = TRIALS.iter().map(|trial| trial.most_requests()).sum();
        progress(format_args!(
            "This costs at most {} requests of the service account's quota.",
            report.most_requests
        ));
    }
    report.add("webhook", None, Verdict::ok(survey.summary()));

    let mut obstacle = None;
    for (index, trial) in TRIALS.into_iter().enumerate() {
        let verdict = if let Some(reason) = obstacle.or_else(|| survey.rules_out(trial)) {
            Verdict::skipped(reason)
        } else {
            progress(format_args!("[{}/{}] {trial}", index + 1, TRIALS.len()));
            let ending = runner.run(&pods::for_trial(trial, survey, reference)).await;
            report.was_interrupted |= runner.was_interrupted();
            let finding = diagnosis::judge(trial, &ending, survey);
            if trial == Trial::Version {
                report.op_version = diagnosis::version(&ending);
            }
            obstacle = finding
                .obstacle
                .or(report.was_interrupted.then_some("interrupted"))
                .or(runner
                    .left_behind
                    .as_ref()
                    .map(|_| "a pod could not be deleted"));
            finding.verdict
        };
        report.add(trial.name(), trial.uid(), verdict);
    }
    if let Some((name, error)) = runner.left_behind {
        let remedy = format!("run `kubectl delete -n {} pod {name}`", report.namespace);
        report.add(
            "clean-up",
            None,
            Verdict::fault(format!("pod {name} was not deleted: {error}"), remedy),
        );
    }
}

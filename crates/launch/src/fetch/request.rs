//! Reads what `op-launch fetch` is asked to do: from the fetch spec, or in a pod of format 1, from flags.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use op_contract::environment::Variables;
use op_contract::paths::{BIN_DIR, SECRETS_DIR, TERMINATION_LOG, VOLUMES_DIR, WORK_DIR};
use op_contract::spec::FetchSpec;

use super::home::Home;
use super::job::{Content, Job, plain_name};
use super::notes;

pub struct Request {
    /// `None` in a pod of format 1, which has no work volume.
    pub work_dir: Option<PathBuf>,
    /// `None` if no app needs `op-launch`.
    pub bin_dir: Option<PathBuf>,
    volumes_dir: PathBuf,
    /// `None` outside a pod.
    pub receipt: Option<PathBuf>,
    pub op: PathBuf,
    pub ca_dir: Option<OsString>,
    /// For each call of `op`.
    pub time_limit: Duration,
    /// The containers whose files to refresh, if this is a round of `op-refresh`.
    pub again: Option<Vec<String>>,
    /// At least one.
    pub jobs: Vec<Job>,
}

impl Request {
    pub fn read(arguments: &[OsString], variables: Variables) -> Result<Self> {
        let mut request = Self {
            work_dir: Path::new(WORK_DIR).is_dir().then(|| WORK_DIR.into()),
            bin_dir: Path::new(BIN_DIR).is_dir().then(|| BIN_DIR.into()),
            volumes_dir: VOLUMES_DIR.into(),
            receipt: Path::new(TERMINATION_LOG)
                .exists()
                .then(|| TERMINATION_LOG.into()),
            op: "/usr/local/bin/op".into(),
            ca_dir: None,
            time_limit: Duration::from_mins(2),
            again: None,
            jobs: Vec::new(),
        };
        let mut job = Job {
            dir: SECRETS_DIR.into(),
            variables,
            wants_values: true,
            file_mode: 0o444,
            ..Job::default()
        };
        request.read_flags(arguments, &mut job)?;
        if request.again.is_some() {
            notes::silence();
        }

        if let Some(mut spec) =
            FetchSpec::from_chunks(|name| job.variables.get(name.as_bytes()).cloned())?
        {
            let is_alone = spec.containers.len() == 1;
            spec.containers.retain(|container| {
                request
                    .again
                    .as_ref()
                    .is_none_or(|names| names.contains(&container.name))
            });
            ensure!(
                !spec.containers.is_empty(),
                "the fetch spec names no container"
            );
            request.ca_dir = spec.ca_dir.map(OsString::from);
            for container in spec.containers {
                let served =
                    Job::from_spec(container, &job.dir, &request.volumes_dir, &job.variables)?;
                request.jobs.push(Job {
                    container: served.container.filter(|_| !is_alone),
                    ..served
                });
            }
        } else {
            if job.wants_values {
                job.hide_ingredients()?;
            }
            request.jobs.push(job);
        }
        Ok(request)
    }

    pub fn home(&self) -> Result<Home> {
        let home = Home::create(self.work_dir.as_ref().unwrap_or(&self.jobs[0].dir))?;
        if let Some(volume) = &self.work_dir {
            home.register_user(volume)?;
        }
        Ok(home)
    }

    fn read_flags(&mut self, arguments: &[OsString], job: &mut Job) -> Result<()> {
        let text = |value: OsString| value.to_string_lossy().into_owned();
        let mut arguments = arguments.iter();
        while let Some(flag) = arguments.next() {
            let mut value = || {
                arguments
                    .next()
                    .cloned()
                    .with_context(|| format!("{} needs a value", flag.display()))
            };
            match flag.to_str() {
                Some("--dir") => job.dir = value()?.into(),
                Some("--work-dir") => self.work_dir = Some(value()?.into()),
                Some("--bin-dir") => self.bin_dir = Some(value()?.into()),
                Some("--volumes-dir") => self.volumes_dir = value()?.into(),
                Some("--receipt") => self.receipt = Some(value()?.into()),
                Some("--again") => {
                    self.again = Some(text(value()?).split(',').map(String::from).collect())
                }
                Some("--op") => self.op = value()?.into(),
                Some("--ca-dir") => self.ca_dir = Some(value()?),
                Some("--time-limit") => {
                    self.time_limit =
                        Duration::from_secs(text(value()?).parse().context("--time-limit")?);
                }
                Some("--files-only") => job.wants_values = false,
                Some("--file-mode") => {
                    job.file_mode =
                        u32::from_str_radix(&text(value()?), 8).context("--file-mode")?;
                }
                Some("--file") => {
                    job.files.push((
                        plain_name(text(value()?))?,
                        Content::Reference(value()?.into_vec()),
                    ));
                }
                Some("--template") => {
                    job.files.push((
                        plain_name(text(value()?))?,
                        Content::Template(value()?.into_vec()),
                    ));
                }
                _ => bail!("fetch has no flag {}; see --help", flag.display()),
            }
        }
        Ok(())
    }
}

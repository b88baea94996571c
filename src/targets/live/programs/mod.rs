//! The programs that a live run starts: etcd, kube-apiserver, the scheduler and the user's
//! companions, which are the shell commands given with `--companion`. [`Programs`] starts and
//! supervises them, and keeps their files in a private folder.

mod activity;
mod authority;
mod binaries;
mod control_plane;
pub(super) mod inquiry;
mod listeners;
mod log_file;
mod process;
mod secure_port;
mod usage;

use std::collections::BTreeMap;
use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub(crate) use activity::Activity;
pub(crate) use binaries::{Binaries, DEFAULT_VERSION, setup};
pub(crate) use log_file::LogFile;
pub(crate) use secure_port::{CpuProfile, SecurePort};
use tempfile::{TempDir, TempPath};
use tokio::time::timeout;
pub(crate) use usage::ResourceUsage;

use crate::base::{Error, Result};
use crate::host::temporary::CleanupList;
use crate::results::live::COMPANION_PREFIX;
use crate::scheduler::config::ExtenderConfig;
use authority::CertificateAuthority;
use process::Process;

pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);
const READY_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long one check of a program's readiness may take.
const READY_CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// These lie below the ports that Linux, macOS and Windows hand out by themselves.
const PROGRAM_PORTS: Range<u16> = 12_000..30_000;

/// A run's child processes and their private folder.
pub(crate) struct Programs {
    // Fields are dropped in order, so the processes end before their folder is removed.
    running: Vec<Process>,
    kubeconfig_copy: Option<TempPath>,
    folder: TempDir,
    // This names the folder and the kubeconfig's copy for removal if schedbench is killed, so it
    // must outlive both.
    cleanup_list: CleanupList,
    certificate_authority: CertificateAuthority,
}

/// The paths of a program's TLS certificate, key and CA certificate, in the private folder.
pub(crate) struct TlsFiles {
    certificate: PathBuf,
    key: PathBuf,
    ca_file: PathBuf,
}

impl Programs {
    /// The name under which schedbench's own resource usage is reported.
    pub const OWN_NAME: &str = "schedbench";

    pub fn new() -> Result<Self> {
        let cleanup_list = CleanupList::new();
        let folder = cleanup_list.private_folder();
        let folder = folder
            .map_err(|error| Error::run(format!("cannot make a temporary folder: {error}")))?;
        Ok(Self {
            running: Vec::new(),
            kubeconfig_copy: None,
            folder,
            cleanup_list,
            certificate_authority: CertificateAuthority::generate()?,
        })
    }

    /// Keeps the kubeconfig at a path of the user's choice until the run ends.
    pub fn copy_kubeconfig(&mut self, kubeconfig: &str, path: &Path) -> Result<()> {
        let copy = self
            .cleanup_list
            .private_file(path, kubeconfig.as_bytes())
            .map_err(|error| {
                let fix = "name a new file in a folder that exists";
                Error::input(format!(
                    "--write-kubeconfig: cannot write {}: {error}; {fix}",
                    path.display()
                ))
            })?;
        self.kubeconfig_copy = Some(copy);
        Ok(())
    }

    /// Writes a file into the private folder, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).map_err(|error| cannot_write(&path, &error))?;
        Ok(path)
    }

    /// Makes a folder within the private one, and returns its path.
    pub fn make_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        std::fs::create_dir(&path).map_err(|error| cannot_write(&path, &error))?;
        Ok(path)
    }

    /// Returns the log that the program of this name has, or will have once it is started.
    pub fn log_file(&self, name: &str) -> LogFile {
        LogFile::of(name, self.folder.path())
    }

    /// Fails if a program listens on any address but loopback.
    pub fn check_only_on_loopback(&self, name: &str) -> Result<()> {
        let processes = self.find(name).map(Process::members).unwrap_or_default();
        let mut addresses = listeners::addresses_of(&processes).into_iter();
        match addresses.find(|address| !address.ip().to_canonical().is_loopback()) {
            Some(address) => Err(Error::run(format!(
                "{name} listens on {address}, where other machines can reach it, so it was \
                 stopped; give it the flag that turns that port off or binds it to 127.0.0.1"
            ))),
            None => Ok(()),
        }
    }

    /// Runs a shell command with `KUBECONFIG` set, until the run ends.
    pub fn start_companion(
        &mut self,
        number: usize,
        script: &str,
        kubeconfig: &Path,
    ) -> Result<()> {
        let name = format!("{COMPANION_PREFIX}{number}");
        let mut command = Command::new("sh");
        // The script goes into a file, because it may hold a token and every user of the machine
        // can read a command line.
        command
            .arg(self.write(&format!("{name}.sh"), script)?)
            .env("KUBECONFIG", kubeconfig);
        self.start(&name, command)
    }

    /// Waits until each extender with a loopback URL accepts connections, since a companion that is
    /// still starting may serve it.
    pub async fn await_listeners(&mut self, extenders: &[ExtenderConfig]) -> Result<()> {
        let started = Instant::now();
        for extender in extenders {
            let Some(address) = loopback_address(&extender.name) else {
                continue;
            };
            while tokio::net::TcpStream::connect(&address).await.is_err() {
                self.check_alive()?;
                if started.elapsed() > START_TIMEOUT {
                    let message = format!("no companion listens on {address}; check the port");
                    return Err(extender.place.error(message));
                }
                tokio::time::sleep(READY_POLL_INTERVAL).await;
            }
        }
        Ok(())
    }

    /// Returns an error that says `what` went wrong with a program and quotes the tail of its log,
    /// or `None` if no such program was started.
    pub fn fault_of(&self, name: &str, what: &str) -> Option<Error> {
        Some(self.find(name)?.fault(what))
    }

    /// Returns what a program has printed, or `None` if no such program was started.
    pub fn log_of(&self, name: &str) -> Option<String> {
        self.find(name)?.log.text().ok()
    }

    /// Returns a program's log, opened at its start, and a view of whether the program is busy.
    pub fn follow(&self, name: &str) -> Option<(File, Activity)> {
        let process = self.find(name)?;
        let processes = process.members();
        Some((process.log.open().ok()?, Activity { processes }))
    }

    fn find(&self, name: &str) -> Option<&Process> {
        self.running.iter().find(|process| process.name == name)
    }

    /// Fails if any program has exited.
    pub fn check_alive(&mut self) -> Result<()> {
        for process in &mut self.running {
            process.check_alive()?;
        }
        Ok(())
    }

    /// Returns the name and the resource usage of each process, starting with schedbench itself.
    pub fn usage(&self) -> Vec<(String, ResourceUsage)> {
        let own = ResourceUsage::of_this_process().map(|usage| (Self::OWN_NAME.to_owned(), usage));
        let children = self
            .running
            .iter()
            .filter_map(|process| Some((process.name.clone(), process.usage()?)));
        own.into_iter().chain(children).collect()
    }

    fn start(&mut self, name: &str, command: Command) -> Result<()> {
        self.running
            .push(Process::start(name, command, self.folder.path())?);
        Ok(())
    }

    /// Starts a program and waits until `is_ready` returns true.
    pub async fn start_server(
        &mut self,
        name: &str,
        command: Command,
        is_ready: impl AsyncFn() -> bool,
    ) -> Result<()> {
        self.start(name, command)?;
        let index = self.running.len() - 1;
        let started = Instant::now();
        while timeout(READY_CHECK_TIMEOUT, is_ready()).await != Ok(true) {
            self.check_alive()?;
            if started.elapsed() > START_TIMEOUT {
                let problem = format!("was not ready after {} s", START_TIMEOUT.as_secs());
                return Err(self.running[index].fault(&problem));
            }
            tokio::time::sleep(READY_POLL_INTERVAL).await;
        }
        Ok(())
    }

    /// Issues a TLS certificate for the program `name`, and writes it with its key and the CA
    /// certificate.
    pub fn write_tls_files(&self, name: &str) -> Result<TlsFiles> {
        let credentials = self.certificate_authority.issue(name)?;
        Ok(TlsFiles {
            certificate: self.write(&format!("{name}.crt"), credentials.certificate.pem())?,
            key: self.write(&format!("{name}.key"), credentials.key.serialize_pem())?,
            ca_file: self.write(
                &format!("{name}-authority.crt"),
                self.certificate_authority.pem(),
            )?,
        })
    }

    /// Gives a Kubernetes program the flags that make it serve on a free port and accept the run's
    /// certificates.
    pub fn serve_securely(&self, tls: &TlsFiles, command: &mut Command) -> Result<SecurePort> {
        let [port] = free_ports()?;
        command
            .arg("--bind-address=127.0.0.1")
            .arg(format!("--secure-port={port}"));
        command
            .arg("--tls-cert-file")
            .arg(&tls.certificate)
            .arg("--tls-private-key-file")
            .arg(&tls.key);
        command.arg("--client-ca-file").arg(&tls.ca_file);
        SecurePort::new(port, &self.certificate_authority)
    }
}

/// Returns the `host:port` of a URL that points at this machine and names a port.
fn loopback_address(url: &str) -> Option<String> {
    let url: hyper::Uri = url.parse().ok()?;
    let host = url.host()?;
    let port = url.port_u16()?;
    matches!(host, "localhost" | "127.0.0.1" | "[::1]").then(|| format!("{host}:{port}"))
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::run(format!("cannot write {}: {error}", path.display()))
}

/// Finds ports for a program that is about to start. They are not left to the system to pick, since
/// it may give such a port to any outgoing connection before the program has bound it.
pub(crate) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let start = getrandom::u32().unwrap_or_default() as usize % PROGRAM_PORTS.len();
    let candidates = PROGRAM_PORTS.skip(start).chain(PROGRAM_PORTS.take(start));
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let ports: Vec<u16> = candidates.filter(is_free).take(N).collect();
    ports
        .try_into()
        .map_err(|_| Error::run("cannot find a free port on loopback"))
}

/// Returns `2 * BYTES` hex digits from the operating system's random generator.
pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::run(format!("the system has no randomness: {error}")))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(crate) fn feature_gates_flag(gates: &BTreeMap<String, bool>) -> Option<String> {
    let settings: Vec<String> = gates
        .iter()
        .map(|(name, is_on)| format!("{name}={is_on}"))
        .collect();
    (!settings.is_empty()).then(|| format!("--feature-gates={}", settings.join(",")))
}

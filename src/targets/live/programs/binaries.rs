//! Finds the Kubernetes programs in `--bin-dir`, on PATH or in schedbench's cache, and fills that
//! cache for `schedbench setup`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::{Error, Result};
use crate::k8s::DEFAULT_RELEASE;

pub(crate) const DEFAULT_VERSION: &str = DEFAULT_RELEASE.version();
const PROGRAMS: [&str; 4] = ["kube-scheduler", "kube-apiserver", "etcd", "kubectl"];
const INSTALLERS: [&str; 4] = ["micromamba", "mamba", "conda", "pixi"];
/// Older releases lack metrics that a run reads.
const OLDEST_MINOR: u32 = 32;

/// Where to look for the Kubernetes programs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Binaries {
    pub bin_dir: Option<PathBuf>,
    /// A release in the cache. If this is set, PATH is not searched.
    pub version: Option<String>,
}

impl Binaries {
    /// Returns a program's absolute path. If the user named a folder or a release, only that is
    /// searched, so that no other release is measured by accident.
    pub fn find(&self, program: &str) -> Result<PathBuf> {
        if let Some(folder) = &self.bin_dir {
            let fix =
                "name the folder that holds it, or leave the flag out and run `schedbench setup`";
            let missing = || {
                Error::input(format!(
                    "--bin-dir: {} has no {program}; {fix}",
                    folder.display()
                ))
            };
            return in_folder(folder, program).ok_or_else(missing);
        }
        if let Some(version) = &self.version {
            let missing = || {
                Error::input(format!(
                    "no {program} {version}; run `schedbench setup --version {version}`"
                ))
            };
            let cached = |version| {
                release_folder(version).map(|folder| in_folder(&folder.join("bin"), program))
            };
            let mut found = cached(version)?;
            if *version == DEFAULT_RELEASE.minor_version().to_string() {
                // A plain `setup` installs this release under its full version.
                found = found.or(cached(DEFAULT_VERSION)?);
            }
            return found.ok_or_else(missing);
        }
        let cached = || in_folder(&release_folder(DEFAULT_VERSION).ok()?.join("bin"), program);
        let fix = "run `schedbench setup`, or name the folder that holds it with --bin-dir";
        on_path(program)
            .or_else(cached)
            .ok_or_else(|| Error::input(format!("{program} is not on PATH; {fix}")))
    }

    /// Looks in `--bin-dir`, and then on PATH, for a program that is no part of Kubernetes.
    pub fn find_other(&self, program: &str) -> Option<PathBuf> {
        let folder = self.bin_dir.as_ref();
        folder
            .and_then(|folder| in_folder(folder, program))
            .or_else(|| on_path(program))
    }
}

fn in_folder(folder: &Path, program: &str) -> Option<PathBuf> {
    let path = folder.join(format!("{program}{}", env::consts::EXE_SUFFIX));
    std::path::absolute(path).ok().filter(|path| path.is_file())
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| in_folder(&folder, program))
}

/// Returns the folder in schedbench's cache into which a release is installed.
fn release_folder(version: &str) -> Result<PathBuf> {
    check_version(version)?;
    let from_env = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let user_cache =
        || from_env("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = from_env("SCHEDBENCH_CACHE").or_else(|| Some(user_cache()?.join("schedbench")));
    let cache = cache
        .ok_or_else(|| Error::input("there is no home folder; set SCHEDBENCH_CACHE to a folder"))?;
    Ok(cache.join(format!("kubernetes-{version}")))
}

fn check_version(version: &str) -> Result<()> {
    let parts: Option<Vec<u32>> = version.split('.').map(|part| part.parse().ok()).collect();
    match parts.as_deref() {
        Some([1, minor] | [1, minor, _]) if *minor >= OLDEST_MINOR => Ok(()),
        _ => Err(Error::input(format!(
            "`{version}` is not a supported Kubernetes release; use 1.{OLDEST_MINOR} or a later one, \
             such as {DEFAULT_VERSION}"
        ))),
    }
}

/// Installs a release from conda-forge unless the cache has it, and returns the folder of its
/// programs.
pub(crate) fn setup(version: &str) -> Result<PathBuf> {
    let prefix = release_folder(version)?;
    let bin = prefix.join("bin");
    let missing = || {
        PROGRAMS
            .into_iter()
            .find(|program| in_folder(&bin, program).is_none())
    };
    if missing().is_none() {
        return Ok(bin);
    }
    let found = INSTALLERS
        .into_iter()
        .find_map(|name| Some((name, on_path(name)?)));
    let (name, installer) = found.ok_or_else(|| {
        Error::input(format!(
            "setup needs one of {} on PATH. Install one, or download {} from the Kubernetes and \
             etcd release pages into one folder and pass it as --bin-dir",
            INSTALLERS.join(", "),
            PROGRAMS.join(", ")
        ))
    })?;
    let mut command = Command::new(installer);
    command
        .args(installer_arguments(name, version, &prefix))
        .env("PIXI_HOME", &prefix);
    let status = command
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status();
    let status = status.map_err(|error| Error::run(format!("cannot run {name}: {error}")))?;
    match missing() {
        None if status.success() => Ok(bin),
        Some(program) if status.success() => Err(Error::run(format!(
            "{name} put no {program} in {}",
            bin.display()
        ))),
        _ => Err(Error::run(format!(
            "{name} could not install Kubernetes {version} ({status}); its output says why"
        ))),
    }
}

fn installer_arguments(installer: &str, version: &str, prefix: &Path) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = match installer {
        "pixi" => ["global", "install", "--environment", "kubernetes"]
            .map(Into::into)
            .into(),
        _ => vec![
            "create".into(),
            "--yes".into(),
            "--override-channels".into(),
            "--prefix".into(),
            prefix.into(),
        ],
    };
    let server = format!("kubernetes-server={version}");
    let client = format!("kubernetes-client={version}");
    arguments.extend(["--channel", "conda-forge", &server, &client, "etcd"].map(Into::into));
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_supported_releases_name_a_cache_folder() {
        assert!(
            ["1.32", "1.33.4", "1.34.3", "1.40"]
                .iter()
                .all(|version| check_version(version).is_ok())
        );
        for version in ["1.31.0", "2.34", "1.34.3.1", "../1.34", "v1.34", ""] {
            assert!(
                check_version(version)
                    .unwrap_err()
                    .to_string()
                    .contains("use 1.32 or a later one"),
                "{version}"
            );
        }
    }

    #[test]
    fn a_named_folder_is_the_only_place_searched() {
        let folder = tempfile::tempdir().unwrap();
        let binaries = Binaries {
            bin_dir: Some(folder.path().into()),
            version: None,
        };
        assert!(
            binaries
                .find("sh")
                .unwrap_err()
                .to_string()
                .contains("has no sh")
        );
    }
}

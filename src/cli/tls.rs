use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Context;
use crate::config::Config;
use crate::fix::Millis;
use crate::os::{self, durable};

/// Apple's systems trust none that lasts longer.
const VALID_DAYS: i32 = 825;

#[derive(clap::Subcommand)]
pub(super) enum Tls {
    /// Make a self-signed certificate for a LAN: where [tls] says, or else beside the settings file
    SelfSigned {
        /// A further name or address by which people reach this machine; may be repeated
        #[arg(long = "name", value_name = "HOST")]
        names: Vec<String>,
        /// Replace the files that are there
        #[arg(long)]
        replace: bool,
    },
}

#[derive(Serialize)]
struct Made {
    certificate: PathBuf,
    key: PathBuf,
    names: BTreeSet<String>,
    expires: Date,
    sha256: String,
}

impl Tls {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let Self::SelfSigned { names, replace } = self;
        let config = &context.config;
        let (certificate, key) = files_of(config)?;
        ensure!(
            certificate != key,
            "tls.certificate and tls.key name one file, and this makes two"
        );
        for file in [&certificate, &key] {
            ensure!(
                replace || !file.exists(),
                "{} exists: give --replace to make a new one",
                file.display()
            );
        }
        let names = with_own_names(names, config)?;
        // From yesterday, for clocks that are a little behind.
        let first_day = Millis::now().date_in(&TimeZone::UTC).yesterday()?;
        let expires = first_day.checked_add(VALID_DAYS.days())?;
        let key_pair = KeyPair::generate()?;
        let signed = parameters(&names, first_day, expires)?.self_signed(&key_pair)?;

        let cannot_write = |file: &Path| format!("cannot write {}", file.display());
        write_key(&key, &key_pair, config).with_context(|| cannot_write(&key))?;
        write_certificate(&certificate, &signed.pem())
            .with_context(|| cannot_write(&certificate))?;
        let fingerprint = Sha256::digest(signed.der())
            .into_iter()
            .map(|byte| format!("{byte:02X}"));
        let made = Made {
            sha256: Vec::from_iter(fingerprint).join(":"),
            certificate,
            key,
            names,
            expires,
        };
        context.report(&made, |made| describe(made, config))
    }
}

fn files_of(config: &Config) -> Result<(PathBuf, PathBuf)> {
    if !config.tls.key.as_os_str().is_empty() {
        return Ok((config.tls.certificate.clone(), config.tls.key.clone()));
    }
    let settings =
        std::path::absolute(config.file.as_deref().unwrap_or("trackyard.toml".as_ref()))?;
    Ok((
        settings.with_file_name("fullchain.pem"),
        settings.with_file_name("key.pem"),
    ))
}

fn with_own_names(given: Vec<String>, config: &Config) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::from([
        "localhost".to_owned(),
        "127.0.0.1".to_owned(),
        os::host_name(),
    ]);
    for name in given {
        let is_host = url::Host::parse(&name).is_ok() || name.parse::<std::net::IpAddr>().is_ok();
        ensure!(
            is_host && name.is_ascii(),
            "{name:?} is not a host name or an address"
        );
        names.insert(name);
    }
    let public_url = url::Url::parse(&config.web.public_url).ok();
    let public_host = public_url.as_ref().and_then(url::Url::host_str);
    names.extend(public_host.map(|host| host.trim_matches(['[', ']']).to_owned()));
    let interfaces = if_addrs::get_if_addrs().context("cannot list this machine's addresses")?;
    names.extend(
        interfaces
            .iter()
            .map(|interface| interface.ip().to_string()),
    );
    Ok(names)
}

fn parameters(
    names: &BTreeSet<String>,
    first_day: Date,
    expires: Date,
) -> Result<CertificateParams> {
    let midnight =
        |date: Date| rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8);
    let mut parameters = CertificateParams::new(Vec::from_iter(names.iter().cloned()))?;
    parameters.distinguished_name = DistinguishedName::new();
    let common_name = format!("Trackyard on {:.48}", os::host_name());
    parameters
        .distinguished_name
        .push(DnType::CommonName, common_name);
    parameters.not_before = midnight(first_day);
    parameters.not_after = midnight(expires);
    // Whoever trusts it then trusts it for these names alone.
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(parameters)
}

/// The server runs as the data folder's owner, and nobody else may read the key.
fn write_key(file: &Path, key_pair: &KeyPair, config: &Config) -> Result<()> {
    durable::write_with_mode(file, key_pair.serialize_pem().as_bytes(), 0o600)?;
    if rustix::process::geteuid().is_root()
        && let Ok(folder) = fs::metadata(&config.data_dir)
    {
        chown(file, Some(folder.uid()), Some(folder.gid()))?;
    }
    Ok(())
}

/// Readable whatever the caller's umask is.
fn write_certificate(file: &Path, pem: &str) -> Result<()> {
    durable::write(file, pem.as_bytes())?;
    Ok(fs::set_permissions(
        file,
        fs::Permissions::from_mode(0o644),
    )?)
}

fn describe(made: &Made, config: &Config) -> String {
    let next_step = match config.tls.key.as_os_str().is_empty() {
        true => format!(
            "To use it, set these under [tls] in the settings, and restart:\n  certificate = {:?}\n  key = {:?}",
            made.certificate, made.key
        ),
        false => "A server that speaks HTTPS already picks it up by itself.".to_owned(),
    };
    format!(
        "Made a certificate for {}, valid until {}.\nBrowsers warn of it until they are told to trust it. Its SHA-256 is\n  {}\n{next_step}",
        Vec::from_iter(made.names.iter().map(String::as_str)).join(", "),
        made.expires,
        made.sha256
    )
}

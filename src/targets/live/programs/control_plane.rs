//! Starts etcd and kube-apiserver on loopback, for `--target control-plane`. No controller manager
//! runs beside them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::authority::key_error;
use super::binaries::Binaries;
use super::{Programs, feature_gates_flag, free_ports, random_hex};
use crate::base::Result;

/// These admission plugins are off because pods arrive already admitted, and because no controller
/// runs that would lift a taint, remove a finalizer or make a service account.
const DISABLED_ADMISSION_PLUGINS: &str = "\
    ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass,LimitRanger,ResourceQuota,\
    PodSecurity,DefaultStorageClass,StorageObjectInUseProtection";

const TOKEN_BYTES: usize = 24;
const ETCD_QUOTA_BYTES: u64 = 8 << 30;

impl Programs {
    /// Starts etcd and kube-apiserver, and returns an administrator's kubeconfig once they are
    /// ready. `alpha_api` is a group and version to serve beside the usual ones.
    pub async fn start_control_plane(
        &mut self,
        binaries: &Binaries,
        gates: &BTreeMap<String, bool>,
        alpha_api: Option<&str>,
    ) -> Result<Value> {
        let mut server = Command::new(binaries.find("kube-apiserver")?);
        let etcd_url = self.start_etcd(binaries).await?;
        let tls = self.write_tls_files("kube-apiserver")?;
        let port = self.serve_securely(&tls, &mut server)?;
        server
            .arg("--etcd-certfile")
            .arg(&tls.certificate)
            .arg("--etcd-keyfile")
            .arg(&tls.key);
        server.arg("--etcd-cafile").arg(&tls.ca_file);
        let token = random_hex::<TOKEN_BYTES>()?;
        let tokens = self.write(
            "tokens.csv",
            format!("{token},schedbench,schedbench,system:masters\n"),
        )?;
        let key = rcgen::KeyPair::generate().map_err(key_error)?;
        server
            .arg(format!("--etcd-servers={etcd_url}"))
            .arg("--token-auth-file")
            .arg(tokens);
        server
            .arg("--service-account-key-file")
            .arg(self.write("accounts.pub", key.public_key_pem())?);
        server
            .arg("--service-account-signing-key-file")
            .arg(self.write("accounts.key", key.serialize_pem())?);
        server
            .arg(format!(
                "--disable-admission-plugins={DISABLED_ADMISSION_PLUGINS}"
            ))
            .args(feature_gates_flag(gates))
            .args(alpha_api.map(|api| format!("--runtime-config={api}=true")))
            .args([
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-cluster-ip-range=10.96.0.0/12",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--authorization-mode=RBAC",
                "--anonymous-auth=false",
                "--allow-privileged",
            ]);
        self.start_server("kube-apiserver", server, async || {
            port.get("/readyz").await.is_ok()
        })
        .await?;
        let cluster = json!({
            "server": format!("https://{}", port.address),
            "certificate-authority-data": STANDARD.encode(self.certificate_authority.pem()),
        });
        let context = json!({"cluster": "schedbench", "user": "schedbench"});
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "schedbench", "cluster": cluster}],
            "users": [{"name": "schedbench", "user": {"token": token}}],
            "contexts": [{"name": "schedbench", "context": context}],
            "current-context": "schedbench",
        }))
    }

    /// Starts etcd, and returns the URL for its clients once it listens.
    async fn start_etcd(&mut self, binaries: &Binaries) -> Result<String> {
        let [client_port, peer_port] = free_ports()?;
        let [clients, peers] =
            [client_port, peer_port].map(|port| format!("https://127.0.0.1:{port}"));
        let mut etcd = Command::new(binaries.find("etcd")?);
        etcd.arg("--data-dir").arg(self.folder.path().join("etcd"));
        etcd.args([
            "--listen-client-urls",
            &clients,
            "--advertise-client-urls",
            &clients,
        ]);
        etcd.args([
            "--listen-peer-urls",
            &peers,
            "--initial-advertise-peer-urls",
            &peers,
        ]);
        etcd.arg(format!("--initial-cluster=default={peers}"))
            .arg(format!("--quota-backend-bytes={ETCD_QUOTA_BYTES}"));
        let tls = self.write_tls_files("etcd")?;
        for prefix in ["--", "--peer-"] {
            etcd.arg(format!("{prefix}cert-file"))
                .arg(&tls.certificate)
                .arg(format!("{prefix}key-file"))
                .arg(&tls.key);
            etcd.arg(format!("{prefix}trusted-ca-file"))
                .arg(&tls.ca_file)
                .arg(format!("{prefix}client-cert-auth"));
        }
        // etcd reads any of its flags from an `ETCD_` variable, and an inherited one could open a
        // port that needs no certificate.
        for (variable, _) in std::env::vars_os() {
            if variable
                .to_str()
                .is_some_and(|name| name.starts_with("ETCD_") && name != "ETCD_UNSUPPORTED_ARCH")
            {
                etcd.env_remove(variable);
            }
        }
        let is_listening = async || {
            TcpStream::connect((Ipv4Addr::LOCALHOST, client_port))
                .await
                .is_ok()
        };
        self.start_server("etcd", etcd, is_listening).await?;
        Ok(clients)
    }
}

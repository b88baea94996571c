//! Finds the TCP ports on which processes listen, so that a scheduler that was given the run's
//! credentials cannot stay open to the network.

use std::net::SocketAddr;

/// Returns the addresses on which these processes listen. Only Linux tells.
#[cfg(target_os = "linux")]
pub(super) fn addresses_of(processes: &[u32]) -> Vec<SocketAddr> {
    use procfs::net::TcpState;
    use procfs::process::{FDTarget, Process};

    let mut addresses = Vec::new();
    // A process that has ended meanwhile listens on nothing.
    for process in processes
        .iter()
        .flat_map(|id| Process::new(id.cast_signed()))
    {
        let mut sockets = Vec::new();
        for file in process.fd().into_iter().flatten().flatten() {
            if let FDTarget::Socket(inode) = file.target {
                sockets.push(inode);
            }
        }
        for entry in [process.tcp(), process.tcp6()]
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.state == TcpState::Listen && sockets.contains(&entry.inode) {
                addresses.push(entry.local_address);
            }
        }
    }
    addresses
}

#[cfg(not(target_os = "linux"))]
pub(super) fn addresses_of(_: &[u32]) -> Vec<SocketAddr> {
    Vec::new()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Ipv4Addr, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_listener_is_found_and_a_connection_is_not() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let found = addresses_of(&[std::process::id()]);
        assert!(found.contains(&listener.local_addr().unwrap()));
        assert!(!found.contains(&client.local_addr().unwrap()));
    }
}

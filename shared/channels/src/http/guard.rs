//! Keeps webhooks away from private networks.
//!
//! Names are checked in the resolver, so the address that was checked is the one connected to.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// IANA's special-purpose ranges that are not reachable across the internet. For IPv6, only those
/// within global unicast.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
     192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
     224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|network| network.parse().expect("a CIDR"))
        .collect()
});

#[derive(Debug, thiserror::Error)]
#[error("the address is private; to allow it, list its network under `[webhook] allow_networks`")]
pub(super) struct Refused;

#[derive(Clone)]
pub(super) struct Guard {
    allowed: Arc<[IpNet]>,
}

impl Guard {
    pub fn new(allowed: &[IpNet]) -> Self {
        Guard { allowed: allowed.into() }
    }

    /// The HTTP client does not ask the resolver about an address written as one.
    pub fn check_literal(&self, url: &Url) -> Result<(), Refused> {
        match url.host() {
            Some(Host::Ipv4(ip)) if !self.permits(ip.into()) => Err(Refused),
            Some(Host::Ipv6(ip)) if !self.permits(ip.into()) => Err(Refused),
            _ => Ok(()),
        }
    }

    fn permits(&self, ip: IpAddr) -> bool {
        let ip = match ip.to_canonical() {
            // NAT64 carries an IPv4 address in its last 32 bits.
            IpAddr::V6(ip) if ip.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(ip.to_bits() as u32).into()
            }
            ip => ip,
        };
        let within = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&ip));
        let is_unicast = match ip {
            IpAddr::V4(_) => true,
            IpAddr::V6(ip) => ip.segments()[0] >> 13 == 1,
        };
        within(&self.allowed) || (is_unicast && !within(&PRIVATE))
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<_> = found.filter(|address| guard.permits(address.ip())).collect();
            if permitted.is_empty() {
                return Err(Refused.into());
            }
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(guard: &Guard, host: &str) -> bool {
        guard.check_literal(&format!("http://{host}/").parse().unwrap()).is_ok()
    }

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let guard = Guard::new(&[]);
        let private = "127.0.0.1 2130706433 0x7f.1 0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.169.254 \
                       100.64.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [::10.0.0.1] \
                       [64:ff9b::a00:1] [2002:a00:1::] [fd00:ec2::254] [fe80::1] [ff02::1]";
        for host in private.split_whitespace() {
            assert!(!passes(&guard, host), "{host}");
        }
        for host in ["8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::808:808]"] {
            assert!(passes(&guard, host), "{host}");
        }
    }

    #[test]
    fn an_allowed_network_opens_only_itself() {
        let guard = Guard::new(&["10.1.0.0/16".parse().unwrap()]);
        assert!(passes(&guard, "10.1.2.3"));
        assert!(!passes(&guard, "10.2.0.1"));
    }
}

//! The addresses of nodes, Pods and load balancers.
//!
//! An operator may well dial them. They lie in 198.18.0.0/15, which is reserved for tests, since the usual ranges lead
//! to real Pods when the harness itself runs in a cluster. Loopback would be refused in Endpoints.

use std::{collections::HashSet, net::Ipv4Addr};

const PODS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const NODES: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);
const BALANCERS: Ipv4Addr = Ipv4Addr::new(198, 19, 128, 1);

/// The address of the node with this number.
pub fn of_node(index: u16) -> Ipv4Addr {
    Ipv4Addr::from_bits(NODES.to_bits() + u32::from(index))
}

/// Hands out addresses in turn, so that a replaced Pod gets a new one.
pub struct Pool {
    first: Ipv4Addr,
    size: u32,
    next: u32,
    taken: HashSet<Ipv4Addr>,
}

impl Pool {
    pub fn for_pods() -> Self {
        Self::new(PODS, (1 << 16) - 2)
    }

    pub fn for_balancers() -> Self {
        Self::new(BALANCERS, (1 << 15) - 2)
    }

    fn new(first: Ipv4Addr, size: u32) -> Self {
        Self { first, size, next: 0, taken: HashSet::new() }
    }

    /// `None` if all are taken.
    pub fn take(&mut self) -> Option<Ipv4Addr> {
        (0..self.size).find_map(|_| {
            let address = Ipv4Addr::from_bits(self.first.to_bits() + self.next);
            self.next = (self.next + 1) % self.size;
            self.taken.insert(address).then_some(address)
        })
    }

    pub fn release(&mut self, address: Ipv4Addr) {
        self.taken.remove(&address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_used_again_last_and_never_twice_at_once() {
        let mut pool = Pool::new(PODS, 3);
        let first = pool.take().unwrap();
        pool.release(first);
        let later: Vec<_> = std::iter::from_fn(|| pool.take()).map(|address| address.octets()[3]).collect();
        assert_eq!(later, [2, 3, 1]);
    }
}

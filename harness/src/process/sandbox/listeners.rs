//! Asks the kernel which TCP ports listen, as sock_diag(7) describes.
//!
//! `/proc/net/tcp` says the same, but takes milliseconds, since it goes through every connection of the machine.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read, Write},
};

use nix::libc::{AF_INET, AF_INET6, IPPROTO_TCP};

const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: u32 = 72;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
/// `NLM_F_REQUEST | NLM_F_DUMP`.
const ASK_FOR_ALL: u16 = 0x301;
const NLMSG_DONE: u16 = 3;
const LISTENING_STATE: u32 = 1 << 10;

/// Whether more of an answer is to come.
#[derive(Debug, PartialEq)]
enum Rest {
    More,
    Done,
}

/// The listening ports of the network that `socket` was made in.
pub fn ports(mut socket: &File) -> io::Result<BTreeSet<u16>> {
    let mut ports = BTreeSet::new();
    let mut buffer = vec![0; 32 << 10];
    for family in [AF_INET, AF_INET6] {
        socket.write_all(&request(family as u8))?;
        loop {
            let length = socket.read(&mut buffer)?;
            if read_answer(&buffer[..length], &mut ports).ok_or(io::ErrorKind::Unsupported)? == Rest::Done {
                break;
            }
        }
    }
    Ok(ports)
}

fn request(family: u8) -> Vec<u8> {
    let mut request = REQUEST_BYTES.to_ne_bytes().to_vec();
    request.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request.extend(ASK_FOR_ALL.to_ne_bytes());
    request.resize(HEADER_BYTES, 0);
    request.extend([family, IPPROTO_TCP as u8, 0, 0]);
    request.extend(LISTENING_STATE.to_ne_bytes());
    request.resize(REQUEST_BYTES as usize, 0);
    request
}

/// Adds the ports in one datagram. `None` if the kernel refused.
fn read_answer(mut datagram: &[u8], ports: &mut BTreeSet<u16>) -> Option<Rest> {
    loop {
        let length = u32::from_ne_bytes(*datagram.first_chunk()?) as usize;
        let body = datagram.get(HEADER_BYTES..length)?;
        match u16::from_ne_bytes(*datagram.get(4..)?.first_chunk()?) {
            NLMSG_DONE => return body.iter().take(4).all(|byte| *byte == 0).then_some(Rest::Done),
            SOCK_DIAG_BY_FAMILY => ports.insert(u16::from_be_bytes(*body.get(4..)?.first_chunk()?)),
            _ => return None,
        };
        datagram = datagram.get(length.next_multiple_of(4)..).unwrap_or_default();
        if datagram.is_empty() {
            return Some(Rest::More);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_port_is_read_only_from_a_whole_message(port: u16, cut in 0..=24_usize) {
            let mut message = request(0)[..24].to_vec();
            message[..4].copy_from_slice(&24_u32.to_ne_bytes());
            message[20..22].copy_from_slice(&port.to_be_bytes());
            let mut ports = BTreeSet::new();
            let is_whole = cut == 24;
            prop_assert_eq!(read_answer(&message[..cut], &mut ports), is_whole.then_some(Rest::More));
            prop_assert_eq!(ports.first(), is_whole.then_some(&port));
        }
    }
}

//! Follows lists and watches as they stream past, in constant memory.

mod events;
mod page;
mod token;

pub use events::{Boundaries, InitialEvents, InitialEventsEnd, declines_streaming};
pub use page::PageScanner;
pub use token::{continued_version, page_token};

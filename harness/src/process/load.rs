//! Whether this machine's cores have time to spare.

use std::{fs, time::Duration};

/// Below this share of idle time, more work would only slow the rest down.
const SPARE: f64 = 0.15;

/// Watches the cores for `length`. Where the system does not tell, they are taken to have time.
pub async fn has_spare_cpu(length: Duration) -> bool {
    let read = || ticks(&fs::read_to_string("/proc/stat").ok()?);
    let Some((idle_before, all_before)) = read() else { return true };
    tokio::time::sleep(length).await;
    read().is_none_or(|(idle, all)| {
        idle.saturating_sub(idle_before) as f64 >= all.saturating_sub(all_before) as f64 * SPARE
    })
}

/// The time that was idle or went to work of low priority, and all time.
fn ticks(stat: &str) -> Option<(u64, u64)> {
    let columns = stat.lines().next()?.split_whitespace().skip(1).map(|column| column.parse().ok());
    let [user, nice, system, idle, waiting]: [u64; 5] = columns.take(5).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some((nice + idle + waiting, user + nice + system + idle + waiting))
}

#[cfg(test)]
mod tests {
    #[test]
    fn work_of_low_priority_leaves_time_to_spare() {
        assert_eq!(super::ticks("cpu  100 20 30 4 1 0 0 0 0 0\ncpu0 1 1 1 1 1"), Some((25, 155)));
        assert_eq!(super::ticks("cpu 1 2"), None);
    }
}

// Spends its time in a closure, called from a generic function.
use std::time::{Duration, Instant};

#[inline(never)]
fn repeat<F: Fn(u64) -> u64>(step: F) -> u64 {
    let mut spent = Duration::ZERO;
    let mut value = 1;
    while spent < Duration::from_millis(200) {
        let start = Instant::now();
        value = step(value); // CALLS_STEP
        spent += start.elapsed().min(Duration::from_millis(2)); // more was a wait for a CPU
    }
    value
}

fn main() {
    let value = repeat(
        #[inline(never)]
        |seed| (0..100_000).fold(seed, |sum: u64, i| sum.wrapping_mul(sum) ^ i), // FOLDS
    );
    println!("{}", value);
}

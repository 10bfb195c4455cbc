// Leaks 10 MB in 1,000 vectors, through Rust's default allocator.
#[inline(never)]
fn leak_vectors() -> usize {
    (0..1000).map(|_| vec![1u8; 10_000].leak().as_ptr() as usize % 2).sum()
}

fn main() {
    std::process::exit(leak_vectors() as i32);
}

// Something for rustc to compile. Its generic collections give the compiler plenty to do.
use std::collections::{BTreeMap, HashMap};

fn main() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in std::env::args() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }

    let mut by_count: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (word, count) in counts {
        by_count.entry(count).or_default().push(word);
    }
    for words in by_count.values_mut() {
        words.sort();
    }
    println!("{:?}", by_count);
}

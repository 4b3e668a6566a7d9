// build: rustc -O -g
// As many threads as there are processors race to fill one randomly seeded hash map. What it prints shows both the
// schedule and the seed.
use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;

fn main() {
    let owners = Mutex::new(HashMap::new());
    thread::scope(|scope| {
        for worker in 0..thread::available_parallelism().unwrap().get().max(2) {
            let owners = &owners;
            scope.spawn(move || (0..10_000).for_each(|key| _ = owners.lock().unwrap().insert(key.to_string(), worker)));
        }
    });
    let owners = owners.into_inner().unwrap();
    println!("{:?} {}", owners.keys().next(), owners.values().sum::<usize>());
}

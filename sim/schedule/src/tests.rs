use super::*;

fn turns(scheduler: &mut Scheduler<char>, count: usize) -> String {
    (0..count).filter_map(|_| scheduler.pick().inspect(|_| scheduler.end_turn())).collect()
}

#[test]
fn threads_take_turns_in_the_order_they_were_woken() {
    let mut scheduler = Scheduler::new(0);
    "abcab".chars().for_each(|thread| scheduler.wake(thread));
    assert_eq!(turns(&mut scheduler, 4), "abca");
    scheduler.block('c');
    assert_eq!(turns(&mut scheduler, 3), "bab");
    "ab".chars().for_each(|thread| scheduler.block(thread));
    assert_eq!(scheduler.pick(), None);
}

#[test]
fn a_turn_is_timed_from_the_first_question() {
    let mut scheduler = Scheduler::new(0);
    scheduler.wake('a');
    scheduler.pick();
    scheduler.advance(Nanos::SECOND);
    let left = scheduler.turn_left();
    assert!((QUANTUM * 3 / 4..QUANTUM * 5 / 4).contains(&left.0));
    scheduler.advance(Nanos(10));
    assert_eq!(scheduler.turn_left(), left - Nanos(10));
    scheduler.advance(Nanos::SECOND);
    assert_eq!(scheduler.turn_left(), Nanos::ZERO);
}

#[test]
fn the_seed_alone_decides_the_length_of_turns() {
    let first_turn = |seed| Scheduler::<char>::new(seed).turn_left();
    assert_eq!(first_turn(1), first_turn(1));
    assert_ne!(first_turn(1), first_turn(2));
}

#[test]
fn alarms_ring_by_time_then_by_age() {
    let mut alarms = Alarms::default();
    let ids = [(5, 'a'), (3, 'b'), (5, 'c'), (4, 'd')].map(|(at, name)| alarms.set(Nanos(at), name));
    assert_eq!(alarms.take(ids[3]), Some('d'));
    let rung: String = std::iter::from_fn(|| alarms.take(alarms.first()?.0)).collect();
    assert_eq!(rung, "bac");
    assert!(!alarms.is_pending(ids[0]));
}

#[test]
fn streams_of_one_seed_differ() {
    assert_eq!(Random::new(7, 1).bytes(20), Random::new(7, 1).bytes(20));
    assert_ne!(Random::new(7, 1).bytes(20), Random::new(7, 2).bytes(20));
}

//! Parsing and limits.

use rgrind_cachemodel::*;

#[test]
fn sizes_take_units_and_ways_need_not_be_a_power_of_two() {
    for (text, description) in [
        ("32768,8,64", "32768 B, 64 B, 8-way associative"),
        (" 48k, 12, 64\r", "49152 B, 64 B, 12-way associative"),
        ("8M,1,128", "8388608 B, 128 B, direct-mapped"),
        ("1KiB,32,32", "1024 B, 32 B, 32-way associative"),
    ] {
        assert_eq!(text.parse::<Geometry>().unwrap().description(), description);
    }
    assert_eq!("32,4,2M".parse::<TlbGeometry>().unwrap().to_string(), "32,4,2097152");
}

#[test]
fn refusals_name_the_cause() {
    for (text, cause) in [
        ("32768,8", "size,ways,line"),
        ("32X,8,64", "'32X' is not"),
        ("-1,8,64", "'-1' is not"),
        ("99999999999999999G,8,64", "is not a whole number"),
        ("32768,0,64", "ways"),
        ("32768,8,16", "line size"),
        ("32768,8,48", "line size"),
        ("64,1,64", "more than one line"),
        ("2G,8,64", "less than 2G"),
        ("49152,8,64", "49152,12,64 would do"),
        ("128,8,64", "128,2,64 would do"),
    ] {
        let message = text.parse::<Geometry>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
    for (text, cause) in [("64,4,64", "page size"), ("0,4,4K", "entries"), ("1536,8,4K", "1536,12,4096 would do")] {
        let message = text.parse::<TlbGeometry>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_host_cache_trades_sets_for_ways() {
    assert_eq!(Geometry::nearest(12 << 20, 16, 64).unwrap().to_string(), "12582912,24,64");
    assert_eq!(Geometry::nearest(37_486_592, 11, 64).unwrap().to_string(), "37748736,18,64");
}

#[test]
fn built_in_geometries_pass_the_checks() {
    for caches in PRESETS.iter().map(|preset| preset.caches).chain([Caches::DEFAULT, Caches::UNDETECTED]) {
        for level in [caches.i1, caches.d1, caches.ll].into_iter().chain(caches.ml) {
            assert_eq!(level.to_string().parse(), Ok(level));
        }
    }
    let tlbs = Tlbs::default();
    [tlbs.itlb, tlbs.dtlb, tlbs.stlb].into_iter().for_each(|tlb| assert_eq!(tlb.to_string().parse(), Ok(tlb)));
    assert_eq!(Preset::named("Zen3").unwrap().caches.ll.size(), 32 << 20);
}

#[test]
fn any_text_is_refused_or_survives_a_round_trip() {
    let pieces =
        ["0", "1", "3", "8", "12", "64", "64", "4096", "32K", "8M", "2G", "18446744073709551615", "é", " ", ""];
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let fields: Vec<_> = (0..rng.usize(2..5)).map(|_| rng.choice(pieces).unwrap()).collect();
        if let Ok(geometry) = fields.join(",").parse::<Geometry>() {
            assert_eq!(geometry.to_string().parse(), Ok(geometry));
            accepted += 1;
        }
        if let Ok(geometry) = fields.join(",").parse::<TlbGeometry>() {
            assert_eq!(geometry.to_string().parse(), Ok(geometry));
        }
    }
    assert!(accepted > 0);
}

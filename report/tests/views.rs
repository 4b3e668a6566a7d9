//! Every view, in every format, on profiles whose figures and names make no sense.

use fastrand::Rng;
use rgrind_report::annotate::Lookup;
use rgrind_report::diff::Judgement;
use rgrind_report::view::{Options, Order, TreeLimits, Viewer};
use rgrind_report::{Comparison, Document, Format, Grouping, Run, Summary};

const WORDS: [&str; 16] =
    ["f", "'2", "'", "::", "<", ">", "(", ")", "operator", " ", "界", ".cold", "/", "\x1b", "|`\"", "]"];
const GROUPINGS: [Grouping; 5] =
    [Grouping::Function, Grouping::Name, Grouping::Class, Grouping::File, Grouping::Object];

fn nonsense(random: &mut Rng) -> Run {
    let mut text =
        String::from("positions: instr line\nevent: X = 9223372036854775807 Ir - Dr\nevents: Ir Dr Dw D1mr\n");
    for _ in 0..random.usize(1..30) {
        let name: String = (0..random.usize(..5)).map(|_| random.choice(WORDS).unwrap()).collect();
        let [address, cost] = [(); 2].map(|()| random.choice([0, 1, 7, u64::MAX]).unwrap());
        let (place, own) = (format!("{address} {}", cost as u32), cost.min(u64::MAX / 32));
        text += &match random.u8(..7) {
            0 => format!("fn={name}\n"),
            1 => format!("fl={name}\n"),
            2 => format!("cfn={name}\ncalls={address} {place}\n{place} {cost} {address}\n"),
            3 => format!("jcnd={cost}/{address} {place}\n{place}\n"),
            4 => format!("#rgrind1 data {cost} {cost} {own} 0 0 {cost}\theap\tx{name}\n"),
            _ => format!("{place} {own} 1 0 {own}\n"),
        };
    }
    let profile = outfmt::Parts::new(text.as_bytes()).next().unwrap().unwrap();
    Run { profile, parts: Vec::new(), written: None, warnings: Vec::new() }
}

fn check_formats(document: &Document, width: usize) {
    for format in [Format::Text { colour: false, width: Some(width) }, Format::Markdown, Format::Csv, Format::Json] {
        let mut bytes = Vec::new();
        document.write(&mut bytes, format).unwrap();
        match format {
            Format::Json => assert_eq!(serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()["version"], 1),
            Format::Csv => assert!(bytes.ends_with(b"\n")),
            _ => assert!(!bytes.contains(&0x1b)),
        }
    }
}

#[test]
fn any_profile_gives_a_well_formed_answer_or_a_refusal() {
    let mut answers = 0;
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let (run, lookup, width) = (nonsense(random), Lookup::default(), random.usize(1..100));
        let options =
            Options { grouping: random.choice(GROUPINGS).unwrap(), is_data: random.bool(), ..Options::default() };
        let mut viewer = Viewer::new(&run, options).unwrap();
        let documents = [
            viewer.flat(Order::PerCall, None),
            viewer.calls(Some("*"), Some("*")),
            viewer.tree(None, TreeLimits { depth: None, threshold: 0.0 }),
            viewer.source(Some("*"), u32::MAX, &lookup),
            viewer.disassembly("*", &lookup),
        ];
        answers += documents.into_iter().flatten().map(|document| check_formats(&document, width)).count();
        viewer.data().iter().for_each(|document| check_formats(document, width));

        let comparison = Comparison::new(Summary::new(&run), Summary::new(&nonsense(random))).unwrap();
        let judgement = Judgement::new(&comparison, &[], &[], true).unwrap();
        check_formats(&judgement.document(None), width);
    }
    assert!(answers > 2000, "only {answers} answers");
}

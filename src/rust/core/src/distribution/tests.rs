use super::*;
use crate::data::{Fields, Rows};
use crate::outcome::Outcome;

/// Values spread evenly from 0 to 1, in no order.
fn shares(len: usize) -> impl Iterator<Item = f64> {
    (0..len).map(|k| (k as f64 * 0.618_033_988_749_895).fract())
}

/// Each bar must hold just the rows between its edges, whether or not the lattice counted them.
fn check(keys: &[f64], is_probability: bool) {
    let y: Vec<f64> = (0..keys.len()).map(|row| f64::from(row % 3 == 0)).collect();
    let columns = Fields {
        outcome: Some(Column::Doubles(&y)),
        along: (!is_probability).then_some(Column::Doubles(keys)),
        ..Fields::new(Column::Doubles(keys))
    };
    let sample = Sample::new(Outcome::EVENTS, columns);
    let extent = [f64::min, f64::max].map(|end| keys.iter().copied().reduce(end).unwrap());
    let mut fine = FineCounts::new(&sample).unwrap();
    let count = |block: &Block, _: &Rows| {
        let mut slots = [0; BLOCK];
        fine.counter(block, None, &mut slots).count(block);
        Ok(())
    };
    sample.read(0..keys.len(), count).unwrap();
    let [direct, joined] = [None, Some(fine)]
        .map(|fine| of_sample(&sample, (keys.len() as f64, extent), fine, Runner::SERIAL).unwrap());
    assert_eq!(direct, joined);
    assert!(direct.len() <= 330 && direct.windows(2).all(|pair| pair[0].upper <= pair[1].lower));
    assert_eq!(direct.iter().map(|bar| bar.events + bar.others).sum::<f64>(), keys.len() as f64);
    for bar in direct {
        let is_last = is_probability && bar.upper == 1.0;
        let rows = (0..keys.len()).filter(|&i| keys[i] >= bar.lower);
        let inside: Vec<f64> =
            rows.filter(|&i| is_last || keys[i] < bar.upper).map(|i| y[i]).collect();
        let events: f64 = inside.iter().sum();
        assert_eq!([bar.events, bar.others], [events, inside.len() as f64 - events], "{bar:?}");
    }
}

#[test]
fn bars_hold_the_probabilities_between_their_edges() {
    let shapes: [fn(f64) -> f64; 8] = [
        |u| u,
        |u| (u * 8.0).round() / 8.0,
        |u| u.powi(12),
        |u| 1.0 - u.powi(12),
        |u| 0.4999 + u / 1e3,
        |u| u / 1e14,
        |_| 0.3,
        |_| 1.0,
    ];
    for (shape, len) in shapes.iter().flat_map(|shape| [1, 50, 3000].map(|len| (shape, len))) {
        check(&shares(len).map(shape).collect::<Vec<_>>(), true);
    }
}

#[test]
fn bars_hold_the_numbers_between_their_edges() {
    let shapes: [fn(f64) -> f64; 8] = [
        |u| (u * 40.0).round() - 20.0,
        |u| (20.0 * u).exp(),
        |u| -(20.0 * u).exp(),
        |u| 1e9 + u,
        |u| (u - 0.5) * 1e100,
        |u| (u - 0.3) / 1e7,
        |_| 0.0,
        |_| -64.0,
    ];
    for (shape, len) in shapes.iter().flat_map(|shape| [1, 50, 3000].map(|len| (shape, len))) {
        check(&shares(len).map(shape).collect::<Vec<_>>(), false);
    }
}

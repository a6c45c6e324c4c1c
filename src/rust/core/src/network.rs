//! Batcher's bitonic sort, of several lists at once.
//!
//! Its comparisons do not depend on the values, so each list has a lane of a vector and there is no
//! branch to mispredict. Three rounds of comparisons are made in registers, between loads.

/// The length to which lists of `len` values must be padded, with infinity.
pub fn padded_len(len: usize) -> usize {
    len.next_power_of_two().max(8)
}

/// Spelt out, so that every index is a constant and the values stay in registers.
macro_rules! order {
    ($values:ident: $($a:literal $b:literal),*) => {$(
        let (a, b) = ($values[$a], $values[$b]);
        for lane in 0..a.len() {
            $values[$a][lane] = if a[lane] < b[lane] { a[lane] } else { b[lane] };
            $values[$b][lane] = if a[lane] > b[lane] { a[lane] } else { b[lane] };
        }
    )*};
}

/// Loads the values at these `places` of a `block`, orders the given pairs of them, and stores them.
macro_rules! round {
    ($block:ident[$places:expr; $($k:literal)*] $($pairs:tt)*) => {{
        let places = $places;
        let mut values = [$($block[places($k)]),*];
        order!(values: $($pairs)*);
        $($block[places($k)] = values[$k];)*
    }};
}

/// Sorts each lane. All but the first `len` values are padding, which never moves.
#[inline(always)]
pub fn sort<T: Copy + PartialOrd, const LANES: usize>(values: &mut [[T; LANES]], len: usize) {
    for block in values.chunks_exact_mut(8).take(len.div_ceil(8)) {
        round!(block[|k: usize| k; 0 1 2 3 4 5 6 7]
            0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7, 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
    }
    let mut size = 16;
    while size <= values.len() {
        for (k, block) in values.chunks_exact_mut(size).enumerate() {
            if k * size + size / 2 < len {
                merge(block, len - k * size);
            }
        }
        size *= 2;
    }
}

/// Sorts a block whose halves are sorted.
#[inline(always)]
fn merge<T: Copy + PartialOrd, const LANES: usize>(block: &mut [[T; LANES]], len: usize) {
    let mut span = block.len() / 8;
    for i in 0..span {
        // The upper half is read backwards, which makes the whole bitonic.
        round!(block[|k: usize| k * span + if k < 4 { i } else { span - 1 - i }; 0 1 2 3 4 5 6 7]
            0 7, 1 6, 2 5, 3 4, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
    }
    // Each part of this span is bitonic, and lies below the next.
    while span > 8 {
        let step = span / 8;
        for part in block.chunks_exact_mut(span).take(len.div_ceil(span)) {
            for i in 0..step {
                round!(part[|k: usize| k * step + i; 0 1 2 3 4 5 6 7]
                    0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
            }
        }
        span = step;
    }
    for part in block.chunks_exact_mut(8).take(len.div_ceil(8)) {
        match span {
            8 => round!(part[|k: usize| k; 0 1 2 3 4 5 6 7]
                0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7),
            4 => round!(part[|k: usize| k; 0 1 2 3 4 5 6 7] 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7),
            _ => round!(part[|k: usize| k; 0 1 2 3 4 5 6 7] 0 1, 2 3, 4 5, 6 7),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::inference::total::fixed_random;

    #[test]
    fn every_length_is_sorted_as_the_standard_library_sorts() {
        let random = &mut fixed_random();
        for len in (1..140).chain([511, 512, 1000, 1025, 4100]) {
            // The lanes have ever more ties.
            let mut draw =
                |_| [1e9, 100.0, 5.0, 2.0].map(|top| (top * random.random::<f64>()).floor());
            let mut values: Vec<[f64; 4]> = (0..len).map(&mut draw).collect();
            let lane = |values: &[[f64; 4]], k: usize| {
                values[..len].iter().map(|v| v[k]).collect::<Vec<_>>()
            };
            let mut expected = [0, 1, 2, 3].map(|k| lane(&values, k));
            expected.iter_mut().for_each(|lane| lane.sort_by(f64::total_cmp));
            values.resize(padded_len(len), [f64::INFINITY; 4]);
            sort(&mut values, len);
            assert_eq!([0, 1, 2, 3].map(|k| lane(&values, k)), expected);
        }
    }
}

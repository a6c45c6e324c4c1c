//! The simultaneous band's shape, which the facade shows only through noise.

use super::widened;

#[test]
fn the_band_is_stretched_until_it_holds_its_share_of_the_fits() {
    // Five fits at two points. The first point reaches to its quantiles, 1 down and 2 up. The
    // second's coincide, so it reaches halfway to its extremes, 3 down and 4 up.
    let fitted = [[8.5, 20.0], [9.0, 14.0], [10.0, 20.0], [12.0, 28.0], [13.6, 20.0]].concat();
    let quantiles = [[8.5, 9.0, 10.0, 12.0, 13.6], [14.0, 20.0, 20.0, 20.0, 28.0]];
    // The fits need stretches of 1.5, 2, 1, 2 and 1.8, and so few of them a further factor of 5.
    for (level, stretch) in [(0.1, 5.0), (0.3, 7.5), (0.45, 9.0), (0.9, 10.0)] {
        let expected =
            [10.0 - stretch, 10.0 + 2.0 * stretch, 20.0 - 3.0 * stretch, 20.0 + 4.0 * stretch];
        let found = widened(&fitted, &quantiles, level).unwrap().concat();
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?}");
    }
}

//! Writes R's wrappers for the bindings. `cargo.mk` runs it from `src/` when the package is documented.

fn main() -> std::io::Result<()> {
    let wrappers = calibins::get_calibins_metadata().make_r_wrappers(true, "calibins")?;
    let header = "# Generated from src/rust/src by src/rust/document.rs: do not edit by hand.";
    let text = format!("{header}\n\n# nolint start\n\n{wrappers}# nolint end\n");
    std::fs::write("../R/extendr-wrappers.R", text)
}

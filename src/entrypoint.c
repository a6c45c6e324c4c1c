// R looks for this symbol, and calling into Rust from here keeps the linker from dropping the
// static library.

void R_init_calibins_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_calibins(void *dll) {
    register_extendr_panic_hook();
    R_init_calibins_extendr(dll);
}

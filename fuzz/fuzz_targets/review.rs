#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    op_injector::fuzzing::review(bytes);
});

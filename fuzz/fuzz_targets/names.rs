#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    op_injector::fuzzing::names(text);
});

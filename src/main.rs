fn main() -> std::process::ExitCode {
    op_injector::main()
}

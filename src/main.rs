fn main() -> std::process::ExitCode {
    mlpkg::cli::main()
}

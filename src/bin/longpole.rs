fn main() -> std::process::ExitCode {
    longpole::run_command_line()
}

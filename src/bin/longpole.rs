/// The system's allocator, above all musl's, is slow with the many small texts of a large table.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    longpole::run_command_line()
}

fn main() {
    longpole::start_worker();
}

fn main() {
    longpole::start_page();
}

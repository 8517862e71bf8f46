//! `container shell` on a real pseudo-terminal.

use super::*;
use crate::run::signals::{send_signal_and_wait, wait_until};
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

struct Terminal {
    master: File,
    slave: File,
    screen: Arc<Mutex<String>>,
}

impl Terminal {
    fn open() -> Self {
        let master = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        pty::unlockpt(&master).unwrap();
        let slave = pty::ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)
            .unwrap()
            .into();
        let screen = Arc::new(Mutex::new(String::new()));
        let (mut reader, text) = (master.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                text.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..length]));
            }
        });
        let terminal = Self { master, slave, screen };
        terminal.resize(31, 101);
        terminal
    }

    fn start(&self, command: &mut Command) -> Child {
        let clone_slave = || self.slave.try_clone().unwrap();
        // SAFETY: the closure makes two system calls, and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        command.env("TERM", "xterm").stdin(clone_slave()).stdout(clone_slave()).stderr(clone_slave()).spawn().unwrap()
    }

    fn resize(&self, rows: u16, columns: u16) {
        termios::tcsetwinsize(&self.master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    fn send_keys(&self, keys: &str) {
        (&self.master).write_all(keys.as_bytes()).unwrap();
    }

    fn wait_for_text(&self, text: &str) {
        wait_until(&format!("the screen shows {text}"), || self.screen.lock().unwrap().contains(text));
    }

    fn is_raw(&self) -> bool {
        !termios::tcgetattr(&self.slave).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }
}

#[test]
fn the_shell_runs_in_a_tty() {
    let Some(fixture) = DockerFixture::new() else { return };
    let terminal = Terminal::open();
    let mut shell = terminal.start(fixture.create_command().args(["container", "shell"]));
    terminal.wait_for_text("/workspace");
    assert!(terminal.is_raw());
    terminal.send_keys("stty size\r");
    terminal.wait_for_text("31 101");
    terminal.resize(40, 132);
    terminal.send_keys(
        "until [ \"$(stty size)\" = '40 132' ]; do sleep 0.1; done; sh -c 'echo size$((1+1)); exec sleep 300'\r",
    );
    terminal.wait_for_text("size2");
    terminal.send_keys("\x03");
    terminal.wait_for_text("^C");
    terminal.send_keys("echo status=$?; exit 7\r");
    terminal.wait_for_text("status=130");
    assert_eq!(shell.wait().unwrap().code(), Some(7));
    assert!(!terminal.is_raw());

    let command = terminal.start(fixture.create_command().args([
        "container",
        "exec",
        "-i",
        "sh",
        "-c",
        "echo on $(tty); sleep 300",
    ]));
    terminal.wait_for_text("on /dev/pts/");
    assert_eq!(send_signal_and_wait(command, Signal::TERM), Some(130));
    assert!(!terminal.is_raw());
}

#[test]
fn the_progress_bar_names_a_slow_compile_and_ctrl_c_ends_it() {
    let Some(fixture) = DockerFixture::new() else { return };
    let launcher = "set(CMAKE_CXX_COMPILER_LAUNCHER sh -c \"sleep 300\")\nadd_library(other other.cpp)";
    fixture.project.write_file("CMakeLists.txt", crate::support::generate_cmake_lists(launcher));
    let terminal = Terminal::open();
    let mut run = terminal.start(fixture.create_command().arg("other"));
    terminal.wait_for_text("other.cpp (");
    terminal.send_keys("\x03");
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(!fixture.run_docker(&["top", &fixture.get_container_name("unknown")]).contains("sleep 300"));
}

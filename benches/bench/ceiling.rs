//! A server that only acks, in a process of its own: the most that this load can do on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::load::Fleet;

pub(crate) const ARGUMENT: &str = "only-ack";

pub(crate) fn serve() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(async {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(4096).unwrap();
        println!("{}", listener.local_addr().unwrap());
        loop {
            tokio::spawn(ack(listener.accept().await.unwrap().0));
        }
    });
    // It stops when its parent does.
    std::io::stdin().lines().count();
}

/// On loopback, a packet of this size always comes in one read.
async fn ack(mut stream: TcpStream) -> std::io::Result<()> {
    let mut packet = [0; 2048];
    stream.set_nodelay(true)?;
    while stream.read(&mut packet).await? > 0 {
        let count = [0, 0, 0, packet[9]];
        stream
            .write_all(if packet[1] == 0 { &count } else { &[1] })
            .await?;
    }
    Ok(())
}

pub(crate) fn fixes_per_second(fleet: &Fleet) -> f64 {
    let mut server = Command::new(std::env::current_exe().unwrap())
        .arg(ARGUMENT)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let address = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let took = fleet.send(&address, &[0]).elapsed();
    server.wait().unwrap();
    fleet.fixes() / took.as_secs_f64()
}

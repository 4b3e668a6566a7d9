//! Twenty tasks talk to an echo server on a loopback port, between timers, on several threads.

use std::io;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

async fn serve(listener: TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        tokio::spawn(async move {
            let number = stream.read_u64().await?;
            stream.write_u64(number * number).await
        });
    }
}

async fn sum_of_squares() -> io::Result<u64> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(serve(listener));
    let clients = (0..20).map(|number| async move {
        tokio::time::sleep(Duration::from_millis(number)).await;
        let mut stream = TcpStream::connect(address).await?;
        stream.write_u64(number).await?;
        stream.read_u64().await
    });
    clients.collect::<JoinSet<_>>().join_all().await.into_iter().sum()
}

fn main() -> io::Result<()> {
    println!("{}", tokio::runtime::Runtime::new()?.block_on(sum_of_squares())?);
    Ok(())
}

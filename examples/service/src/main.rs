//! Notes and their files, served over HTTP on loopback.
//!
//! ```sh
//! cargo run -p smolsoup-service -- [STORE [PORT]]
//! ```
//!
//! With no arguments it takes a temporary store and a free port.

mod failure;
mod routes;
#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;
use std::process::ExitCode;

use smolsoup::Store;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = serve().await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next();
    let port = arguments.next();
    let port =
        port.map_or(Ok(0), |port| port.parse().map_err(|_| format!("{port:?} is no port")))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let routes = routes::over(path.map_or_else(Store::temporary, Store::open_or_create)?)?;

    let url = format!("http://{}", listener.local_addr()?);
    println!(
        r#"Listening on {url}. Try:

curl {url}/notes --json '{{"text": "Soup on Friday?"}}'
curl {url}/notes --json '{{"text": "Leek, please", "reply_to": "notes/1"}}'
curl {url}/files/notes/1 --upload-file README.md
curl {url}/notes
curl {url}/files/notes/1
curl {url}/notes/1 --request DELETE"#
    );
    Ok(axum::serve(listener, routes).await?)
}

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};

use serde_json::{Value, json};
use smolsoup::Store;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

/// The service on a free loopback port, until it is dropped.
struct Server {
    address: SocketAddr,
    store: Store,
    _runtime: Runtime,
}

impl Server {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let store = Store::temporary().unwrap();
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(
            axum::serve(listener, crate::routes::over(store.clone()).unwrap()).into_future(),
        );
        Self { address, store, _runtime: runtime }
    }

    /// Sends all of a request but its body.
    fn begin(&self, request: &str, body_bytes: usize, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        let head = format!(
            "{request} HTTP/1.1\r\nhost: {}\r\nconnection: close\r\n{headers}\
             content-type: application/json\r\ncontent-length: {body_bytes}\r\n\r\n",
            self.address
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    /// Starts an upload, and returns once the handler is waiting for the body.
    fn begin_upload(&self, note: &str, body_bytes: usize) -> TcpStream {
        let mut stream =
            self.begin(&format!("PUT /files/{note}"), body_bytes, "expect: 100-continue\r\n");
        let mut answer = [0; 25];
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100 Continue\r\n\r\n");
        stream
    }

    fn send(&self, request: &str, body: &str) -> (u16, String) {
        finish(self.begin(request, body.len(), ""), body)
    }

    fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.send(&format!("GET {path}"), "").1).unwrap()
    }
}

fn finish(mut stream: TcpStream, body: &str) -> (u16, String) {
    stream.write_all(body.as_bytes()).unwrap();
    let response = std::io::read_to_string(stream).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.trim_end().to_string())
}

const NOTE: &str = r#"{"text": "Soup?"}"#;

#[test]
fn a_reference_is_a_url_and_a_json_string() {
    let server = Server::start();
    assert_eq!(server.send("POST /notes", NOTE), (201, r#""notes/1""#.into()));
    assert_eq!(server.send("POST /notes", r#"{"text": "Leek", "reply_to": "notes/1"}"#).0, 201);

    let reply = json!({"id": "notes/2", "text": "Leek", "reply_to": "notes/1", "file_bytes": null});
    assert_eq!(server.get("/notes/2"), reply);
    assert_eq!(server.send("DELETE /notes/1", "").0, 204);
    assert_eq!(server.send("GET /notes/1", ""), (404, "notes/1 does not exist".into()));
    assert_eq!(server.get("/notes"), json!([reply]));
}

#[test]
fn a_reference_to_anything_but_a_note_is_refused() {
    let server = Server::start();
    let reply_to =
        |to| server.send("POST /notes", &json!({"text": "", "reply_to": to}).to_string());
    assert_eq!(reply_to("notes/1"), (404, "notes/1 does not exist".into()));
    let refusals = [
        ("@1", reply_to("@1")),
        ("nonsense", reply_to("nonsense")),
        ("secrets/1", server.send("GET /files/secrets/1", "")),
    ];
    for (text, (status, message)) in refusals {
        assert_eq!(status, 400);
        assert!(message.starts_with(&format!("{text:?} is not a usable reference")), "{message}");
    }
    assert_eq!(server.get("/notes"), json!([]));
}

#[test]
fn a_slow_upload_holds_up_no_writer() {
    let server = Server::start();
    let half = "0123456789".repeat(300_000);
    server.send("POST /notes", NOTE);
    let mut upload = server.begin_upload("notes/1", 2 * half.len());
    upload.write_all(half.as_bytes()).unwrap();

    assert!(server.store.try_write().is_ok());
    assert_eq!(server.send("POST /notes", NOTE).0, 201);

    assert_eq!(finish(upload, &half).0, 204);
    assert_eq!(server.get("/notes/1")["file_bytes"], 6_000_000);
    assert!(server.send("GET /files/notes/1", "") == (200, half.repeat(2)));
}

#[test]
fn an_upload_that_is_cut_short_changes_nothing() {
    let server = Server::start();
    server.send("POST /notes", NOTE);
    server.send("PUT /files/notes/1", "first");

    let mut upload = server.begin_upload("notes/1", 1000);
    upload.write_all(b"sec").unwrap();
    upload.shutdown(Shutdown::Write).unwrap();
    assert!(std::io::read_to_string(upload).unwrap().starts_with("HTTP/1.1 400"));
    assert_eq!(server.send("GET /files/notes/1", ""), (200, "first".into()));
}

#[test]
fn a_file_goes_with_its_note() {
    let server = Server::start();
    server.send("POST /notes", NOTE);
    server.send("PUT /files/notes/1", "recipe");
    let files_after_collecting = || {
        let mut tx = server.store.write().unwrap();
        tx.collect().unwrap();
        tx.loose_count()
    };
    assert_eq!(files_after_collecting(), 1);
    server.send("DELETE /notes/1", "");
    assert_eq!(files_after_collecting(), 0);
}

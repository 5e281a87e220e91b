//! The handlers. One that reads takes a snapshot, which never waits. One that writes waits for its
//! turn and for the disk, so it runs on a blocking thread.

use std::io::{self, BufRead};

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use futures_util::{TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use smolsoup::{Blob, Entry, Error, Ref, Soup, Store, View};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::failure::Failure;

type Result<T> = std::result::Result<T, Failure>;

#[derive(Serialize, Deserialize)]
struct Note {
    text: String,
    reply_to: Option<Ref<Note>>,
    file: Option<Ref<Blob>>,
}

/// What a client may send. Its text could name any object in the store, so it is not a `Ref` until
/// the soup of notes has parsed it.
#[derive(Deserialize)]
struct Draft {
    text: String,
    reply_to: Option<String>,
}

/// What a client gets. In JSON a reference is its text, `"notes/1"`, which is also its URL.
#[derive(Serialize)]
struct Shown {
    id: Ref<Note>,
    text: String,
    reply_to: Option<Ref<Note>>,
    file_bytes: Option<u64>,
}

#[derive(Clone)]
struct App {
    store: Store,
    notes: Soup<Note>,
}

pub fn over(store: Store) -> smolsoup::Result<Router> {
    let mut tx = store.write()?;
    let notes = tx.soup("notes")?;
    tx.commit()?;
    Ok(Router::new()
        .route("/notes", get(list).post(create))
        .route("/notes/{id}", get(read).delete(delete))
        .route("/files/{*note}", get(download).put(upload))
        .with_state(App { store, notes }))
}

async fn list(State(app): State<App>) -> Result<Json<Vec<Shown>>> {
    let snapshot = app.store.read()?;
    let newest = snapshot.entries(app.notes).rev().take(100);
    Ok(Json(newest.map(|entry| show(&snapshot, entry?)).collect::<Result<_>>()?))
}

async fn read(State(app): State<App>, Path(id): Path<u64>) -> Result<Json<Shown>> {
    let snapshot = app.store.read()?;
    Ok(Json(show(&snapshot, snapshot.entry(app.notes.reference(id))?)?))
}

async fn create(State(app): State<App>, Json(draft): Json<Draft>) -> Result<impl IntoResponse> {
    let note = blocking(move || {
        let mut tx = app.store.write()?;
        let earlier = draft.reply_to.map(|text| tx.entry(app.notes.parse(&text)?)).transpose()?;
        let note =
            Note { text: draft.text, reply_to: earlier.map(|note| note.reference()), file: None };
        let note = tx.add(app.notes, &note)?;
        tx.commit()?;
        Ok(note)
    })
    .await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/{note}"))], Json(note)))
}

/// The note's file needs no deleting: nothing refers to it any more.
async fn delete(State(app): State<App>, Path(id): Path<u64>) -> Result<StatusCode> {
    blocking(move || {
        let mut tx = app.store.write()?;
        tx.remove(tx.entry(app.notes.reference(id))?.reference())?;
        tx.commit()?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

async fn upload(
    State(app): State<App>,
    Path(note): Path<String>,
    body: Body,
) -> Result<StatusCode> {
    let note = app.store.read()?.entry(app.notes.parse(&note)?)?.reference();
    let chunks = body.into_data_stream().map_err(io::Error::other);
    let mut body = SyncIoBridge::new(StreamReader::new(chunks));
    blocking(move || {
        // No transaction is open while the bytes arrive, so a slow client holds up nobody.
        let mut staged = app.store.stage_blob()?;
        io::copy(&mut body, &mut staged).map_err(Error::from)?;

        let mut tx = app.store.write()?;
        let file = tx.attach(staged)?;
        tx.update(note, |note| note.file = Some(file))?;
        tx.commit()?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

async fn download(State(app): State<App>, Path(note): Path<String>) -> Result<impl IntoResponse> {
    let snapshot = app.store.read()?;
    let file = snapshot.entry(app.notes.parse(&note)?)?.load()?.file;
    let file = file.ok_or_else(|| Failure(StatusCode::NOT_FOUND, format!("{note} has no file")))?;

    // The reader outlives the snapshot, and finishes even if the note is deleted meanwhile.
    let mut reader = snapshot.open_blob(file)?;
    let length = [(header::CONTENT_LENGTH, reader.len())];
    let chunks = std::iter::from_fn(move || {
        let chunk = reader.fill_buf().map(<[u8]>::to_vec);
        reader.consume(chunk.as_ref().map_or(0, Vec::len));
        (!chunk.as_ref().is_ok_and(Vec::is_empty)).then_some(chunk)
    });
    Ok((length, Body::from_stream(stream::iter(chunks))))
}

fn show(view: &View, entry: Entry<'_, Note>) -> Result<Shown> {
    let Note { text, reply_to, file } = entry.load()?;
    let file_bytes = file.map(|file| view.open_blob(file)).transpose()?.map(|file| file.len());
    Ok(Shown { id: entry.reference(), text, reply_to, file_bytes })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|panic| Failure(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))?
}

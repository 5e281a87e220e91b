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

/// What a client may send. In JSON a reference is its text: `"notes/1"`.
#[derive(Deserialize)]
struct Draft {
    text: String,
    reply_to: Option<Ref<Note>>,
}

/// What a client gets. A note's URL is its reference.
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
        if let Some(earlier) = draft.reply_to {
            app.find(&tx, earlier)?;
        }
        let note = Note { text: draft.text, reply_to: draft.reply_to, file: None };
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
    Path(note): Path<Ref<Note>>,
    body: Body,
) -> Result<StatusCode> {
    app.find(&*app.store.read()?, note)?;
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

async fn download(
    State(app): State<App>,
    Path(note): Path<Ref<Note>>,
) -> Result<impl IntoResponse> {
    let snapshot = app.store.read()?;
    let file = app.find(&snapshot, note)?.load()?.file;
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

impl App {
    /// A client's text can name any object in the store, so this checks that it names a note.
    fn find<'v>(&self, view: &'v View, note: Ref<Note>) -> Result<Entry<'v, Note>> {
        if note != self.notes.reference(note.id()) {
            return Err(Failure(StatusCode::BAD_REQUEST, format!("{note} is not a note")));
        }
        Ok(view.entry(note)?)
    }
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

//! The store's errors as HTTP responses.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use smolsoup::Error;

pub struct Failure(pub StatusCode, pub String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NoSuchObject(_) => StatusCode::NOT_FOUND,
            // The only reader and the only text that the store is given are the client's.
            Error::Io(_) | Error::BadReference { .. } => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}

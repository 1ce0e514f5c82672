//! One unary gRPC call over a connection that the caller has made.

use http::uri::{PathAndQuery, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::Status;

/// The kubelet's own limit for a runtime's reply.
const MAX_REPLY_BYTES: usize = 16 << 20;

/// Calls `method` (`/package.Service/Method`). The caller bounds the time.
pub async fn unary<Request, Reply>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    method: &str,
    request: Request,
) -> Result<Reply, Status>
where
    Request: prost::Message + 'static,
    Reply: prost::Message + Default + 'static,
{
    let path = PathAndQuery::try_from(method).map_err(|error| Status::internal(error.to_string()))?;
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream))
            .await
            .map_err(|error| Status::unavailable(error.to_string()))?;
    tokio::spawn(connection);
    let service = tower::service_fn(move |request: http::Request<tonic::body::Body>| {
        let reply = sender.clone().send_request(request);
        async { reply.await.map_err(|error| Status::unavailable(error.to_string())) }
    });
    let mut client = tonic::client::Grpc::with_origin(service, Uri::from_static("http://localhost"))
        .max_decoding_message_size(MAX_REPLY_BYTES);
    client.ready().await?;
    let codec = tonic_prost::ProstCodec::default();
    let reply = client.unary(tonic::Request::new(request), path, codec).await?;
    Ok(reply.into_inner())
}

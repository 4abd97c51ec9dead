//! A web server and a proxy on loopback, which misbehave on request. Both last until the tests end.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mlpkg::formats::digest::Sha256;
use percent_encoding::percent_decode_str;
use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use url::Url;

/// What to do in place of serving the file.
#[derive(Clone)]
pub enum Fault {
    /// This status and these headers, with no body.
    Status(u16, Vec<(&'static str, String)>),
    /// Hangs up after this many bytes of the body.
    Cut(usize),
    /// Goes silent after this many bytes of the body, until the client hangs up.
    Stall(usize),
    Redirect(String),
    /// Serves these bytes as if they were the file.
    Body(Vec<u8>),
    /// Compresses the body, and says so in `Content-Encoding`.
    Gzip,
    /// Serves these bytes, which are compressed already, in the same way.
    Gzipped(Vec<u8>),
    /// Sends zeros until the client hangs up, and may announce a size first.
    Endless(Option<u64>),
    /// Serves the file only once this other path has been asked for.
    Await(String),
}

impl Fault {
    pub fn status(code: u16) -> Self {
        Self::Status(code, Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Decoded and without its query; for a proxy, the whole target.
    pub path: String,
    headers: HashMap<String, String>,
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The `user:password` in one of the two authorization headers.
    pub fn login(&self, header: &str) -> Option<String> {
        let encoded = self.header(header)?.strip_prefix("Basic ")?;
        String::from_utf8(data_encoding::BASE64.decode(encoded.as_bytes()).ok()?).ok()
    }

    /// Also returns the bytes that it was read from.
    fn read(stream: &mut impl Read) -> io::Result<(Self, String)> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head)? > 2 {}
        let mut words = head.split(' ');
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
        let path = percent_decode_str(target.split('?').next().unwrap()).decode_utf8_lossy();
        let fields = head.lines().skip(1).filter_map(|line| line.split_once(": "));
        let headers = fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        Ok((Self { method: method.into(), path: path.into(), headers }, head))
    }
}

#[derive(Default)]
struct State {
    folder: PathBuf,
    ignores_ranges: bool,
    next: HashMap<String, VecDeque<Fault>>,
    always: HashMap<String, Fault>,
    log: Vec<Request>,
}

pub struct Server {
    url: Url,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// Serves the files in `folder`, with ranges and tags, and `index.html` for a folder.
    pub fn serve(folder: &Path) -> Self {
        Self::start("http", folder, |mut stream, state| respond(&mut stream, state))
    }

    /// Also returns the certificate, in PEM, that a client must trust.
    pub fn serve_tls(folder: &Path) -> (Self, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        (Self::serve_as(folder, &identity.cert, &identity.signing_key), identity.cert.pem())
    }

    pub fn serve_as(folder: &Path, certificate: &Certificate, key: &KeyPair) -> Self {
        let config = tls_config(certificate, key);
        Self::start("https", folder, move |stream, state| respond_in_tls(stream, &config, state))
    }

    /// A proxy that passes nothing on: it serves `folder` itself, as whatever host is asked for.
    /// Also returns the certificate, in PEM, of the authority that it signs with.
    pub fn proxy_for_any_host(folder: &Path) -> (Self, String) {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "proxy");
        let key = KeyPair::generate().unwrap();
        let pem = params.self_signed(&key).unwrap().pem();
        let authority = Arc::new(Issuer::new(params, key));
        let proxy = Self::start("http", folder, move |mut stream, state| {
            let (request, _) = Request::read(&mut stream)?;
            let (host, _) = request.path.rsplit_once(':').unwrap();
            let key = KeyPair::generate().unwrap();
            let params = CertificateParams::new([host.to_owned()]).unwrap();
            let certificate = params.signed_by(&key, &authority).unwrap();
            state.lock().unwrap().log.push(request);
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            respond_in_tls(stream, &tls_config(&certificate, &key), state)
        });
        (proxy, pem)
    }

    /// An HTTP proxy, with `CONNECT`, that reaches only loopback.
    pub fn proxy() -> Self {
        Self::start("http", Path::new(""), relay)
    }

    fn start(
        scheme: &str,
        folder: &Path,
        handle: impl Fn(TcpStream, &Mutex<State>) -> io::Result<()> + Clone + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("{scheme}://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let state = Arc::new(Mutex::new(State { folder: folder.into(), ..State::default() }));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (handle, state) = (handle.clone(), Arc::clone(&shared));
                std::thread::spawn(move || handle(stream, &state));
            }
        });
        Self { url, state }
    }

    /// Ends in `/`.
    pub fn url(&self) -> Url {
        self.url.clone()
    }

    pub fn url_of(&self, path: &str) -> Url {
        self.url.join(path).unwrap()
    }

    /// The paths asked for so far, each with its leading `/`.
    pub fn requests(&self) -> Vec<String> {
        self.log().into_iter().map(|request| request.path).collect()
    }

    pub fn log(&self) -> Vec<Request> {
        self.state.lock().unwrap().log.clone()
    }

    /// The next requests for `path` (such as `/a/b`) meet one fault each.
    pub fn script(&self, path: &str, faults: impl IntoIterator<Item = Fault>) {
        self.state.lock().unwrap().next.entry(path.into()).or_default().extend(faults);
    }

    /// Every request for `path` meets this fault, once its script has run out.
    pub fn always(&self, path: &str, fault: Fault) {
        self.state.lock().unwrap().always.insert(path.into(), fault);
    }

    pub fn mend(&self, path: &str) {
        self.state.lock().unwrap().always.remove(path);
    }

    pub fn set_ranges(&self, honoured: bool) {
        self.state.lock().unwrap().ignores_ranges = !honoured;
    }
}

fn tls_config(certificate: &Certificate, key: &KeyPair) -> Arc<ServerConfig> {
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[expect(deprecated, reason = "ring is the provider that mlpkg is built with")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key);
    Arc::new(config.unwrap())
}

fn respond_in_tls(
    stream: TcpStream,
    config: &Arc<ServerConfig>,
    state: &Mutex<State>,
) -> io::Result<()> {
    let connection = ServerConnection::new(Arc::clone(config)).unwrap();
    respond(&mut StreamOwned::new(connection, stream), state)
}

fn respond(stream: &mut (impl Read + Write), shared: &Mutex<State>) -> io::Result<()> {
    let (request, _) = Request::read(stream)?;
    let mut state = shared.lock().unwrap();
    state.log.push(request.clone());
    let scripted = state.next.get_mut(&request.path).and_then(VecDeque::pop_front);
    let fault = scripted.or_else(|| state.always.get(&request.path).cloned());
    let path = state.folder.join(request.path.trim_start_matches('/'));
    let honours_ranges = !state.ignores_ranges;
    drop(state);

    let mut headers = Vec::new();
    let mut body = match &fault {
        Some(Fault::Status(code, headers)) => return write_head(stream, *code, headers, 0),
        Some(Fault::Redirect(to)) => {
            return write_head(stream, 302, &[("Location", to.clone())], 0);
        }
        Some(Fault::Endless(size)) => {
            let length = size.map(|size| format!("Content-Length: {size}\r\n")).unwrap_or_default();
            stream.write_all(format!("HTTP/1.1 200 \r\n{length}\r\n").as_bytes())?;
            loop {
                stream.write_all(&[0; 1 << 16])?;
            }
        }
        Some(Fault::Await(other)) if !is_asked_for_soon(other, shared) => {
            return write_head(stream, 400, &[], 0);
        }
        Some(Fault::Body(body) | Fault::Gzipped(body)) => body.clone(),
        _ => match fs_err::read(if path.is_dir() { path.join("index.html") } else { path }) {
            Ok(body) => body,
            Err(_) => return write_head(stream, 404, &[], 0),
        },
    };
    let tag = format!("\"{}\"", Sha256::of(&body));
    if request.header("if-none-match") == Some(&tag) {
        return write_head(stream, 304, &[], 0);
    }
    if let Some(Fault::Gzip) = fault {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&body)?;
        body = encoder.finish()?;
    }
    if let Some(Fault::Gzip | Fault::Gzipped(_)) = fault {
        headers.push(("Content-Encoding", "gzip".into()));
    }
    let unchanged = request.header("if-range").is_none_or(|known| known == tag);
    headers.push(("ETag", tag));
    let (mut code, mut body) = (200, body.as_slice());
    let range =
        request.header("range").and_then(|text| text.strip_prefix("bytes=")?.split_once('-'));
    if let Some((first, last)) = range.filter(|_| honours_ranges && unchanged) {
        let Some(first) = first.parse().ok().filter(|first| *first < body.len()) else {
            return write_head(stream, 416, &[], 0);
        };
        let last = last.parse().unwrap_or(usize::MAX).min(body.len() - 1);
        headers.push(("Content-Range", format!("bytes {first}-{last}/{}", body.len())));
        (code, body) = (206, &body[first..=last]);
    }

    write_head(stream, code, &headers, body.len())?;
    if let Some(Fault::Cut(count) | Fault::Stall(count)) = fault {
        body = &body[..count.min(body.len())];
    }
    stream.write_all(body)?;
    stream.flush()?;
    if let Some(Fault::Stall(_)) = fault {
        io::copy(stream, &mut io::sink())?;
    }
    Ok(())
}

fn is_asked_for_soon(path: &str, state: &Mutex<State>) -> bool {
    (0..2000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        state.lock().unwrap().log.iter().any(|request| request.path == path)
    })
}

fn write_head(
    stream: &mut impl Write,
    code: u16,
    headers: &[(&str, String)],
    size: usize,
) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {code} \r\nConnection: close\r\nContent-Length: {size}\r\n");
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    stream.write_all((head + "\r\n").as_bytes())?;
    stream.flush()
}

fn relay(mut client: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (request, head) = Request::read(&mut client)?;
    state.lock().unwrap().log.push(request.clone());
    let authority = request.header("host").unwrap();
    let port: u16 = authority.strip_prefix("127.0.0.1:").unwrap().parse().unwrap();
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    if request.method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        server.write_all(head.replacen(&format!("http://{authority}"), "", 1).as_bytes())?;
    }
    let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Write)
}

use std::{path::Path, process::Command};

/// Writes `cert.pem`, which is for 127.0.0.1 and signs itself, and `key.pem`.
pub fn write_certificate(folder: &Path) {
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    let made =
        Command::new("openssl").args(request.split_whitespace()).current_dir(folder).output();
    assert!(made.unwrap().status.success());
}

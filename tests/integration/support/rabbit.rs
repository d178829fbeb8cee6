use std::{
    fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use lapin::{Channel, Connection, ConnectionProperties};
use tempfile::TempDir;

use super::{eventually, write_certificate};

/// Debian's `rabbitmq-server`, with its own data, on loopback.
pub struct Rabbit {
    pub url: String,
    pub tls_url: String,
    pub home: TempDir,
    /// For AMQP, AMQP over TLS, Erlang's port mapper and its distribution.
    ports: [u16; 4],
    mapper: Child,
    server: Option<Child>,
}

impl Rabbit {
    pub async fn start() -> Rabbit {
        let home = tempfile::tempdir().unwrap();
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        write_certificate(home.path());
        let (path, [plain, tls, mapper, _]) = (home.path().display(), ports);
        let config = format!(
            "listeners.tcp.1 = 127.0.0.1:{plain}\nlisteners.ssl.1 = 127.0.0.1:{tls}\n\
             ssl_options.certfile = {path}/cert.pem\nssl_options.keyfile = {path}/key.pem\n\
             distribution.listener.interface = 127.0.0.1\n"
        );
        fs::write(home.path().join("rabbitmq.conf"), config).unwrap();
        fs::write(home.path().join("plugins"), "[].").unwrap();
        let mapper = Command::new("epmd")
            .args(["-address", "127.0.0.1", "-port", &mapper.to_string()])
            .spawn();
        let mut rabbit = Rabbit {
            url: format!("amqp://127.0.0.1:{plain}/%2f"),
            tls_url: format!("amqps://127.0.0.1:{tls}/%2f"),
            mapper: mapper.expect("`make test-system` installs rabbitmq-server"),
            home,
            ports,
            server: None,
        };
        rabbit.resume().await;
        rabbit
    }

    pub async fn resume(&mut self) {
        let home = self.home.path();
        let server = (Command::new("/usr/lib/rabbitmq/bin/rabbitmq-server").process_group(0))
            .env("HOME", home)
            .env("RABBITMQ_NODENAME", "tocsin@localhost")
            .env("RABBITMQ_CONFIG_FILE", home.join("rabbitmq.conf"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", home.join("plugins"))
            .env("RABBITMQ_MNESIA_BASE", home.join("data"))
            .env("RABBITMQ_LOG_BASE", home.join("log"))
            .env("ERL_EPMD_PORT", self.ports[2].to_string())
            .env("RABBITMQ_DIST_PORT", self.ports[3].to_string())
            .stdout(Stdio::null())
            .spawn();
        self.server = Some(server.unwrap());
        eventually("RabbitMQ answers", async || self.connect().await.is_ok()).await;
    }

    /// SIGKILL, to the script that was started and to the broker under it.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            Command::new("kill")
                .args(["-KILL", "--", &format!("-{}", server.id())])
                .status()
                .unwrap();
            server.wait().unwrap();
        }
    }

    /// With publisher confirms.
    pub async fn connect(&self) -> lapin::Result<(Connection, Channel)> {
        let connection = Connection::connect(&self.url, ConnectionProperties::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok((connection, channel))
    }
}

impl Drop for Rabbit {
    fn drop(&mut self) {
        self.kill();
        self.mapper.kill().unwrap();
        self.mapper.wait().unwrap();
    }
}

//! A message to an MQTT 5 broker. Under 3.1.1 a broker acknowledges even what it refuses.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rumqttc::{
    AsyncClient, Event, EventLoop, MqttOptions, Outgoing, PublishOptions, QoS, TlsConfiguration,
    Transport,
};
use url::Url;

use super::{credentials_of, host_of};
use crate::os::tls_client;

const USUAL_TOPIC: &str = "trackyard/events";

#[derive(Clone)]
pub(crate) struct Mqtt {
    url: Url,
    topic: String,
}

impl Mqtt {
    /// The URL's path is the topic.
    pub(crate) fn new(url: Url) -> Result<Self> {
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let topic = path.strip_prefix('/').filter(|topic| !topic.is_empty());
        let topic = topic.unwrap_or(USUAL_TOPIC).to_owned();
        let has_wildcard = topic.contains(['+', '#', '\0']) || url.fragment().is_some();
        ensure!(!has_wildcard, "a topic to publish to holds no + or #");
        Ok(Self { url, topic })
    }

    /// Each has a connection of its own, so no session can be lost with a message in it.
    pub(super) async fn send(&self, payload: Vec<u8>, ca_file: Option<&Path>) -> Result<()> {
        let (client, mut connection) = AsyncClient::builder(self.options(ca_file)?)
            .capacity(2)
            .build();
        let publish = async {
            let options = PublishOptions::new(QoS::AtLeastOnce);
            let notice = client
                .publish_tracked(self.topic.as_str(), payload, options)
                .await?;
            notice.wait_completion_async().await?;
            anyhow::Ok(client.disconnect().await?)
        };
        tokio::try_join!(publish, until_disconnected(&mut connection)).map(drop)
    }

    fn options(&self, ca_file: Option<&Path>) -> Result<MqttOptions> {
        let has_tls = self.url.scheme() == "mqtts";
        let port = self.url.port().unwrap_or(if has_tls { 8883 } else { 1883 });
        let id = format!("trackyard{:08x}", fastrand::u32(..));
        let mut options = MqttOptions::new(id, (host_of(&self.url), port));
        if let Some((user, password)) = credentials_of(&self.url) {
            options.set_credentials(user, password);
        }
        if has_tls {
            let config = Arc::new(tls_client::client_config(ca_file)?);
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(config)));
        }
        Ok(options)
    }
}

async fn until_disconnected(connection: &mut EventLoop) -> Result<()> {
    while connection.poll().await? != Event::Outgoing(Outgoing::Disconnect) {}
    Ok(())
}

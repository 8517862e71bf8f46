//! Registry credentials, found as the Docker CLI finds them: in `config.json`, its credential store or its helpers.

use bollard::auth::DockerCredentials;
use docker_credential::DockerCredential;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::HashMap;
use std::path::PathBuf;

/// The key under which `docker login` stores the credentials of the default registry.
const DEFAULT_SERVER: &str = "https://index.docker.io/v1/";

/// The servers that `config.json` names. With a credential store, `docker login` leaves an empty entry in `auths`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ConfiguredServers {
    auths: HashMap<String, IgnoredAny>,
    cred_helpers: HashMap<String, IgnoredAny>,
}

pub(super) fn find_image_credentials(image_name: &str) -> Option<DockerCredentials> {
    find_server_credentials(get_server(image_name))
}

/// Returns the credentials of every configured server. A build gets them all, because only the engine resolves the
/// Dockerfile's `FROM` lines.
pub(super) fn list_credentials() -> HashMap<String, DockerCredentials> {
    let directory = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let directory = directory.or_else(|| Some(std::env::home_dir()?.join(".docker"))).unwrap_or_default();
    let content = std::fs::read(directory.join("config.json")).unwrap_or_default();
    let servers: ConfiguredServers = serde_json::from_slice(&content).unwrap_or_default();
    let servers = servers.auths.into_keys().chain(servers.cred_helpers.into_keys());
    servers.filter_map(|server| find_server_credentials(&server).map(|credentials| (server, credentials))).collect()
}

fn get_server(image_name: &str) -> &str {
    match image_name.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DEFAULT_SERVER,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => DEFAULT_SERVER,
    }
}

fn find_server_credentials(server: &str) -> Option<DockerCredentials> {
    let base = DockerCredentials { serveraddress: Some(server.to_owned()), ..DockerCredentials::default() };
    Some(match docker_credential::get_credential(server).ok()? {
        DockerCredential::IdentityToken(token) => DockerCredentials { identitytoken: Some(token), ..base },
        DockerCredential::UsernamePassword(user, password) => {
            DockerCredentials { username: Some(user), password: Some(password), ..base }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_default_registry_has_one_key() {
        for image_name in ["x", "team/x", "docker.io/team/x", "index.docker.io/team/x"] {
            assert_eq!(get_server(image_name), "https://index.docker.io/v1/");
        }
        assert_eq!(get_server("localhost:5000/team/x"), "localhost:5000");
    }
}

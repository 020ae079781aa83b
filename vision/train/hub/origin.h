#pragma once

#include <arpa/inet.h>

#include <string>

// Which servers may be sent the user's token.
namespace linnet::hub {

/// The part of a URL that identifies a server, in lower case. An IPv6 host keeps its brackets.
struct Origin {
  std::string scheme;
  std::string host;
  std::string port;

  bool operator==(const Origin&) const = default;
};

/// Whether the host's spelling alone shows that it is this machine. No name is looked up.
inline bool is_loopback(const std::string& host) {
  if (in_addr address{}; inet_pton(AF_INET, host.c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]";
}

/// The hub's token goes only to the hub itself, and never across a network unencrypted.
inline bool may_send_token(const Origin& hub, const Origin& server) {
  return server == hub && (server.scheme == "https" || is_loopback(server.host));
}

}  // namespace linnet::hub

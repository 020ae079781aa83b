#pragma once

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

namespace linnet::fixtures {

struct ServedRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

struct ServedAnswer {
  int status = 200;
  /// Content-Length is the body's, unless it is given. A header with an empty value is left out.
  std::map<std::string, std::string> headers = {};
  std::string body = {};
  std::size_t cut_after = std::string::npos;  ///< Closes the connection after so much of the body.
};

/// An HTTP server on a free port of the loopback interface, which answers one request at a time.
class LoopbackServer {
 public:
  explicit LoopbackServer(std::function<ServedAnswer(const ServedRequest&)> answer)
      : answer_(std::move(answer)) {
    sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t length = sizeof address;
    if (bind(listener_, reinterpret_cast<sockaddr*>(&address), length) != 0)
      throw std::runtime_error("cannot listen on the loopback interface");
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &length);
    listen(listener_, 4);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
           close(client)) {
        serve(client);
      }
    });
  }
  ~LoopbackServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;

  const std::string& url() const { return url_; }

  /// The requests that have come since the last call.
  std::vector<ServedRequest> take_requests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  void serve(int client) {
    std::string text;
    for (char byte = 0; !text.ends_with("\r\n\r\n") && read(client, &byte, 1) == 1;) text += byte;
    std::erase(text, '\r');
    std::istringstream lines(text);
    ServedRequest request;
    std::string line;
    std::getline(lines >> request.method >> request.path, line);
    while (std::getline(lines, line) && !line.empty())
      request.headers[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);

    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
    ServedAnswer answer = answer_(request);
    answer.headers.emplace("Content-Length", std::to_string(answer.body.size()));
    text = fmt::format("HTTP/1.1 {} Status\r\nConnection: close\r\n", answer.status);
    for (const auto& [name, value] : answer.headers) {
      if (!value.empty()) text += fmt::format("{}: {}\r\n", name, value);
    }
    text += "\r\n";
    if (request.method == "GET") text += answer.body.substr(0, answer.cut_after);
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
  }

  std::function<ServedAnswer(const ServedRequest&)> answer_;
  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::mutex mutex_;
  std::vector<ServedRequest> requests_;
  std::thread thread_;
};

}  // namespace linnet::fixtures

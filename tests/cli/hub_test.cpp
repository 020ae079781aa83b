#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>

#include "tests/cli/command.h"

namespace linnet::fixtures {
namespace {

/// A hub on the loopback interface, with one model whose weights lie behind a redirect.
class Hub : public Cli {
 protected:
  void SetUp() override {
    if (!LINNET_HAS_CURL) GTEST_SKIP() << "built without libcurl";
    nn::save_tensors(here / "weights",
                     nn::create_model("mobilenet_small", {.classes = 2})->state());
    weights = contents(here / "weights");
    put_png(here / "one.png", shade(0, 0));

    sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t length = sizeof address;
    ASSERT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), length), 0);
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &length);
    listen(listener_, 4);
    endpoint_ = fmt::format("HF_ENDPOINT=http://127.0.0.1:{}/", ntohs(address.sin_port));
    server_ = std::jthread([this] {
      for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client))
        serve(client);
    });
  }
  ~Hub() override {
    shutdown(listener_, SHUT_RDWR);
    if (server_.joinable()) server_.join();
    close(listener_);
  }

  Outcome predict(const std::string& name, const std::string& offline = "0") const {
    return Process({"/usr/bin/env", endpoint_, "HF_HUB_CACHE=cache", "HF_HUB_OFFLINE=" + offline,
                    "no_proxy=*", LINNET_COMMAND, "predict", "one.png", "--weights", name},
                   here.path())
        .finish();
  }

  std::string weights;
  std::atomic<bool> cuts_off = false;
  std::atomic<bool> is_down = false;
  std::atomic<int> requests = 0;
  std::atomic<int> downloads = 0;
  fs::path model = here / "cache/models--someone--tiny.v1";

 private:
  void serve(int client) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && read(client, &byte, 1) == 1;)
      request += byte;
    std::string method;
    std::string path;
    std::istringstream(request) >> method >> path;
    ++requests;
    std::string head = is_down ? "503 Down" : "404 Not Found";
    std::string body;
    if (is_down) {
      path.clear();
    } else if (path == "/storage") {
      head = "200 OK\r\nETag: \"other\"";
      body = weights;
      downloads += method == "GET" ? 1 : 0;
    } else if (path == "/someone/tiny.v1/resolve/abc123/config.json") {
      head = "200 OK\r\nETag: W/\"c0ffee\"";
      body =
          R"({"architecture": "mobilenet_small", "label_names": ["tea", "tea too"], "input_size": [3, 8, 8]})";
    } else if (path.starts_with("/someone/tiny.v1/resolve/")) {
      head = "302 Found\r\nLocation: /storage\r\nX-Repo-Commit: abc123\r\nX-Linked-ETag: \"beef\"";
    }
    std::string answer = fmt::format(
        "HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", head, body.size());
    if (method == "GET") answer += body.substr(0, cuts_off ? 1000 : body.size());
    send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string endpoint_;
  std::jthread server_;
};

TEST_F(Hub, FetchesAModelOnceIntoTheStandardCache) {
  for (int time = 0; time < 2; ++time)
    EXPECT_THAT(predict("someone/tiny.v1").out, HasSubstr("tea"));
  EXPECT_EQ(downloads, 1);
  EXPECT_EQ(contents(model / "refs/main"), "abc123");
  EXPECT_EQ(fs::read_symlink(model / "snapshots/abc123/config.json"), "../../blobs/c0ffee");
  EXPECT_TRUE(contents(model / "blobs/beef") == weights);

  const int before = requests;
  EXPECT_THAT(predict("someone/tiny.v1", "1").out, HasSubstr("tea"));
  EXPECT_EQ(requests, before);
  is_down = true;
  EXPECT_THAT(predict("someone/tiny.v1").err, HasSubstr("Using the cached"));
}

TEST_F(Hub, ACutOffDownloadLeavesNoFile) {
  cuts_off = true;
  EXPECT_EQ(predict("someone/tiny.v1").status, 1);
  EXPECT_EQ(std::distance(fs::directory_iterator(model / "blobs"), {}), 1);  // The config.
  cuts_off = false;
  EXPECT_EQ(predict("someone/tiny.v1").status, 0);
}

TEST_F(Hub, NamesTheCauseAndIsNotAskedAboutPaths) {
  EXPECT_THAT(predict("someone/tiny.v1", "true").err, HasSubstr("HF_HUB_OFFLINE"));
  fs::create_directory(here / "run");
  for (const char* path : {"run/best", "absent/best.safetensors", "absent", "a/b/c", "../absent"}) {
    EXPECT_EQ(predict(path).status, 1);
  }
  EXPECT_EQ(requests, 0);
  EXPECT_THAT(predict("someone/else").err, HasSubstr("404"));
}

}  // namespace
}  // namespace linnet::fixtures

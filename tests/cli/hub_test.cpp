#include <cstring>

#include "tests/cli/command.h"
#include "tests/cli/loopback_server.h"
#include "vision/train/hub/origin.h"

namespace linnet::fixtures {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// A hub with one model. As on the real one, its weights lie on a second server, behind a redirect.
class Hub : public Cli {
 protected:
  using Fault = std::function<void(const ServedRequest&, ServedAnswer&)>;

  void SetUp() override {
    nn::save_tensors(here / "served", nn::create_model("mobilenet_tiny", {.classes = 2})->state());
    weights = contents(here / "served");
    sha256 = output_of({"/usr/bin/env", "sha256sum", "served"}, here.path()).substr(0, 64);
    blob = model / "blobs" / sha256;
    put_png(here / "one.png", shade(0, 0));
  }

  /// Of the user's own variables, none that the hub reads is passed on.
  Command predict_command(const Command& variables, const std::string& name) const {
    Command command = {"/usr/bin/env"};
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string variable(*entry, std::strcspn(*entry, "="));
      for (const char* part : {"HF_", "HUGGING", "TRANSFORMERS", "XDG_", "SSL_", "_CA_"}) {
        if (variable.find(part) != std::string::npos) command.push_back("-u" + variable);
      }
    }
    command.insert(command.end(),
                   {"HOME=" + (here / "home").string(), "HF_ENDPOINT=" + hub.url() + "/"});
    command.insert(command.end(), variables.begin(), variables.end());
    command.insert(command.end(),
                   {LINNET_COMMAND, "predict", "one.png", "--threads", "1", "--weights", name});
    return command;
  }

  Outcome predict(const Command& variables = {}, const std::string& name = "someone/tiny.v1") {
    return Process(predict_command(variables, name), here.path()).finish();
  }

  void expect_success(const Command& variables = {}, const std::string& name = "someone/tiny.v1") {
    const Outcome outcome = predict(variables, name);
    EXPECT_THAT(outcome.out, HasSubstr("tea")) << outcome.err;
  }

  /// One header of each request that a server has had since the last call.
  static std::vector<std::string> headers_at(LoopbackServer& server, const std::string& name) {
    std::vector<std::string> values;
    for (const ServedRequest& request : server.take_requests())
      values.push_back(request.header(name));
    return values;
  }

  auto blobs() const { return std::distance(fs::directory_iterator(model / "blobs"), {}); }

  std::string config = R"({"architecture": "mobilenet_tiny", "label_names": ["tea", "tea too"],
                           "input_size": [3, 8, 8], "mean": [0.5], "std": [0.5]})";
  std::string weights;
  std::string sha256;
  fs::path model = here / "home/.cache/huggingface/hub/models--someone--tiny.v1";
  fs::path blob;
  // These may change a server's answer before it is sent. They are set only between commands.
  Fault hub_fault;
  Fault storage_fault;

  // Every answer has a Retry-After of 0, so that no test waits.
  LoopbackServer storage{[this](const ServedRequest& request) {
    if (request.method != "GET") return ServedAnswer{403};
    ServedAnswer answer = {200, {{"ETag", "\"other\""}, {"Retry-After", "0"}}, weights};
    if (const std::string range = request.header("Range"); !range.empty()) {
      const std::size_t first = std::stoul(range.substr(std::strlen("bytes=")));
      answer.status = first < weights.size() ? 206 : 416;
      answer.headers["Content-Range"] =
          fmt::format("bytes {}-{}/{}", first, weights.size() - 1, weights.size());
      answer.body.erase(0, first);
    }
    if (storage_fault) storage_fault(request, answer);
    return answer;
  }};
  LoopbackServer hub{[this](const ServedRequest& request) {
    ServedAnswer answer = {404, {{"X-Error-Code", "EntryNotFound"}}};
    if (request.path.starts_with("/someone/renamed/")) {
      answer = {307, {{"Location", "/someone/tiny.v1/" + request.path.substr(17)}}};
    } else if (!request.path.starts_with("/someone/tiny.v1/resolve/")) {
      answer = {401, {{"X-Error-Code", "RepoNotFound"}}};
    } else if (request.path.ends_with("/abc123/config.json")) {
      answer = {200, {{"ETag", "W/\"" + std::string(40, 'c') + "\""}}, config};
    } else if (request.path.ends_with("/model.safetensors")) {
      answer = {302,
                {{"Location", storage.url() + "/signed"},
                 {"X-Repo-Commit", "abc123"},
                 {"X-Linked-ETag", '"' + sha256 + '"'},
                 {"X-Linked-Size", std::to_string(weights.size())}},
                "Found"};
    }
    answer.headers["Retry-After"] = "0";
    if (hub_fault) hub_fault(request, answer);
    return answer;
  }};
};

TEST_F(Hub, FetchesAModelOnceIntoTheStandardCache) {
  for (int time = 0; time < 2; ++time) expect_success();
  EXPECT_EQ(storage.take_requests().size(), 1);  // One GET, and no HEAD.
  EXPECT_EQ(contents(model / "refs/main"), "abc123");
  EXPECT_EQ(fs::read_symlink(model / "snapshots/abc123/config.json"),
            "../../blobs/" + std::string(40, 'c'));
  EXPECT_TRUE(contents(blob) == weights);

  hub.take_requests();
  expect_success({"HF_HUB_OFFLINE=True"});
  EXPECT_EQ(hub.take_requests().size(), 0);
  hub_fault = [](auto&, auto& answer) { answer.status = 503; };
  EXPECT_THAT(predict().err, HasSubstr("Using the cached"));
  EXPECT_EQ(hub.take_requests().size(), 1);
}

TEST_F(Hub, TheLibraryTakesANameToo) {
  expect_success();
  setenv("HF_HUB_CACHE", model.parent_path().c_str(), 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  const auto [backbone, info] = load_backbone("someone/tiny.v1");
  EXPECT_EQ(info.preprocessing, Predictor::load("someone/tiny.v1").info().preprocessing);
  EXPECT_EQ(backbone->state().at("conv_stem.weight").to_vector<float>(),
            nn::load_tensors(here / "served").at("conv_stem.weight").to_vector<float>());
  EXPECT_EQ(backbone->embed(data::preprocess(shade(0, 0), info.preprocessing)).size(1),
            backbone->embedding_size());
  EXPECT_EQ(Trainer(shades(40), {.weights = "someone/tiny.v1"}).options().model, "mobilenet_tiny");
  unsetenv("HF_HUB_CACHE");
  unsetenv("HF_HUB_OFFLINE");
}

TEST_F(Hub, NamesImageNetsClassesAndFallsBackOnNumbers) {
  nn::save_tensors(here / "served", nn::create_model("mobilenet_tiny", {.classes = 1000})->state());
  weights = contents(here / "served");
  sha256 = output_of({"/usr/bin/env", "sha256sum", "served"}, here.path()).substr(0, 64);
  config =
      R"({"architecture": "mobilenet_tiny", "input_size": [3, 8, 8], "mean": [0.5], "std": [0.5]})";
  EXPECT_THAT(predict().err, Not(HasSubstr("ImageNet")));
  fs::copy(model, model.parent_path() / "models--timm--tiny.in1k",
           fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  const Outcome unnamed = predict({}, "timm/tiny.in1k");
  EXPECT_EQ(unnamed.status, 0);
  EXPECT_THAT(unnamed.err, HasSubstr("go by number"));
  const int index = std::stoi(unnamed.out.substr(unnamed.out.find('\t')));

  Json labels;
  for (int i = 0; i < 1000; ++i)
    labels["id2label"][std::to_string(i)] = fmt::format("c{}, synonym", i);
  hub_fault = [&](const ServedRequest& request, ServedAnswer& answer) {
    if (request.path.starts_with("/microsoft/resnet-50/") && request.path.ends_with("/config.json"))
      answer = {200,
                {{"ETag", '"' + std::string(40, 'd') + '"'}, {"X-Repo-Commit", "def456"}},
                labels.dump()};
  };
  for (const Command& variables : {Command{}, Command{"HF_HUB_OFFLINE=1"}})
    EXPECT_THAT(predict(variables, "timm/tiny.in1k").out, HasSubstr(fmt::format("\tc{}\t", index)));
  EXPECT_EQ(weights_name(model / "snapshots/abc123/model.safetensors"), "someone/tiny.v1");
}

TEST_F(Hub, FollowsARenamedModel) { expect_success({}, "someone/renamed"); }

TEST_F(Hub, KeepsNoDamagedDownload) {
  storage_fault = [](auto&, auto& answer) { answer.body[answer.body.size() / 2] ^= 1; };
  EXPECT_THAT(predict().err, HasSubstr("lacks the SHA-256"));
  EXPECT_EQ(blobs(), 1);  // The config.

  storage_fault = [faults = 1](auto&, auto& answer) mutable {
    if (faults-- > 0) answer.body.back() ^= 1;
  };
  expect_success();
  EXPECT_TRUE(contents(blob) == weights);
}

TEST_F(Hub, ChecksTheSizeWhereThereIsNoHash) {
  sha256 = std::string(40, 'a');
  storage_fault = [](auto&, auto& answer) { answer.body += "more"; };
  EXPECT_THAT(predict().err, HasSubstr("lacks the size"));
  EXPECT_EQ(blobs(), 1);
}

TEST_F(Hub, ReplacesWhatWasCachedDamaged) {
  expect_success();
  std::string damaged = weights;
  damaged[damaged.size() / 2] ^= 1;
  put_file(blob, damaged);
  EXPECT_THAT(predict({"HF_HUB_OFFLINE=1"}).err, HasSubstr("is damaged"));
  put_file(model / "snapshots/abc123/config.json", config.substr(0, 10));
  expect_success();
  EXPECT_TRUE(contents(blob) == weights);
}

TEST_F(Hub, ResumesACutDownload) {
  // There are more cuts than retries, but each comes after some progress.
  storage_fault = [cuts = 7](auto&, auto& answer) mutable {
    if (cuts-- > 0) answer.cut_after = 100;
  };
  expect_success();
  EXPECT_THAT(headers_at(storage, "Range"),
              ElementsAre("", "bytes=100-", "bytes=200-", "bytes=300-", "bytes=400-", "bytes=500-",
                          "bytes=600-", "bytes=700-"));
}

TEST_F(Hub, ResumesWhatAKilledProcessLeft) {
  for (const std::size_t left : {std::size_t{1000}, weights.size()}) {
    fs::remove(blob);
    put_file(blob.string() + ".incomplete", weights.substr(0, left));
    expect_success();
    EXPECT_THAT(headers_at(storage, "Range"), ElementsAre(fmt::format("bytes={}-", left)));
    EXPECT_EQ(blobs(), 2);
  }
}

TEST_F(Hub, StartsAgainWhereTheServerIgnoresRanges) {
  const auto cutting = [this](int cuts) {
    return [this, cuts](auto&, ServedAnswer& answer) mutable {
      answer = {200, {{"Retry-After", "0"}}, weights, cuts-- > 0 ? 1000 : weights.size()};
    };
  };
  storage_fault = cutting(100);
  EXPECT_EQ(predict().status, 1);
  EXPECT_EQ(storage.take_requests().size(), 7);
  EXPECT_EQ(blobs(), 1);
  storage_fault = cutting(1);
  expect_success();
  EXPECT_EQ(storage.take_requests().size(), 2);
}

TEST_F(Hub, TriesABusyServerAgain) {
  const auto failing = [](std::vector<int> statuses) {
    return [statuses](auto&, ServedAnswer& answer) mutable {
      if (statuses.empty()) return;
      answer = {statuses.back(), {{"Retry-After", "0"}}, "not the file"};
      statuses.pop_back();
    };
  };
  hub_fault = failing({429, 500, 502, 503, 504, 503});
  EXPECT_THAT(predict().err, HasSubstr("busy or down (HTTP status 429)"));
  hub_fault = [](auto&, ServedAnswer& answer) {
    answer = {429, {{"RateLimit", "\"resolvers\";r=0;t=600"}}};
  };
  EXPECT_THAT(predict().err, HasSubstr("Try again in 600 s"));
  hub_fault = failing({429, 503});
  storage_fault = failing({429, 503});
  expect_success();
}

TEST_F(Hub, SeveralProcessesShareOneDownload) {
  Process other(predict_command({}, "someone/tiny.v1"), here.path());
  expect_success();
  EXPECT_EQ(other.finish().status, 0);
  EXPECT_EQ(storage.take_requests().size(), 1);
}

TEST_F(Hub, RefusesAFileOverTheLimitBeforeItArrives) {
  hub_fault = [](auto&, auto& answer) {
    if (answer.status == 302) answer.headers["X-Linked-Size"] = "2147483649";
  };
  EXPECT_THAT(predict().err, HasSubstr("over the limit of 2147483648"));
  EXPECT_EQ(storage.take_requests().size(), 0);

  hub_fault = [](auto&, auto& answer) { answer.headers.erase("X-Linked-Size"); };
  storage_fault = [](auto&, auto& answer) { answer.headers["Content-Length"] = "2147483649"; };
  EXPECT_THAT(predict().err, HasSubstr("over the limit of 2147483648"));
  EXPECT_EQ(storage.take_requests().size(), 1);
}

TEST_F(Hub, AFullDiskLeavesNoFile) {
  EXPECT_THAT(Process(predict_command({}, "someone/tiny.v1"), here.path(), 4096).finish().err,
              HasSubstr("cannot write"));
  EXPECT_EQ(blobs(), 1);
}

TEST_F(Hub, SendsTheTokenToTheHubAlone) {
  put_file(here / "home/.cache/huggingface/token", "from-login\r\n");
  put_file(here / "home/other", "from-path");
  const auto expect_sent = [&](const Command& variables, const std::string& authorization) {
    expect_success(variables);
    EXPECT_THAT(headers_at(hub, "Authorization"), AllOf(Not(IsEmpty()), Each(authorization)));
  };
  expect_sent({}, "Bearer from-login");
  EXPECT_THAT(headers_at(storage, "Authorization"), ElementsAre(""));
  expect_sent({"HF_TOKEN_PATH=~/other"}, "Bearer from-path");
  expect_sent({"HF_TOKEN=from-variable"}, "Bearer from-variable");
  expect_sent({"HF_TOKEN=from-variable", "HF_HUB_DISABLE_IMPLICIT_TOKEN=1"}, "");
}

TEST(HubToken, CrossesNoNetworkUnencrypted) {
  const auto is_sent = [](const std::string& scheme, const std::string& host) {
    return hub::may_send_token({scheme, host, "8080"}, {scheme, host, "8080"});
  };
  for (const char* host : {"localhost", "127.0.0.1", "127.8.9.10", "[::1]"})
    EXPECT_TRUE(is_sent("http", host)) << host;
  for (const char* host :
       {"mirror.example", "192.0.2.1", "127.0.0.1.example", "localhost.example", "[2001:db8::1]"}) {
    EXPECT_FALSE(is_sent("http", host)) << host;
    EXPECT_TRUE(is_sent("https", host)) << host;
  }
  const hub::Origin hub = {"https", "hub.example", "443"};
  EXPECT_FALSE(hub::may_send_token(hub, {"https", "cdn.hub.example", "443"}));
  EXPECT_FALSE(hub::may_send_token(hub, {"https", "hub.example", "8443"}));
  EXPECT_FALSE(hub::may_send_token(hub, {"http", "hub.example", "443"}));
}

TEST_F(Hub, ExpandsTheHomeFolderAndVariablesInPaths) {
  for (const auto& [variable, cache] : {std::pair{"HF_HOME=~/a", "home/a/hub"},
                                        {"HF_HUB_CACHE=~/b", "home/b"},
                                        {"XDG_CACHE_HOME=~", "home/huggingface/hub"},
                                        {"HF_HOME=$HOME/c${PART}$UNSET", "home/cd$UNSET/hub"}}) {
    expect_success({variable, "PART=d"});
    EXPECT_TRUE(fs::exists(here / cache / model.filename() / "refs/main")) << variable;
  }
  EXPECT_FALSE(fs::exists(here / "~"));
}

TEST_F(Hub, TrustsTheCertificatesThatTheEnvironmentNames) {
  output_of({"/bin/sh", "-c",
             "for name in own other; do openssl req -x509 -newkey ec -pkeyopt "
             "ec_paramgen_curve:prime256v1 -nodes -keyout $name.key -out $name.pem -subj /CN=$name "
             "-addext subjectAltName=IP:127.0.0.1 || exit; done"},
            here.path());
  Process server({"/bin/sh", "-c",
                  "exec openssl s_server -accept 127.0.0.1:0 -cert own.pem -key own.key -rev >log"},
                 here.path());
  const auto address = [&] {
    const std::string log = contents(here / "log");
    const std::size_t at = log.find("127.0.0.1:");
    const std::size_t end = log.find('\n', at);
    return end == std::string::npos ? "" : log.substr(at, end - at);
  };
  server.wait_until([&] { return !address().empty(); });
  ASSERT_NE(address(), "");

  const Command distrustful = {"HF_ENDPOINT=https://" + address(), "SSL_CERT_FILE=other.pem"};
  EXPECT_THAT(predict(distrustful).err, HasSubstr("has its own certificate"));
  for (const std::string name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    Command variables = distrustful;
    variables.push_back(name + "=own.pem");
    // This server only echoes. Once the handshake has passed, libcurl takes that for HTTP/0.9.
    EXPECT_THAT(predict(variables).err, HasSubstr("HTTP/0.9")) << name;
  }
}

TEST_F(Hub, IsNotAskedAboutPaths) {
  fs::create_directory(here / "mine");
  for (const char* path : {"mine/absent", "project/best.pt", "project/Last.PTH", "project/net.onnx",
                           "project/net.pth.tar", "project/best.safetensors",
                           "project/best.safetensor", "runs/flowers", "project/3", "project/best",
                           "project/", "absent", "a/b/c", "../absent", "a--b/c"}) {
    EXPECT_THAT(predict({}, path).err, HasSubstr("does not exist")) << path;
  }
  EXPECT_EQ(hub.take_requests().size(), 0);
}

TEST_F(Hub, SaysWhatToDoAboutAModelThatItCannotGive) {
  EXPECT_THAT(predict({"HF_HUB_OFFLINE=1"}).err, HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_THAT(predict({}, "someone/tinny").err,
              AllOf(HasSubstr("Check the spelling"), HasSubstr("hf auth login")));

  config = R"({"architecture": "vit_huge"})";
  EXPECT_THAT(predict().err, AllOf(HasSubstr("vit_huge"), HasSubstr("resnet18")));
  config = R"({"model_type": "swin"})";
  EXPECT_THAT(predict().err, AllOf(HasSubstr("swin"), HasSubstr("resnet18")));
  EXPECT_EQ(storage.take_requests().size(), 0);

  hub_fault = [](auto&, ServedAnswer& answer) { answer = {403, {{"X-Error-Code", "GatedRepo"}}}; };
  EXPECT_THAT(predict().err, HasSubstr("Accept its terms"));
  hub_fault = [](auto&, ServedAnswer& answer) {
    answer = {404, {{"X-Error-Code", "EntryNotFound"}}};
  };
  EXPECT_THAT(predict().err, HasSubstr("has no model.safetensors"));
  hub_fault = [](auto&, ServedAnswer& answer) { answer = {200, {}, "Welcome to the hotel"}; };
  EXPECT_THAT(predict().err, HasSubstr("Check HF_ENDPOINT"));
}

}  // namespace
}  // namespace linnet::fixtures

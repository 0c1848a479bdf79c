// What opens every task: authentication, the protocol's version, and the job's properties.
#ifndef AIOMR_HADOOP_DETAIL_HANDSHAKE_HH
#define AIOMR_HADOOP_DETAIL_HANDSHAKE_HH

#include "../SerialUtils.hh"
#include "digest.hh"
#include "interfaces.hh"
#include "link.hh"

namespace HadoopPipes {
namespace detail {

class Properties : public JobConf {
 public:
  void receive(Link& link) {
    link.expect(Down::SetJobConf);
    std::string key;
    for (int64_t fields = link.takeNumber(); fields > 0; fields -= 2) {
      link.take(key);
      link.take(values_[key]);
    }
  }

  bool hasKey(const std::string& key) const override { return values_.count(key) != 0; }

  const std::string& get(const std::string& key) const override {
    const auto found = values_.find(key);
    if (found == values_.end()) throw Error("Key " + key + " not found in JobConf");
    return found->second;
  }

  int getInt(const std::string& key) const override { return HadoopUtils::toInt(get(key)); }
  float getFloat(const std::string& key) const override { return HadoopUtils::toFloat(get(key)); }
  bool getBoolean(const std::string& key) const override { return HadoopUtils::toBool(get(key)); }

 private:
  std::map<std::string, std::string> values_;
};

inline std::string readSecret() {
  const char* path = firstVariable(
      {"hadoop_pipes_shared_secret_location", "hadoop.pipes.shared.secret.location"});
  if (!path) throw Error("The runner did not set hadoop_pipes_shared_secret_location");
  HadoopUtils::detail::File file;
  if (!file.hold(fopen(path, "rb"), true)) failWithErrno(path);
  std::string secret;
  for (int byte; (byte = getc(file.get())) != EOF;) secret += static_cast<char>(byte);
  return secret;
}

inline void shakeHands(Link& link) {
  std::string proof, challenge;
  link.expect(Down::AuthenticationRequest);
  link.take(proof);
  link.take(challenge);
  const std::string secret = readSecret();
  if (proof != digest(secret, challenge)) throw Error("The runner failed to authenticate");
  link.put(Up::AuthenticationResponse);
  link.put(digest(secret, proof));
  link.flush();

  link.expect(Down::Start);
  const int64_t version = link.takeNumber();
  if (version != 0) throw Error("Protocol version " + std::to_string(version) + " not supported");
}

}  // namespace detail
}  // namespace HadoopPipes

#endif

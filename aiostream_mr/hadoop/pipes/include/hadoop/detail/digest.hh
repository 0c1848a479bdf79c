// The digest of the handshake: base64 (RFC 4648) of HMAC (RFC 2104) with SHA-1 (RFC 3174).
#ifndef AIOMR_HADOOP_DETAIL_DIGEST_HH
#define AIOMR_HADOOP_DETAIL_DIGEST_HH

#include "encoding.hh"

namespace HadoopPipes {
namespace detail {

const size_t SHA1_BLOCK_BYTES = 64;

inline uint32_t rotateLeft(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

inline void mixSha1Block(uint32_t (&state)[5], const char* block) {
  uint32_t words[80] = {};
  for (size_t at = 0; at < SHA1_BLOCK_BYTES; ++at) {
    words[at / 4] = words[at / 4] << 8 | static_cast<unsigned char>(block[at]);
  }
  for (int at = 16; at < 80; ++at) {
    words[at] = rotateLeft(words[at - 3] ^ words[at - 8] ^ words[at - 14] ^ words[at - 16], 1);
  }
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  for (int step = 0; step < 80; ++step) {
    const uint32_t mixed = step < 20   ? ((b & c) | (~b & d)) + 0x5a827999u
                           : step < 40 ? (b ^ c ^ d) + 0x6ed9eba1u
                           : step < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdcu
                                       : (b ^ c ^ d) + 0xca62c1d6u;
    const uint32_t next = rotateLeft(a, 5) + mixed + e + words[step];
    e = d;
    d = c;
    c = rotateLeft(b, 30);
    b = a;
    a = next;
  }
  const uint32_t added[5] = {a, b, c, d, e};
  for (int at = 0; at < 5; ++at) state[at] += added[at];
}

inline std::string sha1(const std::string& message) {
  std::string padded = message + '\x80';
  padded.resize((padded.size() + 7) / SHA1_BLOCK_BYTES * SHA1_BLOCK_BYTES + SHA1_BLOCK_BYTES);
  HadoopUtils::detail::putBigEndian(&padded[padded.size() - 8], message.size() * 8, 8);
  uint32_t state[5] = {0x67452301u, 0xefcdab89u, 0x98badcfeu, 0x10325476u, 0xc3d2e1f0u};
  for (size_t at = 0; at < padded.size(); at += SHA1_BLOCK_BYTES) mixSha1Block(state, &padded[at]);
  std::string hash(sizeof state, '\0');
  for (size_t at = 0; at < 5; ++at) HadoopUtils::detail::putBigEndian(&hash[4 * at], state[at], 4);
  return hash;
}

inline std::string base64(const std::string& bytes) {
  const char* const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    // The string's final NUL supplies the padding bits.
    const unsigned high = static_cast<unsigned char>(bytes[bit / 8]);
    const unsigned low = static_cast<unsigned char>(bytes[bit / 8 + 1]);
    text += alphabet[(high << 8 | low) >> (10 - bit % 8) & 63];
  }
  return text.append((4 - text.size() % 4) % 4, '=');
}

inline std::string digest(const std::string& secret, const std::string& message) {
  std::string inner = secret.size() > SHA1_BLOCK_BYTES ? sha1(secret) : secret;
  inner.resize(SHA1_BLOCK_BYTES);
  std::string outer = inner;
  for (char& byte : inner) byte ^= 0x36;
  for (char& byte : outer) byte ^= 0x5c;
  return base64(sha1(outer + sha1(inner + message)));
}

}  // namespace detail
}  // namespace HadoopPipes

#endif

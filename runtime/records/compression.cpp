#include "runtime/records/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <cellflow/error.hpp>
#include <cstddef>
#include <new>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t piece_size = std::size_t{128} * 1024;
constexpr int gzip_window = 16 + MAX_WBITS;

class GzipReader final : public Decompressor {
 public:
  GzipReader() {
    if (inflateInit2(&stream_, gzip_window) != Z_OK) throw std::bad_alloc();
  }
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader() override { inflateEnd(&stream_); }

  bool decompress(std::string& input, std::string& out) override {
    const std::size_t before = out.size();
    out.resize(before + piece_size);
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data() + before);
    stream_.avail_out = piece_size;
    int status = Z_OK;
    while (status != Z_BUF_ERROR && stream_.avail_out != 0 && (in_member_ || stream_.avail_in != 0)) {
      // Tools that write in blocks pad the file with zeros.
      if (!in_member_ && *stream_.next_in == 0) {
        ++stream_.next_in;
        --stream_.avail_in;
        continue;
      }
      status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END) throw Error("the gzip data is damaged");
      in_member_ = status != Z_STREAM_END;
      if (!in_member_) inflateReset(&stream_);
    }
    input.erase(0, input.size() - stream_.avail_in);
    out.resize(out.size() - stream_.avail_out);
    return out.size() != before;
  }

  void check_complete() const override {
    if (in_member_) throw Error("the gzip data is cut short");
  }

 private:
  z_stream stream_{};
  bool in_member_ = true;
};

class ZstdReader final : public Decompressor {
 public:
  ZstdReader() {
    constexpr int window_bits_of_long_mode = 31;
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, window_bits_of_long_mode);
  }

  bool decompress(std::string& input, std::string& out) override {
    const std::size_t before = out.size();
    out.resize(before + piece_size);
    ZSTD_inBuffer from{.src = input.data(), .size = input.size(), .pos = 0};
    ZSTD_outBuffer to{.dst = out.data() + before, .size = piece_size, .pos = 0};
    bool has_more = in_frame_ || !input.empty();
    while (has_more) {
      const std::size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
      if (ZSTD_isError(status) != 0) {
        out.resize(before);
        throw Error(std::string("the zstd data is damaged: ") + ZSTD_getErrorName(status));
      }
      in_frame_ = status != 0;
      has_more = to.pos != to.size && from.pos != from.size;
    }
    input.erase(0, from.pos);
    out.resize(before + to.pos);
    return to.pos != 0;
  }

  void check_complete() const override {
    if (in_frame_) throw Error("the zstd data is cut short");
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool in_frame_ = true;
};

class GzipWriter final : public Compressor {
 public:
  GzipWriter() {
    constexpr int level = 3;  // One thread compresses the whole output, so speed counts for more than size.
    if (deflateInit2(&stream_, level, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter() override { deflateEnd(&stream_); }

  void compress(std::string_view bytes, bool is_last, std::string& out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    for (bool is_full = true; is_full; is_full = stream_.avail_out == 0) {
      out.resize(out.size() + piece_size);
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + out.size() - piece_size);
      stream_.avail_out = piece_size;
      deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH);  // With a valid stream, this cannot fail.
      out.resize(out.size() - stream_.avail_out);
    }
  }

 private:
  z_stream stream_{};
};

class ZstdWriter final : public Compressor {
 public:
  ZstdWriter() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void compress(std::string_view bytes, bool is_last, std::string& out) override {
    ZSTD_inBuffer from{.src = bytes.data(), .size = bytes.size(), .pos = 0};
    for (bool has_more = true; has_more;) {
      const std::size_t before = out.size();
      out.resize(before + piece_size);
      ZSTD_outBuffer to{.dst = out.data() + before, .size = piece_size, .pos = 0};
      const std::size_t left = ZSTD_compressStream2(context_.get(), &to, &from, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(left) != 0) throw Error(std::string("cannot compress it: ") + ZSTD_getErrorName(left));
      out.resize(before + to.pos);
      has_more = is_last ? left != 0 : from.pos != from.size;
    }
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_data(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return std::make_unique<GzipReader>();
  // The second signature is that of a frame with no data, with which pzstd starts.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18"))
    return std::make_unique<ZstdReader>();
  return nullptr;
}

std::unique_ptr<Compressor> Compressor::for_name(const std::string& name) {
  if (in_lower_case(name).ends_with(".gz")) return std::make_unique<GzipWriter>();
  if (in_lower_case(name).ends_with(".zst")) return std::make_unique<ZstdWriter>();
  return nullptr;
}

std::string format_extension(const std::string& name) {
  std::string rest = in_lower_case(name);
  if (rest.ends_with(".gz") || rest.ends_with(".zst")) rest.resize(rest.rfind('.'));
  const std::size_t dot = rest.rfind('.');
  const std::string extension = dot == std::string::npos ? "" : rest.substr(dot + 1);
  return extension == "ndjson" ? "jsonl" : extension;
}

}  // namespace cellflow::detail
